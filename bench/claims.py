"""Poisson's and Tweedie's loss with an exposure, beside LightGBM and a generalised linear model."""

import lightgbm
import numpy as np
import polars as pl
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from . import data, peers
from .server import Bench
from .split import Split, Values
from .table import Table

POLICIES = 300_000
COLUMNS = ["loss", "deviance / LightGBM's", "/ the GLM's", "total / training's", "/ test's"]


def run(bench: Bench) -> None:
    claims = _policies(bench.size(POLICIES))
    visits = data.real("quantities/doctor_visits").with_columns(years=1.0)
    cases = [
        ("doctor_visits", visits, 1.0),
        ("doctor_visits", visits, 1.5),
        ("generated claims", claims.drop("amount").rename({"count": "target"}), 1.0),
        ("generated amounts", claims.drop("count").rename({"amount": "target"}), 1.5),
    ]
    with Table("Counts and amounts with an exposure", "table", *COLUMNS) as table:
        for name, rows, power in cases:
            split, loss = Split(bench, rows), "poisson" if power == 1 else "tweedie"
            split.ours(f"loss => '{loss}'", "exposure => 'years'")
            actual, predicted = split.our_values()
            ours = mean_tweedie_deviance(actual, predicted, power=power)
            ratios = [
                ours / mean_tweedie_deviance(actual, theirs, power=power)
                for theirs in _theirs(split, power, bench.threads)
            ]
            total = "SELECT sum(vkf_predict_value('model', t.*)) / sum(target) FROM training t"
            totals = [bench.value(total), predicted.sum() / actual.sum()]
            table.add(name, loss, *(f"{it:.3f}" for it in ratios + totals))


def _theirs(split: Split, power: float, threads: int) -> list[Values]:
    """Both learn the rate, with the exposure as its weight."""
    training, test = (it.drop("years") for it in (split.training, split.test))
    encoding, years = peers.Encoding(training), split.training["years"].to_numpy()
    known, new, rates = (
        encoding.features(training),
        encoding.features(test),
        encoding.labels(training) / years,
    )
    goal = {"objective": "poisson"} if power == 1 else {"objective": "tweedie"}
    nominal = np.flatnonzero(encoding.nominal).tolist()
    rows = lightgbm.Dataset(known, rates, weight=years, categorical_feature=nominal)
    trees = lightgbm.train(goal | {"num_threads": threads, "verbose": -1}, rows, peers.ROUNDS)

    def design(matrix: peers.Matrix) -> Values:
        numbers = np.nan_to_num((matrix - np.nanmean(known, 0)) / np.nanstd(known, 0))
        marks = [matrix[:, at] == label for at in nominal for label in np.unique(known[:, at])]
        return np.column_stack([np.delete(numbers, nominal, 1), *marks])

    linear = TweedieRegressor(power=power, alpha=1e-4, link="log", solver="newton-cholesky")
    linear.fit(design(known).astype(float), rates, sample_weight=years)
    return [
        split.test["years"].to_numpy() * it
        for it in (trees.predict(new), linear.predict(design(new)))
    ]


def _policies(rows: int) -> pl.DataFrame:
    """Young drivers of strong cars claim most often, and dearer cars have larger claims."""
    draw = np.random.default_rng(0)
    age, power = draw.integers(18, 85, rows), draw.integers(40, 250, rows)
    region, value = draw.integers(12, size=rows), draw.lognormal(9.5, 0.6, rows).round()
    years = np.minimum(draw.uniform(0.02, 1.6, rows), 1).round(3)
    risk = np.exp(-(age - 18) / 10) + power / 400 + 0.5 * (age < 28) * (power > 150)
    counts = draw.poisson(years * np.exp(-2.8 + risk + draw.normal(0, 0.25, 12)[region]))
    return pl.DataFrame(
        {"age": age, "power": power, "region": [f"r{it}" for it in region], "value": value}
        | {"years": years, "count": counts, "fold": draw.integers(data.FOLDS, size=rows)}
        | {"amount": draw.gamma(2 * counts, 8 * np.sqrt(value)).round(2)}
    )
