"""Learning from related tables: the loss beside FastProp's, and the time beside other ways."""

import csv
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean, median

import polars as pl

from throwaway import datasets

from . import peers
from .server import Bench
from .table import Ratios, Table, duration, target

TABLES = {
    "retail": "customers, invoices, invoice_lines, products",
    "racing": "drivers, teams, statuses, races, results, qualifying, standings",
    "forum": "users, posts, badges, mentions",
}
SEEDS = 3
WINDOWS = [30, 90, 365, 7, 180, 730, 14, 60, 100_000, 3, 45, 120, 270, 21, 1460, 1, 540, 240, 150]
FINISHED_COLUMNS = 200
DEMAND_OPTIONS = [
    "loss => 'tweedie', exposure => 'level', exclude => '{test}'",
    "loss => 'tweedie', features => '{}'",
    "task => 'regression', features => '{}'",
]


@dataclass
class Task:
    database: str
    name: str
    target: str
    key: str
    events: list[str]
    """For the peer's columns: queries of the key, the time `at`, and numbers."""

    def train(self, options: str = "") -> str:
        return f"""
            SELECT vkf_train('{self.name}_model', '{self.name}_training', '{self.target}',
                related => '{{{TABLES[self.database]}}}', as_of => 'as_of', exclude => '{{test}}'
                {options})"""


LINES = "issued_at AS at, quantity, amount FROM invoice_lines JOIN invoices USING (invoice_id)"
OF_CUSTOMERS = [
    "customer_id, issued_at AS at, is_return::int FROM invoices",
    f"customer_id, {LINES}",
]
OF_DRIVERS = [
    f"driver_id, held_on AS at, {numbers} FROM {table} JOIN races USING (race_id)"
    for table, numbers in [
        ("results", "grid, position, rank, points, laps, (status_id = 1)::int AS finished"),
        ("qualifying", "position"),
        ("standings", "points, position, wins"),
    ]
]
OF_USERS = [
    "user_id, posted_at AS at, (kind = 'answer')::int AS answers FROM posts",
    "user_id, awarded_at AS at FROM badges",
    "user_id, mentioned_at AS at FROM mentions JOIN posts USING (post_id)",
]
TASKS = [
    Task("retail", "lapses", "class", "customer_id", OF_CUSTOMERS),
    Task("retail", "sends_back", "class", "customer_id", OF_CUSTOMERS),
    Task("retail", "spends", "target", "customer_id", OF_CUSTOMERS),
    Task("retail", "sells", "target", "product_id", [f"product_id, {LINES}"]),
    Task("racing", "retires", "class", "driver_id", OF_DRIVERS),
    Task("racing", "top_three", "class", "driver_id", OF_DRIVERS),
    Task("racing", "finishes", "target", "driver_id", OF_DRIVERS),
    Task("forum", "posts_again", "class", "user_id", OF_USERS),
    Task("forum", "earns_badge", "class", "user_id", OF_USERS),
]


def run(bench: Bench) -> None:
    tasks = TASKS[5:6] if bench.quick else TASKS
    for database in {"molecules", *(task.database for task in tasks)}:
        datasets.load_related(bench.cluster, database, bench.database)
    for task in tasks:
        bench.execute(f"""
            CREATE VIEW {task.name}_training AS SELECT * FROM {task.name} WHERE NOT test;
            CREATE VIEW {task.name}_test AS SELECT * FROM {task.name} WHERE test""")
    _losses(bench, tasks)
    _training_times(bench, tasks)
    _scoring(bench, tasks)
    if not bench.quick:
        _demand(bench)
    _growth(bench)


