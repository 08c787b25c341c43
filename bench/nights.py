"""Ordinary nights, on each of which a bare vkf_retrain should go live."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from . import data
from .scores import all_sets
from .server import Bench
from .table import Table, target

NIGHTS = 60
MOST_ROWS = 6000
TABLES = [
    *["adult", "credit_g", "heart_cleveland", "hypothyroid", "car", "soybean", "telco_churn"],
    *["titanic", "segment", "classes/caravan"],
    *(f"quantities/{it}" for it in ["concrete", "doctor_visits", "computers", "ames", "incomes"]),
]
# Each is a table, and further options of its training.
MODELS = [
    *((name, "") for name in TABLES),
    ("telco_churn", "validation => 'last_month'"),
    ("classes/union_member", "group_by => 'idcode'"),
    ("quantities/computers", "order_by => 'trend'"),
    ("mushroom", "method => 'classic', hypotheses => 200"),
    ("car", "method => 'jsm'"),
]
# From a table's rows in random order, and its most important column: the source of each night.
Story = Callable[[pl.DataFrame, str], Iterator[pl.DataFrame]]


def run(bench: Bench) -> None:
    total: Counter[str] = Counter()
    worst = 0.0
    with Table("Ordinary nights that were held back", "table", *STORIES, "all") as table:
        for name, options in (it for it in MODELS if it[0] in all_sets(bench)):
            rows = shuffled(name, MOST_ROWS)
            arguments = arguments_for(rows) + (options and f", {options}")
            main = important_columns(bench, rows)[0]
            counts = Counter(
                {title: _held(bench, it(rows, main), arguments) for title, it in STORIES.items()}
            )
            share = counts.total() / NIGHTS / len(STORIES)
            title = name.split("/")[-1] + (options and f", `{options.split(',')[0]}`")
            table.add(title, *(counts[it] for it in STORIES), f"{share:.1%}")
            total.update(counts, nights=NIGHTS * len(STORIES))
            worst = max(worst, share)
        nights = total.pop("nights")
        share = total.total() / nights
        table.add(f"**all {nights:,}**", *(total[it] for it in STORIES), f"{share:.2%}")
        goal = target("at most 1%, and 3% for any table", share <= 0.01 and worst <= 0.03)
        table.add("target", *[""] * len(STORIES), goal)


def shuffled(name: str, most: int) -> pl.DataFrame:
    rows = data.real(name).drop("fold")
    return rows.sample(min(rows.height, most), shuffle=True, seed=0)


def arguments_for(rows: pl.DataFrame) -> str:
    return "'class'" if "class" in rows.columns else "'target', task => 'regression'"


def train(bench: Bench, rows: pl.DataFrame, arguments: str) -> None:
    """Makes `source`, and a new `model` of it."""
    bench.execute("DROP TABLE IF EXISTS model")
    bench.store("source", rows)
    bench.execute(f"SELECT vkf_train('model', 'source', {arguments})")


def important_columns(bench: Bench, rows: pl.DataFrame) -> list[str]:
    """Those with a twentieth of the importance in a model of the rows, largest first."""
    train(bench, rows, arguments_for(rows))
    query = "SELECT column_name FROM vkf_importance('model') WHERE importance >= 0.05"
    return [column for (column,) in bench.execute(query)] or rows.columns[:1]


def _held(bench: Bench, sources: Iterator[pl.DataFrame], arguments: str) -> int:
    """Nobody accepts a version that is held back, so one such night may cost the next ones too."""
    held = 0
    for night, rows in enumerate(sources):
        if "last_month" in arguments:
            bench.store("last_month", rows.tail(rows.height // 6))
        if night == 0:
            train(bench, rows, arguments)
            continue
        bench.store("source", rows)
        held += not bench.value("SELECT activated FROM vkf_retrain('model', keep => 2)")
    return held


def _windows(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A third of the rows at a time, so that one in 30 is new each night."""
    size = rows.height // 3
    return (rows.slice(2 * size * night // NIGHTS, size) for night in range(NIGHTS + 1))


def _chances(rows: pl.DataFrame, seed: int) -> pl.Series:
    return pl.Series(np.random.default_rng(seed).random(rows.height))


def _time(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(np.linspace(0, 1, rows.height))


def _ranks(rows: pl.DataFrame, column: str) -> pl.Series:
    return (rows[column].rank() / rows.height).fill_null(0.5)


def _drift(rows: pl.DataFrame, main: str) -> Iterator[pl.DataFrame]:
    """Later rows have larger values in the main column, and up to a tenth another row's target."""
    rows = rows[(_chances(rows, 1) + _ranks(rows, main) / 2).arg_sort()]
    label = pl.col(data.target_of(rows))
    is_wrong = _chances(rows, 2) < _time(rows) / 10
    return _windows(rows.with_columns(pl.when(~is_wrong).then(label).otherwise(label.shuffle(3))))


def _seasons(rows: pl.DataFrame, main: str) -> Iterator[pl.DataFrame]:
    """The main column rises and falls through two years, and a new column names the month."""
    phase = (_chances(rows, 1) + _ranks(rows, main)).rank() / rows.height / 2
    phase = pl.select(pl.when(_chances(rows, 2) < 0.5).then(phase).otherwise(1 - phase)).to_series()
    rows = rows.with_columns(season=(12 * phase).floor().cast(pl.Int32).cast(pl.String) + "m")
    return _windows(rows[(phase + (_chances(rows, 3) < 0.5)).arg_sort()])


def _growth(rows: pl.DataFrame, _main: str) -> Iterator[pl.DataFrame]:
    """From 100 rows, or a twentieth, to all of them."""
    sizes = np.geomspace(max(100, rows.height // 20), rows.height, NIGHTS + 1)
    return (rows.head(int(size)) for size in sizes)


def _trend(rows: pl.DataFrame, _main: str) -> Iterator[pl.DataFrame]:
    """A quantity rises by half. Of classes, the commonest gives way to the others."""
    if "target" in rows.columns:
        return _windows(rows.with_columns(pl.col("target") * (1 + _time(rows) / 2)))
    is_other = rows["class"] != rows["class"].mode().sort()[0]
    return _windows(rows[(_chances(rows, 1) ** (1 - is_other / 3)).arg_sort()])


def _new_labels(rows: pl.DataFrame, main: str) -> Iterator[pl.DataFrame]:
    """A column of labels gains five, which end up in half of the new rows."""
    labels = [it for it, kind in rows.schema.items() if kind == pl.String and it != "class"]
    if not labels:
        rows, labels = rows.with_columns(shop=pl.lit("first")), ["shop"]
    column = pl.col(main if main in labels else labels[0])
    name = "new " + (5 * _time(rows) * _chances(rows, 2)).cast(pl.Int32).cast(pl.String)
    is_old = _chances(rows, 1) > _time(rows) / 2
    return _windows(rows.with_columns(pl.when(is_old).then(column).otherwise(name)))


def _other_rows(rows: pl.DataFrame, _main: str) -> Iterator[pl.DataFrame]:
    """Any third of the rows, or any 150."""
    size = max(150, rows.height // 3)
    return (rows.sample(size, seed=night) for night in range(NIGHTS + 1))


STORIES: dict[str, Story] = {
    "drift": _drift,
    "seasons": _seasons,
    "growth": _growth,
    "trend": _trend,
    "new labels": _new_labels,
    "other rows": _other_rows,
}
