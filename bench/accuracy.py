"""Accuracy, log loss and training time on the folds of the real data sets."""

from statistics import geometric_mean

from . import data
from .server import Bench
from .table import Table, duration, target
from .trial import Trial, all_three

TOO_SMALL_TO_TELL = {"iris", "zoo"}
CLEAN_CONCEPTS = {"mushroom": 1.0, "tic_tac_toe": 0.99}
NAMES = ["vkf_pg", "LightGBM", "XGBoost"]
# By table: the faster peer's training time over ours. The section `real` adds its own.
SPEEDUPS: dict[str, float] = {}

# For each data set, the mean trial of each of NAMES.
Results = dict[str, list[Trial]]


def run(bench: Bench) -> None:
    results: Results = {}
    losses = (f"log loss: {name}" for name in NAMES)
    with Table("Accuracy, mean of 5 folds", "set", *NAMES, *losses, "hypotheses") as table:
        for name in bench.sets:
            with table.attempt(name):
                folds = [all_three(bench, *fold) for fold in data.folds(data.real(name))]
                results[name] = _means(folds)
                table.add(name, *_quality(results[name]))
        table.add("**mean**", *_quality(_means(list(results.values()))))
    _accuracy_targets(results)
    _training_times(results)


def _means(rows: list[list[Trial]]) -> list[Trial]:
    return [Trial.mean(list(column)) for column in zip(*rows, strict=True)]


def _quality(trials: list[Trial]) -> list[str]:
    accuracies = [f"{trial.accuracy:.2%}" for trial in trials]
    return [*accuracies, *(f"{t.log_loss:.4f}" for t in trials), f"{trials[0].hypotheses:.0f}"]


def _accuracy_targets(results: Results) -> None:
    ours, lightgbm, _ = _means(list(results.values()))
    gaps = {
        name: 100 * (trials[0].accuracy - trials[1].accuracy)
        for name, trials in results.items()
        if name not in TOO_SMALL_TO_TELL
    }
    with Table("Accuracy targets", "measure", "value", "target") as table:
        goal = target("at least 92.4%", ours.accuracy >= 0.924)
        table.add(f"mean accuracy over {len(results)} sets", f"{ours.accuracy:.2%}", goal)
        ratio = ours.log_loss / lightgbm.log_loss
        table.add("mean log loss / LightGBM's", f"{ratio:.3f}", target("at most 1", ratio <= 1))
        for name in sorted(gaps, key=gaps.__getitem__)[:1]:
            goal = target("at least -1.5", gaps[name] >= -1.5)
            table.add(f"worst set against LightGBM: {name}", f"{gaps[name]:+.2f} points", goal)
        for name in sorted(CLEAN_CONCEPTS.keys() & results.keys()):
            trial, floor = results[name][0], CLEAN_CONCEPTS[name]
            met = trial.accuracy >= floor and trial.hypotheses <= 25
            value = f"{trial.accuracy:.2%} with {trial.hypotheses:.1f} hypotheses"
            table.add(name, value, target(f"{floor:.0%} with at most 25", met))


def _training_times(results: Results) -> None:
    with Table("Training time per fold", "set", *NAMES, "faster peer / vkf_pg", "target") as table:
        for name, trials in results.items():
            ours, *theirs = times = [trial.seconds for trial in trials]
            ratio = SPEEDUPS[name] = min(theirs) / ours
            goal = target("at least 1x", ratio >= 1)
            table.add(name, *map(duration, times), f"{ratio:.2f}x", goal)
        mean = geometric_mean(SPEEDUPS[name] for name in results)
        goal = target("at least 2x", mean >= 2)
        table.add("**geometric mean**", "", "", "", f"{mean:.2f}x", goal)
