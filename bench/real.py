"""Loss and training on the real tables, beside the peers with their defaults."""

from statistics import geometric_mean

from . import peers
from .accuracy import SPEEDUPS
from .server import Bench
from .split import Split
from .table import Table, duration, target

RATIOS = ["loss / LightGBM's", "training: faster peer / vkf_pg"]


def run(bench: Bench) -> None:
    for folder, loss in [("classes", "log loss"), ("quantities", "RMSE")]:
        with Table(f"Real {folder}", "table", loss, "rules", "training", *RATIOS) as table:
            ratios = []
            for name in bench.sets_in(folder):
                with table.attempt(name):
                    ratios.append(_measure(bench, table, name))
            means = (geometric_mean(column) for column in zip(*ratios, strict=True))
            table.add("**geometric mean**", "", "", "", *_formatted(*means))
    with Table("Training on all tables of this run", "tables", RATIOS[1], "target") as table:
        mean = geometric_mean(SPEEDUPS.values())
        table.add(len(SPEEDUPS), f"{mean:.2f}x", target("at least 4x", mean >= 4))


def _measure(bench: Bench, table: Table, name: str) -> list[float]:
    split = Split(bench, name)
    ours, both = split.ours(), peers.fit_both(split.training, bench.threads)
    ratios = [
        ours.loss / split.theirs(both[0]).loss,
        min(peer.seconds for peer in both) / ours.seconds,
    ]
    SPEEDUPS[name] = ratios[1]
    sizes = [f"{ours.loss:.5g}", f"{ours.hypotheses:,}", duration(ours.seconds)]
    table.add(name.split("/")[1], *sizes, *_formatted(*ratios))
    return ratios


def _formatted(*ratios: float) -> list[str]:
    return [f"{loss:.3f}" for loss in ratios[:1]] + [f"{speed:.1f}x" for speed in ratios[1:]]
