"""A crash during a training leaves the previous version whole and active."""

import os
import signal

import psycopg
import pytest

from support import Session, wait_for
from support.expect import replay
from support.models import answers, train_churn
from support.processes import ENDLESS_VIEW, in_background, wait_for_progress, wait_until_blocked

# It holds a training up once its header is written and the old version is no longer active.
GATE = """
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
    CREATE TRIGGER gate BEFORE INSERT ON churn FOR EACH ROW WHEN (NEW.id = 1)
    EXECUTE FUNCTION gate()"""


def kill_backend(cluster, trainer):
    start = cluster.log.stat().st_size
    os.kill(trainer.pid, signal.SIGKILL)
    wait_for(lambda: "ready to accept connections" in cluster.read_log(start))


def shut_down_immediately(cluster, _trainer):
    cluster.stop("immediate")
    cluster.start()


@pytest.mark.crashes
@pytest.mark.parametrize("crash", [kill_backend, shut_down_immediately])
def test_the_previous_version_survives(new_cluster, crash):
    cluster = new_cluster()
    with Session(cluster) as db:
        db.execute(f"CREATE EXTENSION vkf_pg; {ENDLESS_VIEW}")
        train_churn(db)
        before = answers(db)
        db.execute(f"{GATE}; SELECT pg_advisory_lock(1)")
        storing, reading = db.connect(), db.connect()
        trainings = [
            in_background(storing, "SELECT vkf_retrain('churn', keep => 1)"),
            in_background(reading, "SELECT vkf_train('new', 'endless', 'churned', max_rows => 99)"),
        ]
        wait_until_blocked(db, storing)
        wait_for_progress(db, reading)
        db.execute("CREATE TABLE flushes_the_log ()")
        crash(cluster, storing)
        assert all(isinstance(it.exception(), psycopg.OperationalError) for it in trainings)
    with Session(cluster) as db:
        assert answers(db) == before
        assert db.column("SELECT model::text FROM vkf_models") == ["churn"]
        assert db.value("SELECT version FROM vkf_retrain('churn')") == 2


@pytest.mark.crashes
def test_recovery_and_a_standby_find_every_page_as_it_was_written(new_cluster):
    cluster = new_cluster({"wal_consistency_checking": "all"})
    standby = new_cluster(standby_of=cluster)
    with Session(cluster) as db:
        db.execute("CREATE EXTENSION vkf_pg")
        train_churn(db)
        db.execute("SELECT vkf_retrain('churn')")
        db.execute("UPDATE churn SET weight = weight / 2 WHERE id = 1")
        db.execute("SELECT vkf_activate('churn', 1)")
        before = answers(db)
        with Session(standby) as reader:
            replay(db, reader)
            assert answers(reader) == before
    shut_down_immediately(cluster, None)
    with Session(cluster) as db:
        assert answers(db) == before
