"""Scorecards beside optbinning's: its optimal bins and a logistic regression."""

import time

import optbinning
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression

from . import data, trial
from .server import Bench
from .table import Table, duration

OPTIONS = ["max_conditions => 1", "max_conditions => 1, max_rules => 30"]


def run(bench: Bench) -> None:
    with Table("Scorecards", "table", "card", "columns", "bins", "log loss", "training") as table:
        for name in ["credit_g", "adult"]:
            cards: dict[str, list[tuple[float, ...]]] = {}
            for training, test in data.folds(data.real(name)):
                for options in OPTIONS:
                    cards.setdefault(f"`{options}`", []).append(
                        _ours(bench, training, test, options)
                    )
                cards.setdefault("optbinning", []).append(_theirs(training, test))
            for card, folds in cards.items():
                columns, bins, loss, seconds = pl.DataFrame(folds, orient="row").mean().row(0)
                table.add(name, card, round(columns), round(bins), f"{loss:.3f}", duration(seconds))


def _ours(
    bench: Bench, training: pl.DataFrame, test: pl.DataFrame, options: str
) -> tuple[float, ...]:
    fit = trial.ours(bench, training, test, options)
    size = "SELECT count(DISTINCT column_name), count(column_name) FROM vkf_scorecard('model')"
    return (*bench.execute(size).fetchall()[0], fit.log_loss, fit.seconds)


def _theirs(training: pl.DataFrame, test: pl.DataFrame) -> tuple[float, ...]:
    """Bins without rows do not count."""
    first, second = training["class"].unique().sort()
    fitted, tested = (
        pd.DataFrame({it.name: it.to_numpy() for it in rows.drop("class")})
        for rows in (training, test)
    )
    nominal = training.drop("class").select(pl.col(pl.String)).columns
    binning = optbinning.BinningProcess(list(fitted.columns), categorical_variables=nominal)
    start = time.perf_counter()
    card = optbinning.Scorecard(binning, LogisticRegression())
    card.fit(
        fitted, (training["class"] == second).to_numpy().astype(int), metric_missing="empirical"
    )
    seconds = time.perf_counter() - start
    bins = card.table("detailed").query("Count > 0")
    guesses = test.select(
        "class",
        predicted=pl.lit(first),
        probability=(pl.Series(card.predict_proba(tested)[:, 0]) - (test["class"] == second)).abs(),
    )
    return bins["Variable"].nunique(), len(bins), trial.Trial.of(0, guesses).log_loss, seconds
