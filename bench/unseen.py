"""Both efforts beside a tuned LightGBM, on the tasks on which no constant was chosen."""

from statistics import geometric_mean

from . import peers, tasks
from .server import Bench
from .split import Split
from .table import Table

EFFORTS = ["normal", "high"]


def run(bench: Bench) -> None:
    for kind in tasks.KINDS:
        with Table(f"Unseen {kind}: loss / tuned LightGBM's", "task", *EFFORTS) as table:
            rows = []
            for task in (it for it in tasks.listed() if it.is_unseen and it.kind == kind):
                with table.attempt(task.name):
                    rows.append(_ratios(bench, Split(bench, task.rows())))
                    table.add(task.name, *(f"{it:.3f}" for it in rows[-1]))
            means = (geometric_mean(column) for column in zip(*rows, strict=True))
            table.add("**geometric mean**", *(f"{it:.3f}" for it in means))


def _ratios(bench: Bench, split: Split) -> list[float]:
    tuned = split.theirs(peers.fit_tuned_lightgbm(split.training, bench.threads))
    return [split.ours(f"effort => '{effort}'").loss / tuned.loss for effort in EFFORTS]
