"""A connection's cached model is the one that its snapshot sees, and is cheap to check."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import Session, expect_error
from support.models import train_churn

TRIGGER = "_vkf_announce_edit"
# The first side comes from the cache, and the second from an ordinary scan under the same snapshot.
COMPARE = """
    SELECT ARRAY(SELECT (id, weight)::text FROM vkf_rules('churn') ORDER BY id),
        ARRAY(SELECT (id, weight)::text FROM churn
            WHERE id > 0 AND version = (SELECT version FROM churn WHERE active) ORDER BY id)"""
TRANSACTIONS = [
    *["BEGIN", "COMMIT"] * 3,
    "BEGIN ISOLATION LEVEL REPEATABLE READ",
    "BEGIN ISOLATION LEVEL SERIALIZABLE",
    "ROLLBACK",
    "SAVEPOINT s",
    "SAVEPOINT s",
    "ROLLBACK TO s",
    "RELEASE s",
    "SELECT pg_current_xact_id()",
]
EDITS = [
    *["UPDATE churn SET weight = {n} WHERE id = {id}"] * 4,
    "DELETE FROM churn WHERE id = {id}",
    "INSERT INTO churn SELECT * FROM saved WHERE id = {id} ON CONFLICT DO NOTHING",
    "MERGE INTO churn USING (SELECT {id} AS n) v ON id = n WHEN MATCHED THEN UPDATE SET weight = 1",
    "SELECT FROM churn WHERE id = {id} FOR KEY SHARE",
    "SELECT vkf_activate('churn', 1 + {n} % 3)",
    "SET session_replication_role = replica",
    "RESET session_replication_role",
]
UPKEEP = [
    "VACUUM churn",
    "VACUUM FREEZE churn",
    "VACUUM FULL churn",
    "CHECKPOINT",
    "TRUNCATE churn; INSERT INTO churn TABLE saved",
    "ALTER TABLE churn SET UNLOGGED",
    "ALTER TABLE churn SET LOGGED",
    "ALTER TABLE churn DISABLE TRIGGER ALL",
    "CREATE OR REPLACE TRIGGER lazy BEFORE UPDATE ON churn"
    " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE OR REPLACE TRIGGER lazy BEFORE UPDATE ON churn"
    " FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();"
    " ALTER TABLE churn ENABLE ALWAYS TRIGGER lazy",
    "DROP TRIGGER IF EXISTS lazy ON churn",
    f"ALTER TABLE churn ENABLE ALWAYS TRIGGER {TRIGGER}",
    "ALTER TABLE churn DISABLE TRIGGER ALL; UPDATE churn SET weight = {n} WHERE id = {id};"
    f" ALTER TABLE churn ENABLE ALWAYS TRIGGER {TRIGGER}",
]


def train_versions(db, count):
    train_churn(db)
    db.execute(f"SELECT vkf_import('churn', vkf_export('churn')) FROM generate_series(2, {count})")


@pytest.mark.parametrize("seed", range(4))
def test_random_histories(db, seed):
    train_versions(db, 3)
    db.execute("CREATE TABLE saved AS TABLE churn")
    hypotheses, rng = db.value("SELECT max(id) FROM churn"), random.Random(seed)
    sessions, seen = [db.connect() for _ in range(3)], set()
    for session in sessions:
        session.execute("SET lock_timeout = '1ms'")
    for step in range(1200):
        session = rng.choice(sessions)
        commands = rng.choices([TRANSACTIONS, EDITS, UPKEEP, [COMPARE]], [3, 3, 0.4, 5])[0]
        command = rng.choice(commands).format(n=step, id=rng.randint(1, hypotheses))
        try:
            result = session.execute(command)
        except (psycopg.OperationalError, psycopg.InternalError):
            session.execute("ROLLBACK")
            continue
        if command == COMPARE:
            cached, scanned = result.fetchone()
            assert cached == scanned, f"step {step}"
            seen.add(tuple(cached))
    assert len(seen) > 25


LAST = "version = 20 AND id > 0"
LOWER = f"UPDATE churn SET weight = weight - 1 WHERE {LAST}"
WATCH = "FOR EACH ROW EXECUTE FUNCTION watch()"
RELEASES = """
    CREATE TABLE releases (number integer PRIMARY KEY, parent integer REFERENCES releases
        ON DELETE CASCADE);
    INSERT INTO releases SELECT i FROM generate_series(0, (SELECT max(id) FROM churn)) i;
    UPDATE releases SET parent = number - 1 WHERE number > 1;
    ALTER TABLE churn ADD FOREIGN KEY (id) REFERENCES releases ON DELETE CASCADE"""


@pytest.mark.parametrize(
    ("setup", "edit"),
    [
        ("", f"{LOWER} RETURNING compare()"),
        ("", f"DELETE FROM churn WHERE {LAST} RETURNING compare()"),
        ("", f"{LOWER} AND compare()"),
        ("", f"WITH e AS ({LOWER} RETURNING 1) SELECT count(*), compare() FROM e"),
        (f'CREATE TRIGGER "Early" AFTER UPDATE ON churn {WATCH}', LOWER),
        (f"CREATE TRIGGER b BEFORE UPDATE ON churn {WATCH}", LOWER),
        (f"DROP TRIGGER {TRIGGER} ON churn", f"{LOWER} RETURNING compare()"),
        ("ALTER TABLE churn SET UNLOGGED", f"{LOWER} RETURNING compare()"),
        (
            f"""DELETE FROM churn WHERE version < 20 AND id > 0; {RELEASES};
            CREATE TRIGGER w AFTER DELETE ON releases {WATCH}""",
            "DELETE FROM releases WHERE number = 1",
        ),
    ],
)
def test_a_statement_sees_the_edits_that_it_has_yet_to_announce(db, setup, edit):
    train_versions(db, 20)
    chance = """vkf_predict_proba('churn', jsonb '{"age": 20, "plan": "monthly"}', true)"""
    db.execute(f"""
        CREATE FUNCTION compare() RETURNS boolean LANGUAGE plpgsql AS $$
        DECLARE
            -- A simple expression keeps its call site from one call to the next.
            kept float8 := {chance};
        BEGIN
            ASSERT kept = (SELECT {chance}), 'the call site is stale';
            ASSERT (SELECT a = b FROM ({COMPARE}) c (a, b)), 'the cache is stale';
            RETURN true;
        END $$;
        CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM compare(); RETURN NEW; END $$;
        {setup}""")
    for command in ["SELECT compare()"] * 2 + ["BEGIN", edit, "SELECT compare()", "COMMIT"]:
        db.execute(command)


def pages_read_by_a_prediction(db):
    pages = "SELECT pg_stat_get_xact_blocks_fetched('churn'::regclass)"
    predict = "SELECT vkf_predict('churn', c.*) FROM customers c WHERE id = 1"
    for _ in range(2):
        db.execute(f"{predict}; UPDATE customers SET age = age WHERE id = 1")
    before = db.value(pages)
    db.execute(predict)
    return db.value(pages) - before


@pytest.mark.needs_caches
@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("SELECT", "SELECT"),
        ("SELECT vkf_activate('churn', 2)", "SELECT"),
        ("SELECT", "SELECT vkf_train('churn', 'customers', 'churned')"),
        ("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "DELETE FROM churn WHERE id > 0"),
    ],
)
def test_a_check_reads_one_page_whoever_writes(db, own, other):
    train_versions(db, 60)
    assert db.value("SELECT pg_relation_size('churn')") > 10 * 8192
    db.connect().execute(f"BEGIN; {other}")
    db.execute(f"BEGIN; {own}")
    assert pages_read_by_a_prediction(db) <= 1


@pytest.mark.needs_caches
def test_a_writer_that_keeps_writing_costs_nothing_until_a_commit(db):
    train_versions(db, 60)
    pages = "SELECT pg_stat_get_xact_blocks_fetched('churn'::regclass)"
    other, costs = db.connect(), []
    other.execute("BEGIN")
    db.execute("BEGIN")
    for _ in range(9):
        other.execute("UPDATE churn SET weight = weight WHERE version = 1 AND id = 1")
        before = db.value(pages)
        db.execute("UPDATE customers c SET plan = vkf_predict('churn', c.*) WHERE id = 1")
        costs.append(db.value(pages) - before)
    # Autovacuum may commit in between.
    assert costs.count(0) > 4


def test_an_edit_behind_the_triggers_back_shows_with_its_commit(db):
    train_versions(db, 20)
    db.execute("CREATE TABLE truth AS SELECT 20 AS version")
    deadline, writer = time.monotonic() + 4, db.connect()

    def edit():
        while time.monotonic() < deadline:
            writer.execute(f"""
                ALTER TABLE churn DISABLE TRIGGER ALL;
                UPDATE churn SET active = NOT active WHERE version >= 19 AND id = 0;
                UPDATE truth SET version = 39 - version;
                ALTER TABLE churn ENABLE ALWAYS TRIGGER {TRIGGER}""")
            time.sleep(0.002)

    db.execute("""
        DELETE FROM churn WHERE id > version - 18 AND version >= 19;
        CREATE FUNCTION count_stale() RETURNS integer LANGUAGE plpgsql AS $$
        DECLARE stale integer := 0;
        BEGIN
            FOR i IN 1..500 LOOP
                stale := stale + count(*) FROM truth
                WHERE version <> 18 + (SELECT count(*) FROM vkf_rules('churn'));
            END LOOP;
            RETURN stale;
        END $$""")
    with ThreadPoolExecutor() as threads:
        edits = threads.submit(edit)
        while not edits.done():
            assert db.value("SELECT count_stale()") == 0
        edits.result()


@pytest.mark.needs_caches
def test_a_writer_gives_a_table_its_trigger_back(db):
    train_versions(db, 60)
    for loss in [f"DROP TRIGGER {TRIGGER} ON churn", "ALTER TABLE churn ENABLE TRIGGER ALL"]:
        db.execute(f"BEGIN; {loss}")
        assert pages_read_by_a_prediction(db) > 10
        db.execute("SELECT vkf_activate('churn', 1) FROM churn LIMIT 1")
        db.execute("SELECT vkf_activate('churn', 1)")
        assert pages_read_by_a_prediction(db) <= 1
        db.execute("COMMIT")


def test_the_triggers_function_harms_nothing_elsewhere(db):
    db.execute("""
        CREATE TABLE other (x integer);
        CREATE VIEW shown AS TABLE other;
        CREATE TRIGGER a BEFORE INSERT OR UPDATE ON other
            FOR EACH ROW EXECUTE FUNCTION vkf_announce_edit();
        CREATE TRIGGER b AFTER TRUNCATE ON other EXECUTE FUNCTION vkf_announce_edit();
        CREATE TRIGGER c INSTEAD OF INSERT ON shown
            FOR EACH ROW EXECUTE FUNCTION vkf_announce_edit();
        TRUNCATE other; INSERT INTO other VALUES (1); UPDATE other SET x = 2;
        INSERT INTO shown VALUES (3)""")
    assert db.column("TABLE other") == [2]
    with expect_error("39P01"):
        db.execute("SELECT vkf_announce_edit()")


def test_models_that_do_not_all_fit_stay_right(db):
    train_churn(db)
    db.execute("""
        SELECT vkf_train('m' || i, 'customers', 'churned', max_rules => i)
        FROM generate_series(1, 30) i;
        SET vkf.max_memory = '1MB'""")
    query = "SELECT vkf_predict_proba({}, c.*, true) FROM customers c WHERE {} ORDER BY id"
    in_turn = db.column(query.format("('m' || 1 + id % 30)::regclass", "true"))
    for number in range(30):
        alone = db.column(query.format(f"'m{1 + number}'", f"id % 30 = {number}"))
        assert in_turn[(number - 1) % 30 :: 30] == alone


def test_a_table_that_is_truncated_in_place(db):
    train_churn(db)
    predict = "SELECT vkf_predict('churn', c.*) FROM customers c WHERE id = 1"
    db.execute(f"""
        ALTER TABLE churn DROP CONSTRAINT churn_pkey;
        BEGIN; ALTER TABLE churn SET UNLOGGED; ALTER TABLE churn SET LOGGED; {predict}""")
    db.execute(f"{predict}; TRUNCATE churn")
    with expect_error("55000", "no active version"):
        db.execute(predict)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE churn SET active = true WHERE version = 1 AND id = 0",
        "INSERT INTO churn (version, id, active) VALUES (9, 0, true)",
        "UPDATE churn SET version = 2, id = 999 WHERE version = 1 AND id = 1",
    ],
)
def test_damage_from_another_version_shows_at_once(db, edit):
    train_versions(db, 2)
    db.execute("SELECT vkf_rules('churn')")
    db.connect().execute(edit)
    with expect_error("22000", "damaged"):
        db.execute("SELECT vkf_rules('churn')")


def test_an_editor_needs_no_right_to_the_header(db, new_role):
    train_churn(db)
    editor = new_role()
    db.execute(f"GRANT DELETE, SELECT (id) ON churn TO {editor}; SELECT vkf_rules('churn')")
    db.connect(editor).execute("DELETE FROM churn WHERE id > 1")
    assert db.value("SELECT count(*) FROM vkf_rules('churn')") == 1


def test_a_snapshot_that_is_too_old_is_refused(installation, new_cluster):
    if installation.major > 16:
        pytest.skip("the setting ended with PostgreSQL 16")
    with Session(new_cluster({"old_snapshot_threshold": 0})) as db:
        db.execute("CREATE EXTENSION vkf_pg")
        train_churn(db)
        old = db.connect()
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute("UPDATE churn SET weight = weight * 1.01 WHERE id > 0")
        for _ in range(3):
            time.sleep(3)
            db.execute("SELECT pg_current_xact_id()")
            db.execute("VACUUM churn")
        with expect_error("72000"):
            old.execute("SELECT count(*) FROM vkf_rules('churn')")
