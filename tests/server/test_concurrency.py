"""Writers take turns, and readers never wait."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import expect_error
from support.models import TAG, create_customers, create_tagged, probabilities, train_churn
from support.processes import in_background, wait_until_blocked

TRAIN = "SELECT version FROM vkf_train('churn', 'customers', 'churned')"
SECONDS = 4

# Each version answers with a tag of its own. The division fails unless the answer is the class
# of the version that is active in the same snapshot.
ACTIVE_TAG = """(SELECT class FROM tagged WHERE class <> '~'
    AND version = (SELECT version FROM tagged WHERE active))"""
CHECK = f"SELECT 1 / ({TAG} IS NOT DISTINCT FROM {ACTIVE_TAG} AND {TAG} <> 'lost')::integer;"
READERS = [
    CHECK,
    f"""BEGIN ISOLATION LEVEL REPEATABLE READ; {CHECK}
    SAVEPOINT s; {CHECK} ROLLBACK TO s; {CHECK} END;""",
    "SELECT check_in_loop();",
    "INSERT INTO scored VALUES (1);",
    f"""BEGIN; INSERT INTO scored VALUES (1);
    SELECT 1 / bool_and(vkf_predict('tagged', o.*) = {ACTIVE_TAG})::integer FROM ones o; END;""",
]
WRITERS = [
    """BEGIN; UPDATE tags SET tag = nextval('new_tags');
    SELECT vkf_activate(model, version) FROM vkf_retrain('tagged', keep => 5); END;""",
    "BEGIN; SELECT train_tagged('lost'); ROLLBACK;",
    """BEGIN; UPDATE tags SET tag = tag;
    SELECT vkf_activate('tagged', min(version)) FROM vkf_versions('tagged'); END;""",
    "VACUUM tagged;",
]


def pgbench(db, name, scripts, clients, settings=""):
    """The number of transactions. An error makes pgbench fail."""
    arguments = ["-n", "-M", "prepared", "-c", str(clients), "-T", str(SECONDS)]
    for number, script in enumerate(scripts):
        path = db.cluster.directory / f"{name}{number}.sql"
        path.write_text(script)
        arguments += ["-f", path]
    environment = db.cluster.environment() | {"PGOPTIONS": settings}
    output = db.cluster.run("pgbench", *arguments, db.name, env=environment).stdout
    assert "number of failed transactions: 0 " in output
    return int(re.search(r"actually processed: (\d+)", output)[1])


def test_readers_see_committed_versions_under_load(db):
    create_tagged(db)
    db.execute(f"""
        CREATE SEQUENCE new_tags;
        CREATE TABLE ones WITH (parallel_workers = 1) AS SELECT 1 AS x FROM generate_series(1, 500);
        CREATE TABLE scored (x integer, tag text NOT NULL CHECK (tag <> 'lost'));
        CREATE FUNCTION score() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN NEW.tag := vkf_predict('tagged', NEW); RETURN NEW; END $$;
        CREATE TRIGGER score BEFORE INSERT ON scored FOR EACH ROW EXECUTE FUNCTION score();
        CREATE FUNCTION check_in_loop() RETURNS void LANGUAGE plpgsql AS
            $$ BEGIN FOR i IN 1..5 LOOP {CHECK.replace("SELECT", "PERFORM", 1)} END LOOP; END $$;
        ANALYZE ones""")
    # Only a reader that waited for a lock on the model would be logged with this name.
    reading = "-c parallel_setup_cost=0 -c log_lock_waits=on -c deadlock_timeout=1ms"
    log_start, model = db.cluster.log.stat().st_size, db.value("SELECT 'tagged'::regclass::oid")
    with ThreadPoolExecutor() as threads:
        writes = threads.submit(pgbench, db, "writer", WRITERS, 3)
        assert pgbench(db, "reader", READERS, 16, reading) > 50
        assert writes.result() > 5
    assert not re.search(rf"waiting for .* relation {model} ", db.cluster.read_log(log_start))
    assert db.value("SELECT count(DISTINCT tag) FROM scored") > 1


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_concurrent_trainings_never_mix(db, exists, ending, level):
    (train_churn if exists else create_customers)(db)
    first, second = db.connect(), db.connect()
    first.execute("BEGIN")
    last = first.value(TRAIN) - (ending == "ROLLBACK")
    second.execute(f"SET default_transaction_isolation = '{level}'")
    waiting = in_background(second, TRAIN)
    wait_until_blocked(db, second)
    first.execute(ending)
    if ending == "COMMIT" and level != "READ COMMITTED":
        with expect_error("40001", "concurrent change of model"):
            waiting.result()
        second.execute(TRAIN)
    else:
        waiting.result()
    history = db.rows("SELECT version, active, edited FROM vkf_versions('churn')")
    assert history == [(number, number > last, False) for number in range(1, last + 2)]


def test_a_hand_edit_waits_only_for_a_writer_of_its_version(db):
    train_churn(db)
    before, trainer = probabilities(db), db.connect()
    trainer.execute("BEGIN; SELECT vkf_train('churn', 'customers', 'churned', activate => false)")
    db.execute("SET lock_timeout = '1ms'; DELETE FROM churn WHERE id = 1")
    assert probabilities(db) != before
    trainer.execute("SELECT vkf_activate('churn', 2)")
    with expect_error("55P03"):
        db.execute("DELETE FROM churn WHERE id = 2")


def test_the_list_of_models_survives_a_concurrent_drop(db):
    train_churn(db)
    dropper, lister = db.connect(), db.connect()
    dropper.execute("BEGIN; DROP TABLE churn")
    listing = in_background(lister, "SELECT model FROM vkf_models WHERE version IS NOT NULL")
    wait_until_blocked(db, lister)
    dropper.execute("COMMIT")
    assert listing.result() == []


def test_a_schema_may_be_renamed_during_a_training(db):
    db.execute("""
        CREATE SCHEMA before;
        CREATE VIEW gated AS SELECT mod(i, 2) AS x, mod(i, 2) AS label
        FROM generate_series(1, 20) i, pg_advisory_xact_lock(1);
        SELECT vkf_train('before.m', 'gated', 'label');
        """)
    db.execute("SELECT pg_advisory_lock(1)")
    trainer = db.connect()
    training = in_background(trainer, "SELECT version FROM vkf_retrain('before.m')")
    wait_until_blocked(db, trainer)
    db.execute("ALTER SCHEMA before RENAME TO after")
    db.execute("SELECT pg_advisory_unlock(1)")
    assert training.result() == [(2,)]
