"""Parallel workers read the rows of a training, and the model is the one that one process gives."""

import time

import pytest

from support import expect_error
from support.mixed import SCALES_SQL, create_mixed
from support.processes import in_background, wait_for_progress

# The leader would finish a small table before its workers have started.
IN_WORKERS = """
    SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
    SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
    LOAD 'auto_explain';
    SET auto_explain.log_min_duration = 0; SET auto_explain.log_nested_statements = on;
    SET auto_explain.log_analyze = on; SET auto_explain.log_verbose = on;
    SET auto_explain.log_timing = off; SET auto_explain.log_level = notice"""
ROWS = """
    SELECT i AS id, nullif(mod(i, 97), 5) AS a, 'k' || mod(hashint4(i), 3000) AS b, i / 7.0 AS c,
        mod(i, 4) AS weight, CASE WHEN mod(i, 50) > 0 THEN mod(i, 97) / 40 END AS class,
        CASE WHEN mod(i, 50) = 0 THEN 'NaN' WHEN i < 4000 THEN mod(i, 3) ELSE mod(i, 197) / 2.0 END
            ::numeric AS amount
    FROM generate_series(1, 12000) i"""
FEATURES = "features => '{a, b, c}'"


def train(db, source, target, options):
    db.execute("DROP TABLE IF EXISTS m")
    query = f"SELECT * FROM vkf_train('m', '{source}', '{target}', max_rules => 10, {options})"
    result = db.row(query)
    return result.rows_seen, result.rows_used, db.value("SELECT vkf_export('m')")


def has_packed(db):
    return any("vkf_pg packing" in it and "Workers Launched: 0" not in it for it in db.notices)


def check(db, source="t", target="class", options=FEATURES, *, is_parallel=True, setup="SELECT"):
    """Returns the rows that were seen, and those that were used."""
    alone, together = db.connect(), db.connect()
    alone.execute(f"SET max_parallel_workers_per_gather = 0; {setup}")
    expected = train(alone, source, target, options)
    together.execute(f"{IN_WORKERS}; {setup}")
    for leader in ["off", "on"]:
        together.execute(f"SET parallel_leader_participation = {leader}")
        assert train(together, source, target, options) == expected
    assert has_packed(together) == is_parallel
    return expected[:2]


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(f"CREATE TABLE t AS {ROWS}")
    return module_db


@pytest.mark.parametrize(
    ("target", "options", "used"),
    [
        ("class", "seed => 1", 11760),
        ("class", "weights => 'weight'", 8880),
        ("class", "max_rows => 500", 500),
        ("amount", "seed => 1", 11760),
        ("amount", "task => 'regression', max_rows => 500", 500),
    ],
)
def test_targets_weights_and_samples(db, target, options, used):
    assert check(db, "t", target, f"{FEATURES}, {options}") == (12000, used)


def test_every_kind_of_column(db):
    create_mixed(db, 3000)
    db.execute("""
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE VIEW kinds AS
        SELECT *, ARRAY[sin(id), cos(id), id / 7.0]::real[] AS vector, md5(id::text) AS long,
            repeat('1', mod(id, 900))::varbit AS ragged, (mod(id, 9) / 4.0)::money AS price,
            CASE WHEN flag THEN 'low' ELSE 'high' END::mood AS mood
        FROM mixed""")
    assert check(db, "kinds", "label", f"scales => {SCALES_SQL}") == (3000, 3000)


def test_a_sample_within_the_budget_of_rows_that_repeat(db):
    db.execute("""
        CREATE VIEW wide AS
        SELECT repeat(md5((id / 3)::text), 400) AS text, id / 3 % 7 AS a, id / 3 % 7 > 3 AS class
        FROM t""")
    seen, used = check(db, "wide", options="seed => 1", setup="SET vkf.max_memory = '48MB'")
    assert 1000 < used < seen / 2


def test_partitions_and_row_level_security(db, new_role):
    role = new_role()
    db.execute(f"""
        CREATE TABLE parts (LIKE t) PARTITION BY HASH (id);
        CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts TABLE t;
        ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rows ON parts USING (id <= 5000);
        GRANT SELECT ON parts TO {role};
        CREATE SCHEMA {role} AUTHORIZATION {role};
        DROP TABLE IF EXISTS m""")
    assert check(db, "parts", setup=f"SET ROLE {role}") == (5000, 4900)
    session = db.connect()
    session.execute(f"{IN_WORKERS}; SET ROLE {role}")
    with expect_error("42501"):
        train(session, "t", "class", FEATURES)


def test_workers_see_the_rows_of_the_transaction(db):
    session = db.connect()
    session.execute(IN_WORKERS)
    session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; DELETE FROM t WHERE id > 5000")
    assert (train(session, "t", "class", FEATURES)[0], has_packed(session)) == (5000, True)
    session.execute("ROLLBACK")


@pytest.mark.parametrize(
    "source",
    [
        "TEMPORARY TABLE s AS TABLE t",
        "TEMPORARY VIEW s AS SELECT a, b, c - (SELECT avg(sin(c)) FROM t) AS c, class FROM t",
        "TEMPORARY VIEW s AS SELECT a, b, sum(sin(c)) AS c, class FROM t GROUP BY a, b, class",
    ],
    ids=["temporary", "subquery", "sums"],
)
def test_what_one_process_reads(db, source):
    check(db, "s", setup=f"CREATE {source}", is_parallel=False)


def test_errors_of_workers_keep_their_words(db):
    session = db.connect()
    session.execute(IN_WORKERS)
    with expect_error("22004", 'weights "a"'):
        train(session, "t", "class", "features => '{c}', weights => 'a'")
    session.execute("CREATE VIEW many AS SELECT a, 'c' || id AS class FROM t")
    with expect_error("54000", "classes"):
        train(session, "many", "class", "seed => 1")
    assert train(session, "t", "class", FEATURES)[0] == 12000


def test_a_cancel_stops_all_processes(db):
    session = db.connect()
    session.execute(f"""
        {IN_WORKERS}; SET jit = off;
        CREATE VIEW endless AS SELECT t.a, generate_series(1, 1000000) AS x, t.class FROM t""")
    future = in_background(session, "SELECT vkf_train('e', 'endless', 'class', max_rows => 100)")
    wait_for_progress(db, session)
    workers = "SELECT count(*) FROM pg_stat_activity WHERE leader_pid = %s"
    assert db.value(workers, [session.pid]) > 0
    start = time.monotonic()
    db.execute("SELECT pg_cancel_backend(%s)", [session.pid])
    with expect_error("57014"):
        future.result()
    assert time.monotonic() - start < 1


@pytest.mark.parametrize("function", ["vkf_sample_class", "vkf_sample_priority"])
def test_the_functions_for_shards_refuse_other_orders(db, function):
    assert db.value(f"SELECT {function}(NULL, ROW(1))") is None
    for orders in [b"", b"\xff" * 40]:
        with expect_error("22023", "orders"):
            db.execute(f"SELECT {function}(%s, ROW(1))", [orders])
