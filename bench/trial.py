"""Training and testing, scored in the same way for vkf_pg and for its peers."""

from __future__ import annotations

import time
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np
import polars as pl

from . import peers
from .server import Bench


@dataclass
class Trial:
    seconds: float
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    hypotheses: float = 0

    @staticmethod
    def of(seconds: float, guesses: pl.DataFrame, hypotheses: int = 0) -> Trial:
        hits = guesses.select("class", hit=pl.col("class").eq_missing(pl.col("predicted")))
        recalls = hits.group_by("class").mean()["hit"]
        losses = -np.log(guesses["probability"].to_numpy().clip(1e-15))
        return Trial(seconds, fmean(hits["hit"]), fmean(recalls), fmean(losses), hypotheses)

    @staticmethod
    def mean(trials: list[Trial]) -> Trial:
        return Trial(*map(fmean, zip(*map(astuple, trials), strict=True)))


def train(bench: Bench, source: str, options: str = "", target: str = "class") -> tuple[float, int]:
    """Make a new `model`. Returns its seconds, reading and storing included, and hypotheses."""
    bench.execute("DROP TABLE IF EXISTS model")
    arguments = ", ".join(filter(None, [f"'model', '{source}', '{target}'", options]))
    start = time.perf_counter()
    hypotheses = bench.value(f"SELECT hypotheses FROM vkf_train({arguments})")
    return time.perf_counter() - start, hypotheses


def ours(bench: Bench, training: pl.DataFrame, test: pl.DataFrame, options: str = "") -> Trial:
    bench.store("training", training)
    bench.store("test", test)
    seconds, hypotheses = train(bench, "training", options)
    return Trial.of(seconds, guesses(bench), hypotheses)


def guesses(bench: Bench) -> pl.DataFrame:
    """What `model` says of the table `test`, in the form of `Peer.guesses`."""
    rows = bench.execute(
        """SELECT class, vkf_predict('model', t.*),
                  coalesce((vkf_predict_proba('model', t.*) ->> class)::float8, 0)
           FROM test t"""
    ).fetchall()
    return pl.DataFrame(rows, schema=["class", "predicted", "probability"], orient="row")


def all_three(bench: Bench, training: pl.DataFrame, test: pl.DataFrame) -> list[Trial]:
    """vkf_pg, LightGBM and XGBoost, each with its defaults."""
    return [ours(bench, training, test)] + [
        Trial.of(peer.seconds, peer.guesses(test))
        for peer in peers.fit_both(training, bench.threads)
    ]
