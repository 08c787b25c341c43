"""One real table, trained on without its first fold and measured on that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from . import data, trial
from .peers import Peer
from .server import Bench

Values = NDArray[np.float64]
# Of the true and the predicted values.
Loss = Callable[[Values, Values], Any]


def rmse(actual: Values, predicted: Values) -> Any:
    return np.sqrt(np.mean((actual - predicted) ** 2))


@dataclass
class Fit:
    seconds: float
    loss: float
    hypotheses: int = 0


class Split:
    """Its rows are the tables `training` and `test`. The loss of classes is the log loss."""

    def __init__(self, bench: Bench, source: str | pl.DataFrame) -> None:
        self._bench = bench
        rows = data.real(source) if isinstance(source, str) else source
        self.training, self.test = next(data.folds(rows))
        self.has_classes = data.target_of(self.test) == "class"
        bench.store("training", self.training)
        bench.store("test", self.test)

    def ours(self, *options: str, loss: Loss = rmse) -> Fit:
        task = [] if self.has_classes else ["task => 'regression'"]
        listed, target = ", ".join([*task, *options]), data.target_of(self.test)
        seconds, hypotheses = trial.train(self._bench, "training", listed, target)
        if self.has_classes:
            return Fit(seconds, trial.Trial.of(0, trial.guesses(self._bench)).log_loss, hypotheses)
        return Fit(seconds, float(loss(*self.our_values())), hypotheses)

    def our_values(self) -> Values:
        """The true values of the test rows, and those that the last model predicts."""
        query = "SELECT target::float8, vkf_predict_value('model', t.*) FROM test t"
        return np.array(self._bench.execute(query).fetchall()).T

    def theirs(self, peer: Peer, loss: Loss = rmse) -> Fit:
        if self.has_classes:
            return Fit(peer.seconds, trial.Trial.of(0, peer.guesses(self.test)).log_loss)
        predicted = peer.predict(peer.encoding.features(self.test))
        return Fit(peer.seconds, float(loss(peer.encoding.labels(self.test), predicted)))
