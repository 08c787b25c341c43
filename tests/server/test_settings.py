"""vkf.max_threads and vkf.max_memory: who may change them, and what they bound."""

import psycopg
import pytest

from support import create_database, expect_error, wait_for
from support.models import create_customers, train_churn
from support.processes import status

LIMITS = [("vkf.max_threads", "2", "1", "3"), ("vkf.max_memory", "1GB", "8MB", "2GB")]
LOAD_LIBRARY = "SELECT vkf_sample_size(1, 0.1, 0.1)"


@pytest.mark.parametrize(("name", "default", "lower", "higher"), LIMITS)
def test_only_a_superuser_raises_a_limit(db, new_role, name, default, lower, higher):
    role = new_role()
    user = db.connect(role)
    # Until the library is loaded, the server accepts any value.
    user.execute(f"SET {name} = '{higher}'; {LOAD_LIBRARY}")
    assert user.value(f"SHOW {name}") == default
    for value in (lower, default):
        user.execute(f"SET {name} = '{value}'")
        assert user.value(f"SHOW {name}") == value
    for command in [
        "SET",
        f"ALTER ROLE {role} SET",
        "CREATE FUNCTION pg_temp.f() RETURNS integer LANGUAGE sql AS 'SELECT 1' SET",
    ]:
        with expect_error("42501", "Only a superuser"):
            user.execute(f"{command} {name} = '{higher}'")
    options = f"-c {name}={higher}"
    with psycopg.connect(db.cluster.conninfo(db.name, role), options=options) as connection:
        connection.execute(LOAD_LIBRARY)
        assert connection.execute(f"SHOW {name}").fetchone() == (default,)

    db.execute(f"SET {name} = '{higher}'; {LOAD_LIBRARY}")
    assert db.value(f"SHOW {name}") == higher
    db.execute(f"ALTER ROLE {role} SET {name} = '{higher}'")
    user = db.connect(role)
    user.execute(f"{LOAD_LIBRARY}; SET {name} = '{lower}'; SET {name} = '{higher}'")


def test_an_administrators_lower_limit_binds(db, new_role):
    db.execute(f"ALTER DATABASE {db.name} SET vkf.max_memory = '16MB'")
    user = db.connect(new_role())
    user.execute(f"SET vkf.max_memory = '32MB'; {LOAD_LIBRARY}")
    assert user.value("SHOW vkf.max_memory") == "16MB"
    with expect_error("42501"):
        user.execute("SET vkf.max_memory = '32MB'")


def test_a_preloaded_limit_binds_connection_options(new_cluster):
    cluster = new_cluster({"shared_preload_libraries": "vkf_pg", "vkf.max_memory": "16MB"})
    cluster.psql("CREATE ROLE guest LOGIN")
    with pytest.raises(psycopg.OperationalError, match="Only a superuser"):
        psycopg.connect(cluster.conninfo(user="guest"), options="-c vkf.max_memory=32MB")
    with create_database(cluster) as db:
        assert train_churn(db).activated


def test_threads_follow_the_setting(db):
    train_churn(db)
    for threads in (5, 1):
        db.execute(f"SET vkf.max_threads = {threads}; SELECT vkf_retrain('churn')")
        wait_for(lambda count=threads: status(db, "Threads") == 1 + count)
    reader = db.connect()
    reader.execute("SELECT vkf_predict('churn', c.*) FROM customers c")
    assert status(reader, "Threads") == 1


def test_past_the_budget_weighted_samples_and_keeps_rare_classes(db):
    db.execute("""
        CREATE VIEW events AS
        SELECT x, mod(i, 7) AS y,
            CASE WHEN x = 0 THEN 'rare' WHEN y THEN 'few' ELSE 'many' END AS label
        FROM generate_series(1, 400000) i, LATERAL (SELECT mod(i, 2000), mod(i, 5) = 0) v (x, y);
        SET vkf.max_memory = '8MB'""")
    result = db.row("SELECT * FROM vkf_train('m', 'events', 'label')")
    assert result.rows_seen == 400_000 and 10_000 < result.rows_used < 200_000
    assert any(f"sample of {result.rows_used} of 400000 rows" in it for it in db.notices)
    classes = db.value("SELECT vkf_export('m') #> '{model,classes}'")
    few, many, rare = (it["rows"] for it in classes)
    assert rare == 200 and few / many == pytest.approx(0.25, rel=0.1)
    db.execute("RESET vkf.max_memory")
    mean = "SELECT avg(vkf_predict_proba('m', e.*, 'rare')) FROM events e"
    assert db.value(mean) == pytest.approx(200 / 400_000, abs=0.001)


@pytest.mark.parametrize(
    "call",
    [
        "vkf_train('m', 'customers', 'churned', method => 'classic')",
        "vkf_train('m', 'customers', 'churned', method => 'jsm')",
        "vkf_context_agg(c.*) FROM customers c",
        "vkf_context_agg(c.*) FROM customers c GROUP BY age",
    ],
)
def test_past_the_budget_everything_else_refuses(db, call):
    create_customers(db, rows=50_000)
    db.execute("ANALYZE customers")
    db.execute("SET vkf.max_memory = '1MB'; SET enable_sort = off")
    with expect_error("53400", "raise vkf.max_memory"):
        db.execute(f"SELECT {call}")


@pytest.mark.parametrize(("name", "default", "lower", "higher"), LIMITS)
def test_a_value_counts_as_its_setters_whenever_the_library_loads(
    db, new_role, name, default, lower, higher
):
    role = new_role()
    db.execute(f"""
        CREATE FUNCTION nightly() RETURNS text SECURITY DEFINER SET {name} = '{higher}'
        LANGUAGE plpgsql AS $$ BEGIN PERFORM vkf_sample_size(1, 0.1, 0.1);
            RETURN current_setting('{name}'); END $$""")
    user = db.connect(role)
    user.execute(f"SET {name} = '{lower}'")
    assert [user.value("SELECT nightly()") for _ in range(2)] == [higher, higher]
    assert user.value(f"SHOW {name}") == lower

    user = db.connect(role)
    user.execute(f"SET {name} = '{higher}'; SELECT nightly()")
    assert user.value(f"SHOW {name}") == default
    admin = db.connect()
    admin.execute(f"SET ROLE {role}; SET {name} = '{higher}'; RESET ROLE; {LOAD_LIBRARY}")
    assert admin.value(f"SHOW {name}") == default
