"""A call that waits while its source or its model is replaced sees the replacement whole."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import expect_error, wait_for
from support.models import TAG, create_customers, create_tagged, current_tag, train_tagged

LATE = "SELECT * FROM customers WHERE id > 200"
RELOADS = {
    "table": "TRUNCATE source; INSERT INTO source TABLE customers",
    "partition": f"TRUNCATE late; INSERT INTO late {LATE}",
    "rewrite": "ALTER TABLE late SET UNLOGGED",
    "new partition": f"""
        DROP TABLE late; CREATE TABLE later PARTITION OF source DEFAULT;
        INSERT INTO later {LATE}""",
    "exchange": f"""
        ALTER TABLE source DETACH PARTITION late; INSERT INTO spare {LATE};
        ALTER TABLE source ATTACH PARTITION spare DEFAULT""",
    "new table": """
        DROP TABLE source CASCADE; CREATE TABLE source AS TABLE customers;
        CREATE VIEW shown AS TABLE source""",
    "view": """
        LOCK source; INSERT INTO spare TABLE customers;
        CREATE OR REPLACE VIEW shown AS TABLE spare""",
}
READS = [
    "SELECT rows_seen FROM vkf_retrain('m')",
    "SELECT rows_seen FROM vkf_train('m', 'source', 'churned')",
    "SELECT rows FROM vkf_evaluate('m', 'shown')",
    "SELECT sum(rows) FROM vkf_cross_validate('shown', 'churned', 2)",
]
NEW_MODELS = {
    "dropped": "DROP TABLE tagged; SELECT train_tagged('two')",
    "truncated": "TRUNCATE tagged; SELECT train_tagged('two')",
    "rewritten": "SELECT train_tagged('two'); ALTER TABLE tagged SET UNLOGGED",
    "renamed": "ALTER TABLE tagged RENAME TO was; SELECT train_tagged('two'); DROP TABLE was",
}


def value_after_waiting(reader, query, change):
    writer = reader.connect()
    writer.execute(f"BEGIN; {change}")
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(reader.value, query)
        wait_for(lambda: answer.done() or writer.value("SELECT pg_blocking_pids(%s)", [reader.pid]))
        writer.execute("COMMIT")
        return answer.result()


@pytest.fixture
def source(db):
    create_customers(db)
    db.execute("""
        CREATE TABLE source (LIKE customers) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF source FOR VALUES FROM (0) TO (201);
        CREATE TABLE late PARTITION OF source DEFAULT;
        CREATE TABLE spare (LIKE customers);
        CREATE VIEW shown AS TABLE source;
        INSERT INTO source TABLE customers;
        SELECT vkf_train('m', 'shown', 'churned')""")


@pytest.mark.parametrize("reload", RELOADS.values(), ids=RELOADS)
@pytest.mark.parametrize("read", READS)
def test_a_source_is_read_whole(db, source, read, reload):
    assert value_after_waiting(db, read, reload) == 600


def test_a_transaction_snapshot_refuses_a_reloaded_source(db, source):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.connect().execute(f"GRANT SELECT ON source, late TO PUBLIC; INSERT INTO late {LATE}")
    assert db.value(READS[0]) == 600
    db.execute("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.connect().execute(RELOADS["partition"])
    with expect_error("40001", '"late"'):
        db.execute(READS[0])


@pytest.mark.parametrize("change", NEW_MODELS.values(), ids=NEW_MODELS)
@pytest.mark.parametrize("is_cached", [True, False])
def test_a_reader_gets_the_model_that_took_the_place(db, change, is_cached):
    create_tagged(db)
    if is_cached:
        assert current_tag(db) == "one"
    assert value_after_waiting(db, f"SELECT {TAG}", change) == "two"
    assert current_tag(db) == "two"


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_model_is_replaced_between_a_statements_name_and_its_snapshot(db, is_cached):
    create_tagged(db)
    other = db.connect()
    # The planner runs the function, and the statement takes another snapshot afterwards.
    other.execute("""
        CREATE FUNCTION wait() RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
            $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END $$""")
    change = f"SELECT pg_advisory_xact_lock(1); {NEW_MODELS['dropped']}"
    for query in [f"SELECT {TAG}, wait()", f"SELECT CASE WHEN wait() THEN {TAG} END"]:
        reader = db.connect()
        if is_cached:
            current_tag(reader)
        assert value_after_waiting(reader, query, change) == "two"


def test_an_old_oid_does_not_find_the_model_that_took_its_name(db):
    create_tagged(db)
    query = db.value("SELECT format('SELECT vkf_rules(%s)', 'tagged'::regclass::oid)")
    db.execute(query)
    db.connect().execute(NEW_MODELS["dropped"])
    assert current_tag(db) == "two"
    with expect_error("42P01"):
        db.execute(query)


def test_a_training_that_waited_for_a_drop_starts_a_new_model(db):
    create_tagged(db)
    assert value_after_waiting(db, "SELECT train_tagged('two')", "DROP TABLE tagged") == 1


def test_a_reader_that_waited_for_a_drop_is_told(db):
    create_tagged(db)
    with expect_error("42P01"):
        value_after_waiting(db, f"SELECT {TAG}", "DROP TABLE tagged")


@pytest.mark.parametrize(
    ("change", "tag"),
    [
        ("VACUUM FULL tagged", "one"),
        ("CLUSTER tagged USING tagged_pkey", "one"),
        *((change, "two") for change in NEW_MODELS.values()),
    ],
)
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_cursor_sees_one_version_of_a_replaced_model(db, change, tag, ending):
    create_tagged(db)
    other = db.connect()
    db.execute(f"BEGIN; DECLARE c CURSOR FOR SELECT {TAG} FROM generate_series(1, 3)")
    other.execute(change)
    assert db.value("FETCH c") == tag
    for later in ["three", "four"]:
        train_tagged(other, later)
        assert current_tag(db) == later
        db.execute("SAVEPOINT s")
        assert db.value("FETCH c") == tag
    db.notices.clear()
    db.execute(ending)
    assert (current_tag(db), db.notices) == ("four", [])


def test_a_model_that_is_loaded_frozen_in_part_is_read_whole(db):
    create_tagged(db)
    other = db.connect()
    with other.connection.cursor().copy(
        "COPY (SELECT * FROM tagged WHERE id = 0) TO STDOUT"
    ) as out:
        header = b"".join(out)
    db.execute(f"BEGIN; DECLARE c CURSOR FOR SELECT {TAG}")
    other.execute("BEGIN; CREATE TABLE rest AS SELECT * FROM tagged WHERE id > 0; TRUNCATE tagged")
    with other.connection.cursor().copy("COPY tagged FROM STDIN (FREEZE)") as into:
        into.write(header)
    other.execute("INSERT INTO tagged TABLE rest; COMMIT")
    assert db.value("FETCH c") == "one"


def test_parallel_workers_agree_on_a_replaced_model_or_refuse(db):
    create_tagged(db)
    db.execute("""
        CREATE TABLE ones AS SELECT 1 AS x FROM generate_series(1, 1000); ANALYZE ones;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0""")
    query = "SELECT max(vkf_predict('tagged', o.*)) FROM ones o"
    assert value_after_waiting(db, query, NEW_MODELS["truncated"]) == "two"

    other = db.connect()
    other.execute("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as threads:
        # It takes its snapshot, and waits before it starts its workers.
        db.execute("""
            CREATE FUNCTION wait() RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE AS
            $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END $$""")
        answer = threads.submit(db.value, f"{query} WHERE (SELECT wait())")
        wait_for(lambda: other.value("SELECT pg_blocking_pids(%s)", [db.pid]))
        other.execute(NEW_MODELS["truncated"])
        train_tagged(other, "three")
        other.execute("SELECT pg_advisory_unlock(1)")
        with expect_error("40001", '"tagged"'):
            answer.result()


@pytest.mark.parametrize(
    "change",
    [
        "VACUUM FULL m",
        "VACUUM FULL late",
        "CLUSTER m USING m_pkey",
        "GRANT SELECT ON shown TO PUBLIC",
        "CREATE TABLE next PARTITION OF source FOR VALUES FROM (1000) TO (2000)",
        """CREATE TABLE next PARTITION OF source FOR VALUES FROM (1000) TO (2000)
               PARTITION BY LIST (plan);
           CREATE TABLE leaf PARTITION OF next DEFAULT""",
    ],
)
def test_upkeep_does_not_disturb_a_transaction_snapshot(db, source, change):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    other = db.connect()
    other.execute("DELETE FROM source WHERE id > 500")
    other.execute(change)
    assert [db.value(read) for read in reversed(READS)] == [600] * len(READS)


@pytest.mark.parametrize("reload", RELOADS.values(), ids=RELOADS)
def test_a_transaction_snapshot_refuses_every_reload(db, source, reload):
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.connect().execute(reload)
    with expect_error("40001"):
        db.execute(READS[2])
