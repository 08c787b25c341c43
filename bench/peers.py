"""LightGBM and XGBoost with their defaults, and with every advantage.

They get one matrix that is already in memory and encoded, with categories declared as such, and
are called through their native interfaces.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import polars as pl
import xgboost
from numpy.typing import NDArray

from .data import target_of

Matrix = NDArray[np.float32]
# The default of both libraries' scikit-learn estimators.
ROUNDS = 100
MOST_ROUNDS = 3000
TUNED = {
    "learning_rate": 0.05,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 2,
    "min_sum_hessian_in_leaf": 0.05,
    "verbose": -1,
}


class Encoding:
    """Turns text into codes, as learned from the training rows."""

    def __init__(self, rows: pl.DataFrame) -> None:
        texts = rows.select(pl.col(pl.String))
        self._values = {column.name: column.drop_nulls().unique().sort() for column in texts}
        self._target = target_of(rows)
        self.classes: list[str] = list(self._values.pop("class", []))
        """Empty for a quantity."""
        self.nominal = [name in self._values for name in rows.drop(self._target).columns]

    def features(self, rows: pl.DataFrame) -> Matrix:
        codes = (
            pl.col(name).cast(pl.Enum(values), strict=False).to_physical()
            for name, values in self._values.items()
        )
        seconds = pl.selectors.temporal().dt.epoch("s")
        numbers = rows.drop(self._target).with_columns(*codes, seconds)
        return numbers.cast(pl.Float32).to_numpy(order="c")

    def labels(self, rows: pl.DataFrame) -> NDArray[Any]:
        if not self.classes:
            return rows[self._target].cast(pl.Float64).to_numpy()
        return rows["class"].cast(pl.Enum(self.classes)).to_physical().cast(pl.Int32).to_numpy()

    def objective(self, quantity: str, two_classes: str, more: str) -> dict[str, Any]:
        if len(self.classes) > 2:
            return {"objective": more, "num_class": len(self.classes)}
        return {"objective": two_classes if self.classes else quantity}


@dataclass
class Peer:
    name: str
    seconds: float
    encoding: Encoding
    predict: Callable[..., Any]
    """On one thread: values, or probabilities of the second class of two, or of each class."""
    model: Any = None

    def guesses(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Per row: its `class`, the `predicted` one, and the `probability` given to its class."""
        shares = self.predict(self.encoding.features(rows))
        if shares.ndim == 1:
            shares = np.column_stack([1 - shares, shares])
        classes = np.array(self.encoding.classes)
        is_actual = rows["class"].to_numpy()[:, None] == classes
        return rows.select(
            "class",
            predicted=pl.Series(classes[shares.argmax(axis=1)]),
            probability=pl.Series((shares * is_actual).sum(axis=1)),
        )


def fit_lightgbm(rows: pl.DataFrame, threads: int, balanced: bool = False, **options: Any) -> Peer:
    encoding = Encoding(rows)
    features, labels = encoding.features(rows), encoding.labels(rows)
    classes = len(encoding.classes)
    weights = len(labels) / (classes * np.bincount(labels))[labels] if balanced else None
    goal = encoding.objective("regression", "binary", "multiclass") | options
    nominal = np.flatnonzero(encoding.nominal).tolist()

    start = time.perf_counter()
    table = lightgbm.Dataset(features, labels, weight=weights, categorical_feature=nominal)
    model = lightgbm.train(goal | {"num_threads": threads, "verbose": -1}, table, ROUNDS)
    seconds = time.perf_counter() - start
    return Peer("LightGBM", seconds, encoding, partial(model.predict, num_threads=1), model)


def fit_xgboost(rows: pl.DataFrame, threads: int) -> Peer:
    encoding = Encoding(rows)
    features, labels = encoding.features(rows), encoding.labels(rows)
    goal = encoding.objective("reg:squarederror", "binary:logistic", "multi:softprob")
    types = ["c" if nominal else "q" for nominal in encoding.nominal]

    start = time.perf_counter()
    table = xgboost.QuantileDMatrix(
        features, labels, feature_types=types, enable_categorical=True, nthread=threads
    )
    model = xgboost.train(goal | {"nthread": threads}, table, ROUNDS)
    seconds = time.perf_counter() - start
    model.set_param({"nthread": 1})
    return Peer("XGBoost", seconds, encoding, model.inplace_predict)


def fit_tuned_lightgbm(rows: pl.DataFrame, threads: int) -> Peer:
    """With small steps and bagging. A tenth of the rows tells how many rounds all of them get."""
    encoding = Encoding(rows)
    features, labels = encoding.features(rows), encoding.labels(rows)
    options = encoding.objective("regression", "binary", "multiclass") | TUNED
    options |= {"num_leaves": int(np.clip(len(labels) ** 0.5 / 4, 8, 127)), "num_threads": threads}
    nominal = np.flatnonzero(encoding.nominal).tolist()
    held_out = np.random.default_rng(0).permutation(len(labels)) % 10 == 0

    def table(chosen: Any, **more: Any) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            features[chosen], labels[chosen], categorical_feature=nominal, **more
        )

    start = time.perf_counter()
    fitted = table(~held_out)
    trial = lightgbm.train(
        options | {"early_stopping_round": 30},
        fitted,
        MOST_ROUNDS,
        valid_sets=[table(held_out, reference=fitted)],
    )
    model = lightgbm.train(options, table(slice(None)), int(1.1 * trial.best_iteration) + 1)
    seconds = time.perf_counter() - start
    return Peer("LightGBM", seconds, encoding, partial(model.predict, num_threads=1))


def fit_both(rows: pl.DataFrame, threads: int) -> list[Peer]:
    return [fit_lightgbm(rows, threads), fit_xgboost(rows, threads)]
