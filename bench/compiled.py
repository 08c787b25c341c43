"""Prediction with one score, beside compiled predictors and beside an export of the table."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import lleaves
import numpy as np
import polars as pl

from . import peers
from .server import Bench, timed
from .split import Split
from .table import Table
from .throughput import store_many

Predict = Callable[[Any], Any]
CATBOOST_TREES = 300
PEERS = ["LightGBM", "lleaves", "CatBoost", "export, then the fastest"]


def run(bench: Bench) -> None:
    names = bench.sets_in("classes") + bench.sets_in("quantities")
    with Table("The peer's time over ours", "table", "a row", *PEERS) as table:
        found = []
        for name in names:
            split = Split(bench, name)
            if len(peers.Encoding(split.training).classes) <= 2:
                ours, theirs = _measure(bench, name, split)
                found.append([it / ours for it in theirs])
                cells = (f"{it:.2f}x" for it in found[-1])
                table.add(name.split("/")[-1], f"{ours * 1e9:,.0f} ns", *cells)
        means = (f"{geometric_mean(column):.2f}x" for column in zip(*found, strict=True))
        table.add("**geometric mean**", "", *means)


def _measure(bench: Bench, name: str, split: Split) -> tuple[float, list[float]]:
    """Our seconds a row, and those of each of the peers."""
    split.ours()
    lightgbm = peers.fit_lightgbm(split.training, bench.threads)
    rows, query = store_many(bench, name, split)
    encoding = lightgbm.encoding
    matrix = encoding.features(rows)
    # Each gets the layout that it is fastest with.
    contenders: list[tuple[Predict, Callable[[Any], Any]]] = [
        (lightgbm.predict, np.ascontiguousarray),
        (_compile(lightgbm), partial(np.ascontiguousarray, dtype=np.float64)),
        (_fit_catboost(split.training, encoding, bench.threads), np.asfortranarray),
    ]
    calls = [partial(predict, lay_out(matrix)) for predict, lay_out in contenders]
    # Taking turns spreads the machine's drift over all.
    turns = [[bench.seconds(query, runs=2), *map(timed, calls)] for _ in range(3)]
    ours, *theirs = map(min, zip(*turns, strict=True))
    predict, lay_out = contenders[theirs.index(min(theirs))]

    def from_table() -> None:
        predict(lay_out(encoding.features(_export(bench, rows.schema))))

    theirs.append(timed(from_table, runs=2))
    return ours / rows.height, [it / rows.height for it in theirs]


def _compile(lightgbm: peers.Peer) -> Predict:
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.txt")
        lightgbm.model.save_model(file)
        model = lleaves.Model(model_file=str(file))
        model.compile()
    return partial(model.predict, n_jobs=1)


def _fit_catboost(rows: pl.DataFrame, encoding: peers.Encoding, threads: int) -> Predict:
    """Labels are given as their codes, which spares it the hashing of categories."""
    kind = catboost.CatBoostClassifier if encoding.classes else catboost.CatBoostRegressor
    model = kind(
        iterations=CATBOOST_TREES, thread_count=threads, verbose=False, allow_writing_files=False
    )
    model.fit(encoding.features(rows), encoding.labels(rows))
    return partial(model.predict, prediction_type="RawFormulaVal", thread_count=1)


def _export(bench: Bench, schema: pl.Schema) -> pl.DataFrame:
    """The table `many`, read as CSV by psql, which is quicker than any loop in Python."""
    copy = "COPY many TO STDOUT (FORMAT csv)"
    text = bench.cluster.run("psql", "--no-psqlrc", "--command", copy, bench.database).stdout
    flags = [name for name, kind in schema.items() if kind == pl.Boolean]
    written = pl.Schema({**schema, **dict.fromkeys(flags, pl.String())})
    rows = pl.read_csv(io.StringIO(text), has_header=False, schema=written)
    return rows.with_columns(pl.col(flags) == "t")
