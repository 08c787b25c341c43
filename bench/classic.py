"""The method `classic` over five folds, with its defaults and with a vote, beside release 0.2.0."""

from dataclasses import dataclass
from statistics import fmean, geometric_mean

import polars as pl
import psycopg

from . import data, trial
from .server import Bench, released
from .table import Table, duration

SMALL_ROWS = 7100
SHARES = """
    SELECT avg(((class = guess) IS TRUE)::int)::float8, avg((guess IS NOT NULL)::int)::float8
    FROM (SELECT class, vkf_predict('model', t.*) AS guess FROM test t) guesses"""
Split = tuple[pl.DataFrame, pl.DataFrame]


@dataclass
class Outcome:
    seconds: float
    right: float
    decided: float


def measure(bench: Bench, splits: list[Split], options: str = "") -> Outcome:
    """A row that gets no class counts as wrong, and so do all those of a refused training."""
    runs = []
    for training, test in splits:
        bench.store("training", training)
        bench.store("test", test)
        try:
            seconds, _ = trial.train(bench, "training", f"method => 'classic'{options}")
        except (psycopg.errors.ProgramLimitExceeded, psycopg.DataError):
            continue
        runs.append((seconds, *bench.execute(SHARES).fetchall()[0]))
    seconds, right, decided = zip(*runs or [(float("nan"), 0, 0)], strict=True)
    return Outcome(fmean(seconds), sum(right) / len(splits), sum(decided) / len(splits))


def add(table: Table, name: str, ours: Outcome, vote: Outcome, old: Outcome | None) -> None:
    shares = [ours.right, ours.decided, ours.right / ours.decided, vote.right]
    before = [f"{old.right:.1%}", duration(old.seconds)] if old else ["", ""]
    times = [duration(ours.seconds), duration(vote.seconds)]
    table.add(name, *(f"{share:.1%}" for share in shares), *times, *before)


def mean(outcomes: tuple[Outcome, ...]) -> Outcome:
    seconds = geometric_mean(it.seconds for it in outcomes if it.seconds > 0)
    return Outcome(
        seconds, fmean(it.right for it in outcomes), fmean(it.decided for it in outcomes)
    )


def run(bench: Bench) -> None:
    bench.execute("LOAD 'vkf_pg'")
    columns = ["right", "decided", "right of those", "with `vote`", "time", "with `vote`"]
    sets = {name: data.real(name) for name in bench.sets}
    with released(bench) as old, Table("`classic`", "table", *columns, "0.2.0", "time") as table:

        def compare(name: str, splits: list[Split], is_small: bool) -> tuple[Outcome, ...]:
            ours, vote = measure(bench, splits), measure(bench, splits, ", undecided => 'vote'")
            before = measure(old, splits) if is_small else None
            add(table, name, ours, vote, before)
            return ours, vote, before or ours

        small = [
            compare(name, list(data.folds(rows)), True)
            for name, rows in sets.items()
            if len(rows) <= SMALL_ROWS
        ]
        if small:
            ours, vote, before = map(mean, zip(*small, strict=True))
            add(table, f"mean of those {len(small)}", ours, vote, before)
        if "spect" in sets:
            rows = sets["spect"].drop("fold")
            compare("spect, on its first 80 rows", [(rows[:80], rows[80:])], True)
        for name, rows in sets.items():
            if len(rows) > SMALL_ROWS:
                compare(name, list(data.folds(rows)), False)
