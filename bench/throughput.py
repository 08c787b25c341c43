"""Prediction with each default model, beside the peers and the server's `num_nulls`."""

from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

import polars as pl

from . import data, peers
from .server import Bench, timed
from .split import Split
from .table import Table

CELLS = 1_500_000
COLUMNS = ["table", "columns", "rules", "a row", "speed", "time over `num_nulls`"]


@dataclass
class Measured:
    """Times are seconds a row."""

    name: str
    scores: int
    columns: int
    rules: int
    ours: float
    server: float
    peer: float


def run(bench: Bench) -> None:
    names = bench.sets + bench.sets_in("classes") + bench.sets_in("quantities")
    measured = [_measure(bench, name) for name in names]
    _show("Two classes or a quantity", [it for it in measured if it.scores == 1])
    _show("Many classes", [it for it in measured if it.scores > 1])


def store_many(bench: Bench, name: str, split: Split) -> tuple[pl.DataFrame, str]:
    """Repeats a table's rows in `many`. Returns them, and the query that predicts them all."""
    whole = data.real(name).drop("fold")
    rows = data.repeated(whole, bench.size(CELLS) // whole.width)
    bench.store("many", rows)
    function = "vkf_predict" if split.has_classes else "vkf_predict_value"
    return rows, f"SELECT count({function}('model', r.*)) FROM many r"


def _measure(bench: Bench, name: str) -> Measured:
    split = Split(bench, name)
    rules, both = split.ours().hypotheses, peers.fit_both(split.training, bench.threads)
    classes = len(both[0].encoding.classes)
    scores = classes if classes > 2 else 1
    rows, query = store_many(bench, name, split)
    features = rows.drop(data.target_of(rows)).columns
    # A function that gets the columns and does next to nothing with them.
    columns = ", ".join(f'"{column}"' for column in features)
    queries = [query, f"SELECT count(num_nulls({columns})) FROM many"]
    # Taking turns spreads the machine's drift over both.
    turns = [[bench.seconds(it) / rows.height for it in queries] for _ in range(5)]
    ours, server = map(min, zip(*turns, strict=True))
    fewer = rows.head(rows.height // min(scores, 8))
    peer = min(timed(partial(it.predict, it.encoding.features(fewer)), runs=2) for it in both)
    sizes = (scores, len(features), rules)
    return Measured(name.split("/")[-1], *sizes, ours, server, peer / fewer.height)


def _show(title: str, measured: list[Measured]) -> None:
    ratios = [(it.peer / it.ours, it.ours / it.server) for it in measured]
    with Table(title, *COLUMNS) as table:
        for it, pair in zip(measured, ratios, strict=True):
            sizes = [it.columns, f"{it.rules:,}", f"{it.ours * 1e9:,.0f} ns"]
            table.add(it.name, *sizes, *(f"{ratio:.2f}x" for ratio in pair))
        means = (f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
        table.add("**geometric mean**", "", "", "", *means)
