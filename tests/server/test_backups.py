"""Dumps, restores and pg_upgrade keep models, and the views over them."""

import pytest

from support import Session, create_database
from support.models import answers, create_customers, probabilities

# The views' names sort before the model's, so only a dependency puts them in order.
OBJECTS = """
    SELECT vkf_train('churn', 'customers', 'churned');
    SELECT vkf_train('churn', 'customers', 'churned', seed => 1, activate => false);
    UPDATE churn SET weight = weight + 0.123456789 WHERE id = 1;
    CREATE VIEW a_view AS SELECT id, vkf_predict('churn', c.*) FROM customers c;
    CREATE MATERIALIZED VIEW a_copy AS
    SELECT id, vkf_predict_proba('churn', c.*) FROM customers c"""


def fill(db):
    create_customers(db)
    db.execute(OBJECTS)
    return state(db)


def state(db):
    return answers(db), db.rows("TABLE a_view ORDER BY id"), db.rows("TABLE a_copy ORDER BY id")


def check_restored(db, before):
    assert state(db) == before
    assert db.row("SELECT version, rows_used FROM vkf_retrain('churn')") == (3, 600)
    assert probabilities(db) != [row[1] for row in before[2]], "the hand edit is gone"


def copy(source, target, user="postgres", form="custom", dump=(), restore=()):
    cluster = source.cluster
    path = cluster.installation.new_directory() / "dump"
    cluster.run("pg_dump", "-U", user, f"--format={form}", "-f", path, *dump, source.name)
    if form == "plain":
        cluster.run("psql", "-X", "-U", user, "-v", "ON_ERROR_STOP=1", "-f", path, target.name)
    else:
        cluster.run("pg_restore", "-U", user, "--exit-on-error", "-d", target.name, *restore, path)


@pytest.mark.parametrize(
    "how",
    [
        {"form": "plain"},
        {"form": "plain", "dump": ["--column-inserts"]},
        {"form": "custom", "restore": ["--single-transaction"]},
        {"form": "directory", "dump": ["-j", "2"], "restore": ["-j", "4"]},
    ],
    ids=["plain", "inserts", "custom", "parallel"],
)
def test_a_whole_database(db, how):
    before = fill(db)
    with create_database(db.cluster, extension=False) as restored:
        copy(db, restored, **how)
        check_restored(restored, before)


def test_one_model(db):
    fill(db)
    with create_database(db.cluster) as restored:
        create_customers(restored)
        copy(db, restored, dump=["-t", "churn"])
        assert answers(restored) == answers(db)
        assert restored.value("SELECT version FROM vkf_retrain('churn')") == 3


def test_an_ordinary_role(db, new_role):
    role = new_role()
    with create_database(db.cluster) as restored:
        for database in (db, restored):
            database.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
        before = fill(db.connect(role))
        # Only a superuser may comment on the extension.
        copy(db, restored, role, restore=["--no-comments", "--no-privileges"])
        check_restored(restored.connect(role), before)


def test_pg_upgrade(new_cluster, installation):
    old, new = new_cluster(), new_cluster(start=False)
    with Session(old) as db:
        db.execute("CREATE EXTENSION vkf_pg")
        before = fill(db)
    old.stop()
    programs = ["--old-bindir", installation.bindir, "--new-bindir", installation.bindir]
    data = ["--old-datadir", old.data, "--new-datadir", new.data]
    new.run("pg_upgrade", "--no-sync", "--link", *programs, *data, as_server=True)
    with Session(new.start()) as db:
        check_restored(db, before)
