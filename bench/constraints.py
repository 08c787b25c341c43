"""Monotone models beside LightGBM's, and additive ones beside InterpretML's."""

import json
import time
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from interpret import glassbox

from . import peers
from .server import Bench
from .split import Fit, Split
from .table import Table

CLASSIC = ["adult", "bank_marketing", "credit_g", "magic", "telco_churn", "wine_quality_white"]
# The tables on which the additive peer takes less than a minute.
ADDITIVE = ["adult", "credit_g", "caravan", "fertility", "union_member", "college_fees"]
ADDITIVE += ["computers", "concrete", "deliveries", "diamond_price", "incomes"]
MOST_DIRECTIONS = 5


def run(bench: Bench) -> None:
    names = [name for name in bench.sets if name in CLASSIC]
    names += bench.sets_in("classes") + bench.sets_in("quantities")
    additive = [name for name in names if name.split("/")[-1] in ADDITIVE]
    for title, compare, chosen in [
        ("Monotone, beside LightGBM", _monotone, names),
        ("Additive, beside an Explainable Boosting Machine", _additive, additive),
    ]:
        with Table(title, "table", "rules", "loss / its loss", "speed") as table:
            ratios = []
            for name in chosen:
                with table.attempt(name):
                    if fits := compare(bench, Split(bench, name)):
                        own, peer = fits
                        ratios.append((own.loss / peer.loss, peer.seconds / own.seconds))
                        table.add(name.split("/")[-1], own.hypotheses, *_formatted(ratios[-1:]))
            table.add("**geometric mean**", "", *_formatted(ratios))


def _formatted(ratios: list[tuple[float, float]]) -> list[str]:
    loss, speed = (geometric_mean(column) for column in zip(*ratios, strict=True))
    return [f"{loss:.3f}", f"{speed:.1f}x"]


def _monotone(bench: Bench, split: Split) -> tuple[Fit, Fit] | None:
    """The numbers that correlate most with the target are bound to go with it."""
    rows, encoding = split.training, peers.Encoding(split.training)
    if len(encoding.classes) > 2:
        return None
    features, target = rows[:, :-1], pl.Series(encoding.labels(rows))
    correlations = {
        column.name: pl.select(pl.corr(column, target, method="spearman")).fill_nan(0).item()
        for column in features.select(pl.selectors.numeric())
    }
    strongest = sorted(correlations, key=lambda name: -abs(correlations[name]))[:MOST_DIRECTIONS]
    directions = {name: int(np.sign(correlations[name])) for name in strongest}
    positive = [f"positive => '{it}'" for it in encoding.classes[1:]]
    own = split.ours(f"monotone => '{json.dumps(directions)}'", *positive)
    listed = [directions.get(name, 0) for name in features.columns]
    return own, split.theirs(peers.fit_lightgbm(rows, bench.threads, monotone_constraints=listed))


def _additive(bench: Bench, split: Split) -> tuple[Fit, Fit]:
    encoding = peers.Encoding(split.training)
    features, labels = encoding.features(split.training), encoding.labels(split.training)
    kinds = glassbox.ExplainableBoostingClassifier, glassbox.ExplainableBoostingRegressor
    model: Any = kinds[not encoding.classes](
        feature_types=["nominal" if it else "continuous" for it in encoding.nominal],
        interactions=0,
        outer_bags=2,
        n_jobs=bench.threads,
    )
    start = time.perf_counter()
    model.fit(features, labels)
    predict = model.predict_proba if encoding.classes else model.predict
    peer = peers.Peer("EBM", time.perf_counter() - start, encoding, predict)
    return split.ours("max_conditions => 1"), split.theirs(peer)