def _losses(bench: Bench, tasks: list[Task]) -> None:
    with datasets.path("related/peers.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        fastprop = {it["name"]: float(it["loss"]) for it in rows if it["peer"] == "fastprop"}

    def measure(task: Task, options: str) -> tuple[float, float]:
        ratios, columns = [], []
        for seed in reversed(range(SEEDS)):
            bench.execute(task.train(f", seed => {seed}{options}"))
            model = f"'{task.name}_model'"
            evaluated = f"vkf_evaluate({model}, '{task.name}_test')"
            loss = bench.value(f"SELECT coalesce(log_loss, rmse) FROM {evaluated}")
            ratios.append(loss / fastprop[f"{task.database}.{task.name}"])
            columns.append(bench.value(f"SELECT count(*) FROM vkf_features({model})"))
        return mean(ratios), mean(columns)

    with Table("Loss over FastProp's", "task", "default", "derived columns", "20 rules") as table:
        found = [(measure(task, ", max_rules => 20")[0], *measure(task, "")) for task in tasks]
        for task, (short, ratio, count) in zip(tasks, found, strict=True):
            table.add(task.name, f"{ratio:.3f}", f"{count:.0f}", f"{short:.3f}")
        shorts, ratios, counts = zip(*found, strict=True)
        ratio, count, short = geometric_mean(ratios), median(counts), geometric_mean(shorts)
        table.add(
            "**all**",
            target(f"{ratio:.3f}, at most 0.99", ratio <= 0.99 and max(ratios) <= 1.05),
            target(f"{count:.0f}, at most 30", count <= 30),
            target(f"{short:.3f}, at most 1.03", short <= 1.03),
        )
        accuracy = bench.value(f"""
            SELECT sum(accuracy * rows) / sum(rows) FROM generate_series(1, {SEEDS}) seed,
                vkf_cross_validate('molecules', 'mutagenic', 10,
                    related => '{{atoms, bonds}}', seed => seed - 1)""")
        table.add("molecules, accuracy", target(f"{accuracy:.1%}, at least 85%", accuracy >= 0.85))


def _frame(bench: Bench, query: str) -> pl.DataFrame:
    cursor = bench.execute(query)
    names = [column.name for column in cursor.description or []]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)


def _finished_columns(bench: Bench, task: Task) -> pl.DataFrame:
    """Counts, and sums, means and extremes of each number and of the age, in many windows."""
    outcome = "class::text" if task.target == "class" else "target"
    examples = _frame(bench, f"SELECT {task.key}, as_of, {outcome} FROM {task.name}_training")
    examples, seen, columns = examples.with_row_index("example"), [], []
    for query in task.events:
        events = examples.select("example", task.key, "as_of").join(
            _frame(bench, f"SELECT {query}"), on=task.key
        )
        age = (pl.col("as_of") - pl.col("at").cast(pl.Datetime)).dt.total_hours() / 24
        events = (
            events.with_columns(age=age).drop(task.key, "as_of", "at").filter(pl.col("age") > 0)
        )
        seen.append(events.cast({pl.selectors.decimal(): pl.Float64}))
    numbers = pl.exclude("example")
    for days, (place, events) in ((days, it) for days in WINDOWS for it in enumerate(seen)):
        measures = [numbers.sum(), numbers.mean(), numbers.min(), numbers.max()]
        named = [it.name.suffix(f"_{n}_{days}_{place}") for n, it in enumerate(measures)]
        inside = events.filter(pl.col("age") <= days).group_by("example")
        totals = inside.agg(pl.len().alias(f"count_{days}_{place}"), *named)
        joined = examples.select("example").join(totals, "example", "left", maintain_order="left")
        columns += joined.drop("example").get_columns()
        if len(columns) >= FINISHED_COLUMNS:
            break
    return pl.DataFrame([*columns[:FINISHED_COLUMNS], examples[task.target]])


def _training_times(bench: Bench, tasks: list[Task]) -> None:
    with Ratios("The whole call, reading included") as table:
        ratios = []
        for task in tasks:
            rows = _finished_columns(bench, task)
            theirs = min(peers.fit_tuned_lightgbm(rows, bench.threads).seconds for _ in range(2))
            ours = bench.seconds(task.train(), runs=2)
            table.speedup(task.name, ours, f"tuned LightGBM on {rows.width - 1} columns", theirs)
            ratios.append(theirs / ours)
        ratio = geometric_mean(ratios)
        table.add("**all**", "", "", "", f"{ratio:.2f}x as fast", target("at least 2x", ratio >= 2))
        python = os.environ.get("VKF_FEATURETOOLS")
        for task in (it for it in tasks if python and it.name in ["lapses", "retires"]):
            script, conninfo = Path(__file__).with_name("deep_features.py"), bench.conninfo
            command = [
                str(python),
                "-Wignore",
                str(script),
                conninfo,
                task.name,
                str(bench.threads),
            ]
            theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            ours = bench.seconds(task.train(), runs=2)
            table.speedup(task.name, ours, "featuretools and LightGBM", theirs, at_least=30)


