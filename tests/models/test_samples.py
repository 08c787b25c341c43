"""A sample depends on the rows, the seed and the budget, and on nothing else."""

import pytest

from support.agreement import UNIFORM

PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0"""
SOURCES = {
    "rare keys": (
        "jsonb_build_object('k' || (500 * b)::int, b, 'c', a) AS j, a + b / 9 > 0.5 AS y",
        "",
    ),
    "an exact rule": ("a, b, array_fill(b, '{40}') AS v, a > 0.5 AND b < 0.5 AS y", ""),
    "uneven vectors": (
        "CASE WHEN i % 40 = 0 THEN array_fill(a::real, '{2000}') END AS v, a, a + b AS y",
        "",
    ),
    "classes in several spellings": (
        "a, round(floor(2.5 * (a + b))::numeric, i % 3) AS y",
        ", max_rows => 300",
    ),
    "equal rows": ("round(9 * a) AS a, a + b > 1 AS y", ", max_rows => 3000"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_threads_workers_and_the_order_of_rows_have_no_say(db, source):
    columns, options = SOURCES[source]
    db.execute(f"""
        {UNIFORM}; {PARALLEL};
        CREATE TABLE t AS SELECT {columns}
        FROM generate_series(1, 100000) i, LATERAL (SELECT u(i, 'a') a, u(i, 'b') b OFFSET 0) r;
        CREATE TABLE sorted AS SELECT * FROM t ORDER BY y DESC, md5(t::text);
        SET vkf.max_memory = '50MB'""")
    for table, threads, workers in [("t", 1, 0), ("t", 2, 2), ("sorted", 5, 1)]:
        db.execute(
            f"SET vkf.max_threads = {threads}; SET max_parallel_workers_per_gather = {workers}"
        )
        assert db.value(f"SELECT rows_used FROM vkf_train('m', '{table}', 'y'{options})") < 100000
    exports = "SELECT count(DISTINCT vkf_export('m', version)) FROM vkf_versions('m')"
    assert db.value(exports) == 1
