"""The method `classic` with its defaults, beside release 0.1.0."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from . import data, trial
from .server import Bench
from .table import Table, duration, target

TARGETS = {"adult": 3, "tic_tac_toe": 3}
SETS = [*TARGETS, "mushroom", "kr_vs_kp", "vote", "credit_g", "phishing", "magic", "iris", "car"]


@dataclass
class Outcome:
    seconds: float
    draws: str = "refused"
    accuracy: str = ""


@contextmanager
def released(bench: Bench) -> Iterator[Bench]:
    """A database of the release in $VKF_RELEASED. A connection keeps the library that it loaded."""
    installation = bench.cluster.installation
    installation.add_build(Path(os.environ["VKF_RELEASED"]))
    try:
        with Bench(bench.cluster, "released", bench.quick, bench.threads, None) as old:
            old.execute("LOAD 'vkf_pg'")
            yield old
    finally:
        installation.add_build(Path(os.environ["VKF_BUILD"]))


def train(bench: Bench, name: str, options: str) -> Outcome:
    """On all folds but the first. A row that gets no class counts as wrong."""
    training, test = next(data.folds(data.real(name)))
    bench.store("training", training)
    bench.store("test", test)
    start = time.perf_counter()
    try:
        seconds, _ = trial.train(bench, "training", f"method => 'classic'{options}")
    except (psycopg.errors.ProgramLimitExceeded, psycopg.DataError):
        return Outcome(time.perf_counter() - start)
    draws = bench.value("SELECT draws FROM vkf_versions('model')")
    hits = bench.value("SELECT count(*) FROM test t WHERE class = vkf_predict('model', t.*)")
    return Outcome(seconds, f"{draws:,}", f"{hits / test.height:.1%}")


def run(bench: Bench) -> None:
    names = [name for name in SETS if name in bench.sets]
    cases = [(name, "") for name in (names if len(bench.sets) > len(SETS) else bench.sets)]
    cases += [(name, ", abduction => true") for name in names if name in ("adult", "magic")]
    bench.execute("LOAD 'vkf_pg'")
    columns = ["table", "time", "0.1.0", "ratio", "draws", "0.1.0", "accuracy", "0.1.0", "target"]
    with released(bench) as old, Table("`classic` beside 0.1.0", *columns) as table:
        for name, options in cases:
            ours, theirs = train(bench, name, options), train(old, name, options)
            ratio, goal = theirs.seconds / ours.seconds, None if options else TARGETS.get(name)
            table.add(
                name + (", with abduction" if options else ""),
                *(duration(ours.seconds), duration(theirs.seconds), f"{ratio:.1f}x"),
                *(ours.draws, theirs.draws, ours.accuracy, theirs.accuracy),
                target(f"at least {goal}x", ratio >= goal) if goal else "",
            )
