"""Damaged loads, made from parts. A bare vkf_retrain should hold back those that do harm."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from psycopg import DataError
from psycopg.errors import DatatypeMismatch

from . import data
from .nights import TABLES, arguments_for, important_columns, shuffled, train
from .scores import all_sets
from .server import Bench
from .table import Table, target

MOST_ROWS = 6000
MOST_COLUMNS = 4
HARM = 1.1
# Every so many harmful loads stay damaged for more nights, and are then accepted.
FOLLOWED = 4
MORE_NIGHTS = 5
COLUMNS = ["loads", "harmful", "held back", "followed", "still held", "pass once accepted"]


def run(bench: Bench) -> None:
    total: Counter[str] = Counter()
    with Table("Damaged loads", "table", *COLUMNS, "missed") as table:
        for name in (it for it in TABLES if it in all_sets(bench)):
            counts, missed = _try_loads(bench, shuffled(name, MOST_ROWS))
            table.add(name.split("/")[-1], *(counts[it] for it in COLUMNS), "; ".join(missed))
            total.update(counts)
        share = total["held back"] / total["harmful"]
        goal = target(f"{share:.1%} held back, at least 98%", share >= 0.98)
        table.add("**all**", *(total[it] for it in COLUMNS), goal)


def _try_loads(bench: Bench, rows: pl.DataFrame) -> tuple[Counter[str], list[str]]:
    """The model knows two thirds of the rows, but for the 2% that come tonight and tomorrow."""
    known = 2 * rows.height // 3
    nightly = known // 100
    bench.store("clean", rows.slice(known))
    columns = important_columns(bench, rows.head(known - 2 * nightly))[:MOST_COLUMNS]
    train(bench, rows.head(known - 2 * nightly), arguments_for(rows))
    usual, counts, missed = _loss(bench, 1), Counter[str](), []
    for title, load in _loads(rows.head(known), columns):
        bench.store("source", load.head(load.height - nightly))
        bench.store("tomorrow", load.tail(nightly))
        counts["loads"] += 1
        bench.execute("BEGIN")
        try:
            is_live = _retrain(bench)
        except DataError:
            # Rows of one class give no version at all.
            counts.update(["harmful", "held back"])
        else:
            if _loss(bench, 2) > HARM * usual:
                counts.update(["harmful"] if is_live else ["harmful", "held back"])
                missed += [title] * is_live
                if not is_live and counts["harmful"] % FOLLOWED == 0:
                    counts.update(_follow(bench))
        bench.execute("ROLLBACK")
    return counts, missed


def _retrain(bench: Bench) -> bool:
    return bool(bench.value("SELECT activated FROM vkf_retrain('model')"))


def _follow(bench: Bench) -> dict[str, int]:
    is_held = not any(_retrain(bench) for _ in range(MORE_NIGHTS))
    bench.execute("SELECT vkf_activate('model', 2); INSERT INTO source TABLE tomorrow")
    return {"followed": 1, "still held": is_held, "pass once accepted": _retrain(bench)}


def _loss(bench: Bench, version: int) -> float:
    query = "SELECT coalesce(log_loss, rmse ^ 2) FROM vkf_evaluate('model', 'clean', version => %s)"
    bench.execute("SAVEPOINT before" if version > 1 else "")
    try:
        return float(bench.value(query, version))
    except DatatypeMismatch:
        # It knows none of the clean rows' classes.
        bench.execute("ROLLBACK TO before")
        return float("inf")


def _loads(rows: pl.DataFrame, columns: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    label = data.target_of(rows)
    third = pl.Series(np.random.default_rng(0).random(rows.height) < 1 / 3)
    extents = {"all": pl.lit(True), "a third": pl.lit(third)}
    for column, (extent, is_hit) in product([label, *columns], extents.items()):
        for way, changes in _ways(rows, column).items():
            damaged = {
                name: pl.when(is_hit).then(value.cast(rows.schema[name])).otherwise(name)
                for name, value in changes.items()
            }
            yield f"{column} {way} in {extent}", rows.with_columns(**damaged)
    by_size = rows[label].value_counts().sort("count", label, descending=True)[label]
    kinds = {f"class {it}": pl.col(label) == it for it in by_size[:3]}
    if label == "target":
        kinds = {"high targets": pl.col(label) > pl.col(label).median()}
    for (kind, is_of_kind), (extent, is_hit) in product(
        kinds.items(), {"two thirds": pl.lit(~third), "a third": pl.lit(third)}.items()
    ):
        yield f"{kind} lost in {extent}", rows.filter(~(is_of_kind & is_hit))


def _ways(rows: pl.DataFrame, name: str) -> dict[str, dict[str, pl.Expr]]:
    """For each way to damage a column, the new values of the columns that it changes."""
    label, column, kind = data.target_of(rows), pl.col(name), rows.schema[name]
    outcome = pl.col(label).rank("dense") if label == "class" else pl.col(label)
    ways = {"nulled": pl.lit(None), "shuffled": column.shuffle(1)}
    if kind.is_numeric():
        ways |= {"times 100": column * 100, "times 1.6": column * 1.6, "halved": column / 2}
        ways |= {"shifted": column + column.std().ceil(), "negated": -column}
    elif kind == pl.String:
        labels = rows[name].drop_nulls().unique().sort().to_list()
        ways |= {"respelled": column + ".", "rotated": column.replace(labels, np.roll(labels, 1))}
    elif kind == pl.Boolean:
        ways |= {"negated": ~column}
    if name != label and kind in (pl.String, pl.Int32, pl.Float64):
        ways["filled from the target"] = outcome
        ways["nulled by the target"] = pl.when(outcome <= outcome.mean()).then(column)
    changes = {way: {name: value} for way, value in ways.items()}
    for other in [it for it in rows.columns if it != name and rows.schema[it] == kind][:1]:
        changes[f"swapped with {other}"] = {name: pl.col(other), other: column}
    return changes
