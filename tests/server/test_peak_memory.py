"""A backend's resident memory stays within 1.25 times `vkf.max_memory`.

$VKF_BUDGETS, such as 16,64,256, runs every call on every table under those budgets, in MB.
"""

import itertools
import os

import psycopg
import pytest

from support import Session
from support.peaks import ALLOWANCE, lean_database, private_peak
from support.processes import status

NOISE = "(hashint4(i * 31 + {}) / 2147483648.0::float8)"
X, Y = NOISE.format(0), NOISE.format(1)
CLASS = f"{X} + {Y} * {NOISE.format(2)} > 0.2"


def numbers(count):
    return ", ".join(f"{NOISE.format(n)} AS x{n}" for n in range(count))


def drawn(count):
    """So many whole numbers, the low ones more often."""
    return ", ".join(f"(30000 ^ abs({NOISE.format(n)}))::int" for n in range(count))


# The columns, the target, and the rows for each MB of the budget: a few more than fit.
TABLES = {
    "floats": (numbers(10), f"{X} * {Y} + {NOISE.format(3)}", 11_000),
    "narrow": (numbers(2), CLASS, 40_000),
    "mixed": (
        f"{numbers(2)}, 'k' || {drawn(1)} AS k, date '2020-01-01' + mod(i, 900) AS day, "
        "timestamp '2020-01-01' + i * interval '1 min' AS at, mod(i, 5000) AS user_id",
        CLASS,
        15_000,
    ),
    "wide": (numbers(500), CLASS, 300),
    "classes": (numbers(4), f"'c' || (20 * ({X} + 1))::int", 6000),
    "labels": (f"{numbers(2)}, md5((i / 3)::text) AS k", CLASS, 15_000),
    "text": (f"concat_ws(' w', 'the', {drawn(20)}) AS body, {numbers(1)}", CLASS, 4000),
    "arrays": (f"ARRAY[{drawn(20)}] AS items", CLASS, 6000),
    "vectors": ("ARRAY[" + ", ".join(NOISE.format(n) for n in range(100)) + "] AS v", CLASS, 1200),
    "json": (
        f"jsonb_build_object('x', {X}, 'y', {Y}, 'k' || mod(i, 300), i, 'l', ARRAY[i % 9]) AS j",
        CLASS,
        3000,
    ),
}
TRAIN = "SELECT vkf_train('m', 't', 'target', {})"
CONTEXT = "(SELECT vkf_context_agg(t.*, 'target') FROM (TABLE t LIMIT {rows}) t)"
# Those with {rows} refuse what does not fit, and are tried with fewer and fewer.
CALLS = {
    "train": TRAIN.format("max_seconds => 5"),
    "short": TRAIN.format("max_rules => 8, max_seconds => 5"),
    "high": TRAIN.format("effort => 'high', max_seconds => 5"),
    "retrain": TRAIN.format("max_rules => 4") + "; SELECT vkf_retrain('m', max_drop => 0.1)",
    "folds": "SELECT vkf_cross_validate('t', 'target', folds => 2, max_seconds => 2)",
    "segments": "SELECT vkf_segments('t', 'target', {class_name}, top => 2)",
    "aggregate": f"SELECT pg_column_size({CONTEXT})",
    "fit": f"SELECT pg_column_size(vkf_fit({CONTEXT}, max_seconds => 2))",
}
BUDGETS = [int(it) for it in os.environ.get("VKF_BUDGETS", "").split(",") if it]
CASES = list(itertools.product(BUDGETS, TABLES, CALLS)) or [
    (16, "floats", "short"),
    (16, "classes", "fit"),
    (16, "mixed", "aggregate"),
    (16, "mixed", "folds"),
    (16, "labels", "segments"),
    (16, "arrays", "aggregate"),
    (16, "json", "short"),
    (48, "wide", "segments"),
]


@pytest.fixture(scope="module")
def db(installation):
    with lean_database(installation) as session:
        yield session


def peak(db, budget, query):
    """In budgets, beyond what a backend has once it has loaded the library. Also, if it ran."""
    with Session(db.cluster, db.name) as session:
        session.execute(f"""
            SET vkf.max_memory = '{budget}MB'; SET max_parallel_workers_per_gather = 0;
            DROP TABLE IF EXISTS m;
            SELECT count(*) FROM (TABLE t LIMIT 1) t""")
        before, has_run = status(session, "RssAnon"), True
        try:
            session.execute(query)
        except psycopg.errors.ConfigurationLimitExceeded:
            has_run = False
        return (private_peak(session) - before) / 1024 / budget, has_run


@pytest.mark.parametrize(("budget", "table", "call"), CASES)
def test_peak(db, budget, table, call):
    columns, target, density = TABLES[table]
    name, rows = f"{table}_{budget}", density * budget
    db.execute(f"""
        CREATE UNLOGGED TABLE IF NOT EXISTS {name} AS
        SELECT {columns}, {target} AS target FROM generate_series(1, {rows}) i;
        DROP VIEW IF EXISTS t;
        CREATE VIEW t AS TABLE {name}""")
    query = CALLS[call].replace("{class_name}", "'c20'" if table == "classes" else "NULL")
    peaks, has_run = [], False
    while not has_run and (not peaks or "{rows}" in query):
        share, has_run = peak(db, budget, query.replace("{rows}", str(rows)))
        peaks.append(share)
        rows = rows * 2 // 3
    print(f"{budget} MB, {table}, {call}: {max(peaks):.2f}")
    assert has_run
    assert max(peaks) <= ALLOWANCE
