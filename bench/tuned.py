"""Both efforts on the real tables, beside a tuned LightGBM and CatBoost."""

import time
from statistics import geometric_mean
from typing import Any

import catboost
import numpy as np
import polars as pl

from . import peers
from .server import Bench
from .split import Split
from .table import Table

# CatBoost takes minutes for more, or for more than two classes.
MOST_CATBOOST_ROWS = 210_000
COLUMNS = ["default / tuned", "high / tuned", "high / CatBoost"]


def run(bench: Bench) -> None:
    for folder in ["classes", "quantities"]:
        with Table(f"Real {folder}: loss, and speed", "table", *COLUMNS) as table:
            rows = []
            for name in bench.sets_in(folder):
                with table.attempt(name):
                    rows.append(_ratios(bench, Split(bench, name)))
                    table.add(
                        name.split("/")[1], *(_formatted([it] if it else []) for it in rows[-1])
                    )
            columns = ([it for it in column if it] for column in zip(*rows, strict=True))
            table.add("**geometric mean**", *map(_formatted, columns))


def _ratios(bench: Bench, split: Split) -> list[tuple[float, float] | None]:
    """For each column: our loss over the peer's, and its time over ours."""
    normal, high = split.ours(), split.ours("effort => 'high'")
    tuned = peers.fit_tuned_lightgbm(split.training, bench.threads)
    is_small = split.training.height <= MOST_CATBOOST_ROWS and len(tuned.encoding.classes) <= 2
    cat = split.theirs(_fit_catboost(split.training, bench.threads)) if is_small else None
    pairs = [(normal, split.theirs(tuned)), (high, split.theirs(tuned)), (high, cat)]
    return [(own.loss / it.loss, it.seconds / own.seconds) if it else None for own, it in pairs]


def _formatted(ratios: list[tuple[float, float]]) -> str:
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    return f"{means[0]:.3f}, {means[1]:.1f}x" if means else ""


def _fit_catboost(rows: pl.DataFrame, threads: int) -> peers.Peer:
    encoding = peers.Encoding(rows)
    nominal = np.flatnonzero(encoding.nominal).tolist()

    def pool(matrix: peers.Matrix, labels: Any = None) -> Any:
        cells = matrix.astype(object)
        cells[:, nominal] = np.nan_to_num(matrix[:, nominal], nan=-1).astype(int)
        return catboost.Pool(cells, labels, cat_features=nominal)

    table = pool(encoding.features(rows), encoding.labels(rows))
    kind = catboost.CatBoostClassifier if encoding.classes else catboost.CatBoostRegressor
    start = time.perf_counter()
    model = kind(thread_count=threads, verbose=False, allow_writing_files=False).fit(table)
    seconds = time.perf_counter() - start
    predict = model.predict_proba if encoding.classes else model.predict
    return peers.Peer("CatBoost", seconds, encoding, lambda matrix: predict(pool(matrix)))
