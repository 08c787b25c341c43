"""The method `classic` with its defaults, beside release 0.1.0."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import psycopg

from throwaway import datasets

from . import data, trial
from .server import Bench
from .table import Table, duration, target

TARGETS = {"adult": 3, "tic_tac_toe": 3}
SETS = [*TARGETS, "mushroom", "kr_vs_kp", "vote", "credit_g", "phishing", "magic", "iris"]
# A small table is trained with more seeds, until it has taken this long.
SECONDS, MOST_SEEDS = 1, 10


@dataclass
class Outcome:
    seconds: float
    draws: float
    accuracy: float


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


def train(bench: Bench, options: str) -> Outcome | None:
    """The means over seeds, unless it is refused. A row that gets no class counts as wrong."""
    runs: list[tuple[float, float, float]] = []
    hits = "SELECT avg(((class = vkf_predict('model', t.*)) IS TRUE)::int)::float8 FROM test t"
    while len(runs) < MOST_SEEDS and sum(run[0] for run in runs) < SECONDS:
        try:
            arguments = f"method => 'classic', seed => {len(runs)}{options}"
            seconds, _ = trial.train(bench, "training", arguments)
        except (psycopg.errors.ProgramLimitExceeded, psycopg.DataError):
            return None
        draws = bench.value("SELECT draws FROM vkf_versions('model')")
        runs.append((seconds, draws, bench.value(hits)))
    return Outcome(*map(fmean, zip(*runs, strict=True)))


def compare(table: Table, new: Bench, old: Bench, name: str, abduction: bool) -> None:
    """0.1.0 measures nothing. With `validation`, neither side trains a second time for a score."""
    training, test = next(data.folds(data.real(name)))
    for bench in new, old:
        bench.store("training", training)
        bench.store("test", test)
    options = f", abduction => {abduction}"
    ours, theirs = train(new, options), train(old, options)
    once = train(new, f"{options}, validation => 'test'")
    work = name + (", with abduction" if abduction else "")
    if not (ours and theirs and once):
        table.add(work, *(duration(it.seconds) if it else "refused" for it in (ours, theirs)))
        return
    ratio, goal = theirs.seconds / ours.seconds, None if abduction else TARGETS.get(name)
    table.add(
        *(work, duration(ours.seconds), duration(theirs.seconds), f"{ratio:.1f}x"),
        f"{theirs.seconds / once.seconds:.1f}x",
        f"{ours.draws:,.0f}; {theirs.draws:,.0f}",
        f"{ours.accuracy:.1%}; {theirs.accuracy:.1%}",
        target(f"at least {goal}x", ratio >= goal) if goal else "",
    )


def run(bench: Bench) -> None:
    is_chosen = len(bench.sets) < len(datasets.names())
    names = bench.sets if is_chosen else [name for name in SETS if name in bench.sets]
    bench.execute("LOAD 'vkf_pg'")
    columns = ["time", "0.1.0", "as fast", "with `validation`", "draws", "accuracy", "target"]
    with released(bench) as old, Table("`classic` beside 0.1.0", "table", *columns) as table:
        for name in names:
            compare(table, bench, old, name, abduction=False)
        if "adult" in names:
            compare(table, bench, old, "adult", abduction=True)