def _scoring(bench: Bench, tasks: list[Task]) -> None:
    with Ratios("Scoring by key, beside the query of `vkf_features_query` alone") as table:
        for task in (
            it for it in tasks if it.name in ["lapses", "sells", "top_three", "posts_again"]
        ):
            model, key = f"'{task.name}_model'", task.key
            bench.execute(f"""
                DROP TABLE IF EXISTS today;
                CREATE TABLE today AS SELECT DISTINCT {key}, max(as_of) OVER () AS as_of
                FROM {task.name};
                ALTER TABLE today ADD PRIMARY KEY ({key});
                ANALYZE today""")
            function = "vkf_predict" if task.target == "class" else "vkf_predict_value"
            ours = f"SELECT {key}, {function}({model}, t.*) FROM today t"
            plain = bench.value(f"SELECT vkf_features_query({model}, 'today')")
            bench.execute("SET jit = off")
            times = [
                bench.seconds(f"SELECT count(q.*) FROM ({it}) q", runs=3) for it in (ours, plain)
            ]
            table.speedup(f"{task.name}, every entity", times[0], "the query", times[1], at_least=1)
            loops = (
                f"""DO $$ DECLARE one record; result record; BEGIN
                    FOR one IN SELECT {key} FROM today LIMIT 1000 LOOP
                        SELECT * INTO result FROM ({it}) q WHERE q.{key} = one.{key};
                    END LOOP; END $$"""
                for it in (ours, plain)
            )
            keys = bench.value("SELECT least(count(*), 1000) FROM today")
            times = [bench.seconds(it, runs=3) / keys for it in loops]
            table.speedup(
                f"{task.name}, one, prepared", times[0], "the query", times[1], at_least=1
            )


def _demand(bench: Bench) -> None:
    """The recipe of the manual: units of each product in the next month."""
    units = """(
        SELECT coalesce(sum(quantity), 0) FROM invoice_lines l JOIN invoices USING (invoice_id)
        WHERE l.product_id = s.product_id AND quantity > 0
        AND issued_at >= as_of + interval '{} month' AND issued_at < as_of + interval '{} month')"""
    bench.execute(f"""
        CREATE TABLE demand AS SELECT product_id, as_of, test,
            {units.format(0, 1)} AS units, {units.format(-1, 0)} AS last_month FROM sells s;
        ALTER TABLE demand ADD level bigint GENERATED ALWAYS AS (last_month + 10) STORED;
        CREATE VIEW demand_training AS SELECT * FROM demand WHERE NOT test""")
    with Table("Next month's units on retail", "forecast", "RMSE", "MAE", "90% covers") as table:
        errors = "sqrt(avg((units - {0}) ^ 2)), avg(abs(units - {0}))".format
        last = bench.execute(f"SELECT {errors('last_month')} FROM demand WHERE test").fetchall()[0]
        table.add("last month's figure", *(f"{it:.1f}" for it in last))
        for options in DEMAND_OPTIONS:
            bench.execute(f"""
                SELECT vkf_train('demand_model', 'demand_training', 'units', {options},
                    related => '{{{TABLES["retail"]}}}', as_of => 'as_of')""")
            rmse, mae, covered = bench.execute(f"""
                SELECT {errors("prediction")}, avg((units BETWEEN low AND high)::int)
                FROM demand d, vkf_predict_interval('demand_model', d.*)
                WHERE test""").fetchall()[0]
            table.add(f"`{options}`", f"{rmse:.1f}", f"{mae:.1f}", f"{covered:.1%}")


def _growth(bench: Bench) -> None:
    """Twenty events for each entity, in no order, and no index."""
    with Table("Growth", "entities", "training", "rows used", "scoring all") as table:
        times = []
        for entities in (bench.size(100_000), bench.size(1_000_000)):
            bench.execute(f"""
                DROP TABLE IF EXISTS people, visits, model CASCADE;
                SELECT setseed(0);
                CREATE UNLOGGED TABLE visits AS
                SELECT floor({entities} * random())::int AS person_id,
                    timestamp '2024-01-01' + random() * interval '365 days' AS at,
                    (100 * random())::numeric(5, 2) AS amount,
                        'page ' || floor(9 * random()) AS page
                FROM generate_series(1, 20 * {entities});
                CREATE UNLOGGED TABLE people AS
                SELECT person_id, timestamp '2025-01-01' - mod(person_id,
                    6) * interval '7 days' AS as_of,
                    count(*) FILTER (WHERE at > '2024-09-01' AND page = 'page 1')
                        + sum(amount) / 400 + 2 * random() > 4 AS returns
                FROM visits GROUP BY 1;
                ALTER TABLE people ADD PRIMARY KEY (person_id)""")
            bench.execute("VACUUM ANALYZE people, visits")
            train = (
                "vkf_train('model', 'people', 'returns', related => '{visits}', as_of => 'as_of')"
            )
            times.append(bench.seconds(f"SELECT {train}", runs=2))
            used = bench.value("SELECT min(rows_used) FROM vkf_versions('model')")
            scoring = bench.seconds("SELECT count(vkf_predict('model', p.*)) FROM people p")
            table.add(f"{entities:,}", duration(times[-1]), f"{used:,}", duration(scoring))
        ratio = times[1] / times[0]
        table.add("**ten times as many**", target(f"{ratio:.1f}x, at most 12x", ratio <= 12))
