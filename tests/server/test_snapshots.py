"""A statement sees a model as of its snapshot, however the model is cached."""

import pytest

from support import Session, expect_error
from support.models import TAG, create_tagged, current_tag, train_tagged

PARALLEL_PLANS = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET parallel_leader_participation = off"""


@pytest.fixture(autouse=True)
def model(db):
    create_tagged(db)
    assert current_tag(db) == "one"


@pytest.mark.parametrize(("ending", "tag"), [("COMMIT", "two"), ("ROLLBACK", "one")])
def test_readers_neither_wait_for_a_training_nor_see_it_early(db, ending, tag):
    writer = db.connect()
    db.execute("SET lock_timeout = '1ms'")
    writer.execute("BEGIN")
    train_tagged(writer, "two")
    assert (current_tag(writer), current_tag(db)) == ("two", "one")
    assert db.value("SELECT version FROM vkf_models") == 1
    writer.execute(ending)
    assert (current_tag(writer), current_tag(db)) == (tag, tag)


def test_a_commit_is_seen_although_no_page_changed_since_the_last_look(db):
    writer = db.connect()
    writer.execute("BEGIN; DELETE FROM tagged WHERE class = 'one'")
    for _ in range(2):
        db.execute("SELECT pg_current_xact_id()")
        assert current_tag(db) == "one"
    writer.execute("COMMIT")
    assert current_tag(db) is None


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_transaction_snapshot_keeps_its_version(db, level):
    writer, uncached = db.connect(), db.connect()
    for reader in (db, uncached):
        reader.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    writer.execute(
        "UPDATE tags SET tag = 'two';SELECT vkf_activate(model, version) FROM vkf_retrain('tagged')"
    )
    writer.execute("DELETE FROM tagged WHERE version = 1")
    writer.execute("VACUUM tagged")
    for reader in (db, uncached):
        assert current_tag(reader) == "one"
        reader.execute("COMMIT")
        assert current_tag(reader) == "two"


def test_a_cached_read_counts_for_serializability(db):
    other = db.connect()
    other.execute("CREATE TABLE decisions (tag text)")
    current_tag(db)
    other.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE decisions; DELETE FROM tagged")
    db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    db.execute("INSERT INTO decisions VALUES (%s)", [current_tag(db)])
    other.execute("COMMIT")
    with expect_error("40001"):
        db.execute("COMMIT")


def test_a_cursor_keeps_its_version_while_others_move_on(db):
    db.execute(f"BEGIN; DECLARE early CURSOR FOR SELECT {TAG} FROM generate_series(1, 3)")
    for tag in ["two", "three", "four"]:
        train_tagged(db, tag)
        assert (current_tag(db), db.value("FETCH early")) == (tag, "one")


def test_one_statement_sees_one_version(db):
    query = f"SELECT {TAG}, train_tagged(i::text) FROM generate_series(1, 4) i"
    assert db.column(query) == ["one"] * 4


def test_savepoints(db):
    db.execute("BEGIN")
    for tag in ["two", "three"]:
        db.execute(f"SAVEPOINT before_{tag}")
        train_tagged(db, tag)
        assert current_tag(db) == tag
    db.execute("ROLLBACK TO before_three")
    assert current_tag(db) == "two"
    assert (train_tagged(db, "other"), current_tag(db)) == (3, "other")
    db.execute("ROLLBACK TO before_two")
    assert current_tag(db) == "one"


def test_a_generic_plan_follows_the_model(db):
    db.execute("SET plan_cache_mode = force_generic_plan")
    db.execute("PREPARE p AS SELECT vkf_predict('tagged', r.*) FROM tagged_rows r WHERE x = $1")
    for tag in ["two", "three"]:
        train_tagged(db.connect(), tag)
        assert set(db.column("EXECUTE p(1)")) == {tag}


def test_a_plpgsql_loop_sees_its_own_changes_and_their_rollback(db):
    db.execute(f"""
        CREATE PROCEDURE walk(INOUT seen text[]) LANGUAGE plpgsql AS $$
        BEGIN
            FOR step IN 1..7 LOOP
                seen := seen || {TAG};
                CASE step
                WHEN 1 THEN PERFORM train_tagged('two');
                WHEN 2 THEN
                    BEGIN
                        PERFORM train_tagged('lost');
                        RAISE '%', {TAG};
                    EXCEPTION WHEN raise_exception THEN seen := seen || SQLERRM;
                    END;
                WHEN 3 THEN COMMIT; PERFORM vkf_activate('tagged', 1);
                WHEN 4 THEN ROLLBACK;
                WHEN 5 THEN DELETE FROM tagged WHERE class = 'two';
                ELSE ROLLBACK;
                END CASE;
            END LOOP;
        END $$""")
    assert db.value("CALL walk('{}')") == ["one", "two", "lost", "two", "one", "two", None, "two"]


def test_a_trigger_follows_other_connections_within_a_transaction(db):
    db.execute("""
        CREATE TABLE scored (x integer, tag text);
        CREATE FUNCTION score() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN NEW.tag := vkf_predict('tagged', NEW); RETURN NEW; END $$;
        CREATE TRIGGER score BEFORE INSERT ON scored FOR EACH ROW EXECUTE FUNCTION score()""")
    db.execute("BEGIN")
    for tag in ["two", "three"]:
        train_tagged(db.connect(), tag)
        assert db.value("INSERT INTO scored VALUES (1) RETURNING tag") == tag


def test_parallel_workers_see_the_leaders_write(db):
    query = "SELECT vkf_predict('tagged', o.*) FROM ones o"
    db.execute("CREATE TABLE ones AS SELECT 1 AS x FROM generate_series(1, 1000); ANALYZE ones")
    db.execute(f"{PARALLEL_PLANS}; BEGIN")
    train_tagged(db, "two")
    plan = db.value(f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {query}")[0]["Plan"]
    assert plan["Workers Launched"] > 0 and "vkf_predict" in plan["Plans"][0]["Output"][0]
    assert set(db.column(query)) == {"two"}


def test_truncating_a_new_table_in_place(db):
    db.execute("DROP TABLE tagged")
    db.execute("BEGIN")
    for tag in ["two", "six"]:
        train_tagged(db, tag)
        assert current_tag(db) == tag
        db.execute("TRUNCATE tagged")


def test_edits_that_skip_the_log(new_cluster):
    with Session(new_cluster({"wal_level": "minimal", "max_wal_senders": 0})) as db:
        db.execute("CREATE EXTENSION vkf_pg")
        create_tagged(db)
        db.execute("BEGIN; CLUSTER tagged USING tagged_pkey")
        assert current_tag(db) == "one"
        db.execute("DELETE FROM tagged WHERE id > 0")
        assert current_tag(db) is None
