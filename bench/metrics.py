"""`vkf_metrics` and `vkf_gains` beside scikit-learn, whose results they must match."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn import metrics

from . import data
from .server import Bench, timed
from .table import Ratios

Metrics = dict[str, float]
GROUP_ROWS = 100
PEER = "scikit-learn, on arrays"


def _of_classes(actual: Any, predicted: Any, weight: Any, average: str = "macro") -> Metrics:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, predicted, sample_weight=weight, average=average, zero_division=0
    )
    accuracy = metrics.accuracy_score(actual, predicted, sample_weight=weight)
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1}


def _of_probabilities(actual: Any, predicted: Any, weight: Any) -> Metrics:
    return _of_classes(actual, predicted > 0.5, weight, "binary") | {
        "auc": metrics.roc_auc_score(actual, predicted, sample_weight=weight),
        "average_precision": metrics.average_precision_score(
            actual, predicted, sample_weight=weight
        ),
        "log_loss": metrics.log_loss(actual, predicted, sample_weight=weight),
    }


def _of_values(actual: Any, predicted: Any, weight: Any) -> Metrics:
    return {
        "rmse": metrics.root_mean_squared_error(actual, predicted, sample_weight=weight),
        "mae": metrics.mean_absolute_error(actual, predicted, sample_weight=weight),
        "r2": metrics.r2_score(actual, predicted, sample_weight=weight),
    }


KINDS: dict[str, tuple[str, str, Callable[[Any, Any, Any], Metrics]]] = {
    "probabilities": ("event", "chance", _of_probabilities),
    "tied probabilities": ("event", "tied", _of_probabilities),
    "classes": ("grade", "guess", _of_classes),
    "values": ("amount", "estimate", _of_values),
}


def run(bench: Bench) -> None:
    rows = _predictions(bench.size(2_000_000))
    bench.store("predictions", rows)
    with Ratios(f"`vkf_metrics` on {len(rows):,} weighted rows") as table:
        for work, (actual, predicted, peer) in KINDS.items():
            with table.attempt(work):
                _whole(bench, table, work, rows.select(actual, predicted, "weight"), peer)
        with table.attempt("values"):
            ours, plain = (
                bench.seconds(f"SELECT {call}(amount, estimate) FROM predictions", runs=2)
                for call in ["vkf_metrics", "corr"]
            )
            table.cost("values, in one process", ours, "`corr`", plain)
        with table.attempt("groups"):
            groups = f"SELECT {{}} m FROM predictions GROUP BY id / {GROUP_ROWS}"
            ours, plain = (
                bench.seconds(f"SELECT count(m) FROM ({groups.format(call)}) g", runs=2)
                for call in ["vkf_metrics(event, chance, weight)", "corr(chance, weight)"]
            )
            table.cost(f"probabilities in groups of {GROUP_ROWS}", ours, "`corr`", plain)
    with Ratios("`vkf_gains` on adult") as table, table.attempt("gains"):
        _gains(bench, table)


def _predictions(count: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    chance, amount = random.uniform(0.001, 0.999, count), random.normal(1000, 50, count)
    grade, names = random.integers(0, 5, count), np.array(list("abcdef"))
    return pl.DataFrame(
        {
            "id": np.arange(count, dtype=np.int32),
            "event": random.random(count) < chance,
            "chance": chance,
            "tied": chance.round(3),
            "grade": names[grade],
            "guess": names[grade + (random.random(count) < 0.3)],
            "amount": amount,
            "estimate": amount + random.normal(0, 20, count),
            "weight": random.exponential(1, count),
        }
    )


def _whole(
    bench: Bench, table: Ratios, work: str, rows: pl.DataFrame, peer: Callable[..., Metrics]
) -> None:
    # Integer codes spare scikit-learn the comparing of strings.
    codes = rows.with_columns(pl.col(pl.String).cast(pl.Enum(list("abcdef"))).to_physical())
    measure = partial(peer, *(column.to_numpy() for column in codes))
    query = f"SELECT to_jsonb(vkf_metrics({', '.join(rows.columns)})) FROM predictions"
    bench.execute(f"SET max_parallel_workers_per_gather = {bench.threads - 1}")
    found, ours = bench.value(query), bench.seconds(query, runs=2)
    bench.execute("RESET max_parallel_workers_per_gather")
    for name, expected in measure().items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-9, err_msg=name)
    table.speedup(work, ours, PEER, timed(measure))


def _gains(bench: Bench, table: Ratios) -> None:
    adult = data.real("adult").drop("fold").head(bench.size(50_000))
    adult = adult.with_columns(weight=pl.int_range(pl.len(), dtype=pl.Int32) % 7 + 1)
    bench.store("adult", adult)
    bench.execute("SELECT vkf_train('model', 'adult', 'class', weights => 'weight')")
    scored = "class = '>50K', vkf_predict_proba('model', r.*, '>50K'), weight FROM adult r"
    actual, chance, weight = np.array(bench.execute(f"SELECT {scored}").fetchall()).T
    precision, recall, thresholds = metrics.precision_recall_curve(
        actual, chance, sample_weight=weight
    )
    gains = "vkf_gains('model', 'adult', steps => NULL)"
    found = bench.execute(f"SELECT threshold, precision, recall FROM {gains} ORDER BY 1").fetchall()
    np.testing.assert_allclose(found, np.array([thresholds, precision[:-1], recall[:-1]]).T)
    cells = "SELECT weight FROM vkf_confusion('model', 'adult', threshold => 0.3)"
    np.testing.assert_allclose(
        np.ravel(bench.execute(cells).fetchall()),
        metrics.confusion_matrix(actual, chance >= 0.3, sample_weight=weight).ravel(),
    )
    plain = bench.seconds("SELECT count(vkf_predict('model', r.*)) FROM adult r", runs=3)
    for work, call in {"100 steps": "vkf_gains('model', 'adult')", "every step": gains}.items():
        table.cost(
            work, bench.seconds(f"SELECT count(*) FROM {call}", runs=3), "`vkf_predict`", plain
        )
