"""The score that a training reports, beside its score on fresh rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from statistics import mean

from . import data
from .server import Bench
from .table import Table

SEEDS = 3
MOST_ROWS = 20_000
GROUPS = {"classes/union_member": "idcode", "classes/school_grade": "school"}
TIMES = {
    "classes/flight_delays": "time_hour",
    "quantities/flight_minutes": "time_hour",
    "quantities/dew_point": "time_hour",
    "quantities/hotel_rates": "arrival_date",
}
# Each makes a source of the table `known`.
SOURCES = {
    "clean": "TABLE known",
    "loaded three times": "SELECT k.* FROM known k, generate_series(1, 3)",
    "joined to 1 to 5 rows": """
        SELECT k.* FROM known k, generate_series(0, abs(hashtext(k.ctid::text)) % 5)""",
}
# Each row of a table becomes a customer with four rows.
CUSTOMERS = """
    SELECT abs(hashtext('{0}' || t.ctid)) AS customer_id, visit, t.*
    FROM {0} t, generate_series(1, 4) visit"""
# Half of the rows get one of 20 days that go with their target, and the others any of the 40.
DAYS = """
    SELECT t.*, date '2025-01-01' + CASE WHEN hashtext('a' || ctid) % 2 = 0
        THEN abs(hashtext('b' || ctid)) % 40
        ELSE abs(hashtext('b' || ctid)) % 20 * 2 + ntile(2) OVER (ORDER BY {0}) - 1 END AS placed
    FROM known t"""
COLUMNS = ["runs", "plain hold-out", "reported", "fresh", "mean gap", "within 2 errors", "within 3"]


@dataclass
class Run:
    # On rows that were held out at random, or as the options say.
    usual: float
    reported: float
    fresh: float
    # The standard error of their difference.
    noise: float

    @property
    def errors(self) -> float:
        return abs(self.reported - self.fresh) / self.noise


def run(bench: Bench) -> None:
    names = all_sets(bench)
    cases: dict[str, list[Run]] = {}
    for name in names:
        target = load(bench, name)
        for seed in range(1 if bench.quick else SEEDS):
            for case, source, fresh, options in _cases(bench, name, target, seed):
                found = _measure(bench, source, fresh, f"{target}, seed => {seed}{options}")
                cases.setdefault(case, []).append(found)
    with Table("Reported scores and fresh rows", "source", *COLUMNS) as table:
        for case, runs in cases.items():
            table.add(case, *_summary(runs))


def all_sets(bench: Bench) -> list[str]:
    return [name for folder in [".", "classes", "quantities"] for name in bench.sets_in(folder)]


def load(bench: Bench, name: str) -> str:
    """Makes the table `pool`, and returns the arguments that name its target."""
    rows = data.real(name).drop("fold")
    bench.store("pool", rows)
    return "'class'" if "class" in rows.columns else "'target', task => 'regression'"


def _cases(bench: Bench, name: str, target: str, seed: int) -> Iterator[tuple[str, str, str, str]]:
    """Each case with its source, fresh rows and options, after making the tables that it needs."""
    plain = ("TABLE known", "TABLE unknown")
    if column := GROUPS.get(name):
        _split(bench, seed, f"abs(hashtext({column} || '/{seed}')) % 5 = 0")
        yield from _with_and_without(f"groups: {name.split('/')[1]}", *plain, "group_by", column)
    elif column := TIMES.get(name):
        share = 0.8 - 0.1 * seed
        start = f"SELECT percentile_disc({share}) WITHIN GROUP (ORDER BY {column}) FROM pool"
        _split(bench, seed, f"{column} >= ({start})")
        yield from _with_and_without(f"time: {name.split('/')[1]}", *plain, "order_by", column)
    else:
        _split(bench, seed, f"abs(hashtext(ctid || '/{seed}')) % 5 = 0")
        yield from ((case, source, "TABLE unknown", "") for case, source in SOURCES.items())
        bench.execute("CREATE VIEW part AS SELECT * FROM known WHERE hashtext(ctid::text) % 5 = 0")
        yield "a fifth is also `validation`", *plain, ", validation => 'part'"
        fresh = CUSTOMERS.format("unknown") + " WHERE visit = 1"
        source = CUSTOMERS.format("known")
        yield from _with_and_without(
            "4 rows per customer", source, fresh, "group_by", "customer_id"
        )
        source = DAYS.format(target.split("'")[1])
        fresh = "SELECT *, date '2025-03-01' AS placed FROM unknown"
        yield from _with_and_without("good and bad days", source, fresh, "order_by", "placed")


def _with_and_without(
    case: str, source: str, fresh: str, option: str, column: str
) -> Iterator[tuple[str, str, str, str]]:
    yield case, source, fresh, ""
    yield f"{case}, `{option}`", source, fresh, f", {option} => '{column}'"


def _split(bench: Bench, seed: int, is_fresh: str) -> None:
    bench.execute("DROP TABLE IF EXISTS known, unknown CASCADE")
    for table, condition in [("known", f"NOT ({is_fresh})"), ("unknown", is_fresh)]:
        bench.execute(f"""
            CREATE UNLOGGED TABLE {table} AS SELECT * FROM pool WHERE {condition}
            ORDER BY hashtext({seed} || ctid::text) LIMIT {MOST_ROWS}""")


def _measure(bench: Bench, source: str, fresh: str, arguments: str) -> Run:
    bench.execute(f"""
        DROP TABLE IF EXISTS model; CREATE VIEW source AS {source}; CREATE VIEW fresh AS {fresh}""")
    metric = bench.value(f"SELECT metric FROM vkf_train('model', 'source', {arguments})")
    training = bench.value("SELECT header -> 'training' FROM model WHERE id = 0")
    evidence = training["evidence"]
    score, *others = (
        it for it in evidence["scores"] + evidence["held_out"] if it["metric"] == metric
    )
    usual = others[0] if others else score
    query = f"SELECT {metric}, rows FROM vkf_evaluate('model', 'fresh')"
    real, rows = bench.execute(query).fetchall()[0]
    bench.execute("DROP VIEW source, fresh")
    # A perfect score has no error by the formula, but the next row may be a miss.
    measured = training["quality"]["metrics"]["rows"]
    error = max(score["error"], 1 / measured)
    return Run(usual["value"], score["value"], real, error * sqrt(1 + measured / rows))


def _summary(runs: list[Run]) -> list[object]:
    scores = ((it.usual, it.reported, it.fresh, abs(it.reported - it.fresh)) for it in runs)
    return [
        len(runs),
        *(f"{mean(column):.3f}" for column in zip(*scores, strict=True)),
        *(f"{mean(it.errors <= most for it in runs):.0%}" for most in [2, 3]),
    ]
