"""The best segment of each real table, beside that of pysubgroup's beam search."""

import time
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd
import polars as pl
import pysubgroup

from . import data
from .server import Bench, timed
from .table import Table, duration

COLUMNS = ["quality / its quality", "the best one", "speed", "five", "speed"]


def run(bench: Bench) -> None:
    with Table("Segments, beside pysubgroup", "table", *COLUMNS) as table:
        ratios = []
        for name in bench.sets_in("classes") + bench.sets_in("quantities"):
            with table.attempt(name):
                rows = data.real(name).drop("fold")
                # The second commonest class, which of two is the rarer.
                counts = rows.to_series(-1).value_counts(sort=True)
                wanted = counts.item(1, 0) if "class" in rows.columns else None
                quality, one, five = _ours(bench, rows, wanted)
                its_quality, seconds = _theirs(rows, wanted)
                ratios.append((quality / its_quality, seconds / one, seconds / five))
                cells = _formatted(*ratios[-1])
                table.add(
                    name.split("/")[1], cells[0], duration(one), cells[1], duration(five), cells[2]
                )
        cells = _formatted(*map(geometric_mean, zip(*ratios, strict=True)))
        table.add("**geometric mean**", cells[0], "", cells[1], "", cells[2])


def _formatted(quality: float, one: float, five: float) -> list[str]:
    return [f"{quality:.3f}", f"{one:.0f}x", f"{five:.0f}x"]


def _ours(bench: Bench, rows: pl.DataFrame, wanted: str | None) -> tuple[float, float, float]:
    """The best quality, and the seconds for one segment and for five."""
    bench.store("source", rows)
    values = rows["target"] if wanted is None else rows["class"] == wanted
    query = "SELECT sqrt(rows) * abs(rate - %s) FROM vkf_segments('source', %s, %s, top => %s)"
    arguments = [values.mean(), data.target_of(rows), wanted]
    one, five = (timed(partial(bench.execute, query, *arguments, top), 2) for top in [1, 5])
    return bench.value(query, *arguments, 1), one, five


def _theirs(rows: pl.DataFrame, wanted: str | None) -> tuple[float, float]:
    """With its defaults, three conditions and the same measure of quality. It seeks high values."""
    rows = rows.with_columns(pl.selectors.temporal().dt.epoch("s"))
    frame = pd.DataFrame({it.name: it.to_numpy() for it in rows})
    if wanted is None:
        target, quality = pysubgroup.NumericTarget("target"), pysubgroup.StandardQFNumeric(0.5)
    else:
        target, quality = pysubgroup.BinaryTarget("class", wanted), pysubgroup.StandardQF(0.5)
    start = time.perf_counter()
    selectors = pysubgroup.create_selectors(frame, ignore=[data.target_of(rows)])
    task = pysubgroup.SubgroupDiscoveryTask(frame, target, selectors, quality, 5, depth=3)
    with np.errstate(invalid="ignore"):
        best = pysubgroup.BeamSearch().execute(task).to_descriptions()[0][1]
    seconds = time.perf_counter() - start
    values = (rows["target"] if wanted is None else rows["class"] == wanted).to_numpy()
    covered = values[np.asarray(best.covers(frame))]
    return float(np.sqrt(len(covered)) * (covered.mean() - values.mean())), seconds
