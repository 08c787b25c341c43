"""A quantile and Poisson's loss on the real quantities, beside LightGBM with the same objective."""

from typing import Any

import numpy as np

from . import peers
from .server import Bench
from .split import Split, Values
from .table import Table

QUANTILE = 0.9
LARGE_ROWS = 10_000
COUNTS = "quantities/doctor_visits"


def run(bench: Bench) -> None:
    columns = ["table", "objective", "loss / LightGBM's", "rows covered"]
    with Table("Other losses", *columns) as table:
        for name in bench.sets_in("quantities"):
            with table.attempt(name):
                _measure(bench, table, name)


def _measure(bench: Bench, table: Table, name: str) -> None:
    split, title = Split(bench, name), name.split("/")[1]
    if split.training.height + split.test.height >= bench.size(LARGE_ROWS):
        ours = split.ours(f"quantile => {QUANTILE}", loss=_pinball)
        covered = np.mean(np.less_equal(*split.our_values()))
        peer = peers.fit_lightgbm(
            split.training, bench.threads, objective="quantile", alpha=QUANTILE
        )
        ratio = ours.loss / split.theirs(peer, _pinball).loss
        table.add(title, f"quantile {QUANTILE}", f"{ratio:.3f}", f"{covered:.1%}")
    if name == COUNTS:
        ours = split.ours("loss => 'poisson'", loss=_deviance)
        peer = peers.fit_lightgbm(split.training, bench.threads, objective="poisson")
        table.add(title, "Poisson", f"{ours.loss / split.theirs(peer, _deviance).loss:.3f}")


def _pinball(actual: Values, predicted: Values) -> Any:
    return np.mean((actual - predicted) * (QUANTILE - (actual < predicted)))


def _deviance(actual: Values, predicted: Values) -> Any:
    surprise = actual * np.log(actual.clip(1e-300) / predicted)
    return 2 * np.mean(surprise - actual + predicted)
