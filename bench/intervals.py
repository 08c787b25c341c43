"""Intervals from one model, beside two quantile models of LightGBM."""

from statistics import geometric_mean

import numpy as np
import polars as pl

from . import data, peers
from .server import Bench
from .split import Split, Values
from .table import Ratios, Table, target

LEVEL = 0.9
SLOPES = {"quantities/computers": "trend", "quantities/hotel_rates": "lead_time"}
# Smaller tables are measured on all their folds.
ENOUGH_ROWS = 20_000
COLUMNS = ["covered", "in the worst third", "interval score / LightGBM's", "LightGBM covers"]


def run(bench: Bench) -> None:
    with Table("90% intervals on random folds", "table", *COLUMNS) as table:
        ratios = []
        for name in bench.sets_in("quantities"):
            rows = data.real(name)
            folds = range(data.FOLDS if rows.height < ENOUGH_ROWS else 1)
            found = np.hstack([_intervals(bench, rows, fold) for fold in folds])
            actual, predicted, low, high, their_low, their_high = found
            is_covered = (low <= actual) & (actual <= high)
            thirds = np.array_split(is_covered[np.argsort(predicted, kind="stable")], 3)
            ratios.append(_score(actual, low, high) / _score(actual, their_low, their_high))
            theirs = np.mean((their_low <= actual) & (actual <= their_high))
            shares = [f"{it:.1%}" for it in (is_covered.mean(), min(it.mean() for it in thirds))]
            table.add(name.split("/")[1], *shares, f"{ratios[-1]:.3f}", f"{theirs:.1%}")
        ratio = geometric_mean(ratios)
        table.add("**geometric mean**", "", "", target(f"{ratio:.3f}, at most 1.05", ratio <= 1.05))
    with Ratios("What a prediction pays") as costs:
        for name in (it for it in SLOPES if it in bench.sets_in("quantities")):
            _costs(bench, costs, name)


def _costs(bench: Bench, table: Ratios, name: str) -> None:
    rows, title = data.real(name).drop("fold"), name.split("/")[1]
    bench.store("source", rows)
    bench.store("many", data.repeated(rows, count := bench.size(200_000)))
    for model, columns in [("flat", ""), ("sloped", SLOPES[name])]:
        bench.execute(f"""
            DROP TABLE IF EXISTS {model};
            SELECT vkf_train('{model}', 'source', 'target', task => 'regression',
                linear => '{{{columns}}}')""")
    calls = ["value('flat', r.*)", "value('sloped', r.*)", "interval('flat', r.*)"]
    plain, *others = (
        bench.seconds(f"SELECT count(vkf_predict_{it}) FROM many r", runs=5) / count for it in calls
    )
    for work, seconds in zip(["a slope", "an interval"], others, strict=True):
        table.cost(f"{work}, on {title}", seconds, "`vkf_predict_value`", plain)


def _intervals(bench: Bench, rows: pl.DataFrame, fold: int) -> Values:
    split = Split(bench, rows.with_columns((pl.col("fold") != fold).cast(pl.Int32)))
    split.ours()
    ours = bench.execute(f"""
        SELECT target::float8, prediction, low, high
        FROM test t, vkf_predict_interval('model', t.*, {LEVEL})""").fetchall()
    both = (
        peers.fit_lightgbm(split.training, bench.threads, objective="quantile", alpha=share)
        for share in [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    )
    return np.vstack(
        [np.array(ours).T, *(it.predict(it.encoding.features(split.test)) for it in both)]
    )


def _score(actual: Values, low: Values, high: Values) -> float:
    """Winkler's: the width, and a price for each miss."""
    missed = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
    return float(np.mean(high - low + 2 / (1 - LEVEL) * missed))
