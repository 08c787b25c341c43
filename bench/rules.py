"""Short models against RIPPER and on wide tables, pure noise, and a rare class."""

from itertools import pairwise, product
from statistics import fmean, geometric_mean

import numpy as np
import polars as pl
from numpy.typing import NDArray

from throwaway import datasets

from . import data, peers
from .server import Bench, released
from .split import Split
from .table import Table, duration, target
from .trial import Trial, ours


def run(bench: Bench) -> None:
    with Table("Hard targets", "table", "vkf_pg", "against", "target") as table:
        with table.attempt("pure noise"):
            _noise(bench, table)
        with table.attempt("1% positives"):
            _rare_class(bench, table)
    _against_ripper(bench)
    _curves(bench)
    _twenty_rules(bench)
    _wide_tables(bench)


def windowed(rows: int, has_classes: bool) -> pl.DataFrame:
    """200 correlated columns: the counts and sums of 10 kinds of events, in 10 growing windows."""
    draw, days = np.random.default_rng(rows), [1, 3, 7, 14, 30, 60, 90, 180, 365, 730]
    rates = draw.standard_normal((10, rows)) + draw.standard_normal(rows)
    trends, prices = draw.standard_normal((2, 10, rows))
    columns: dict[str, NDArray[np.float64]] = {}
    for kind in range(10):
        count, total = np.zeros(rows), np.zeros(rows)
        for start, end in pairwise([0, *days]):
            rate = np.exp(0.6 * rates[kind] + trends[kind] / (1 + end / 30) - 2)
            more = draw.poisson(rate * (end - start))
            count, total = count + more, total + draw.gamma(more, np.exp(prices[kind] / 2))
            columns |= {f"count_{kind}_{end}": count, f"sum_{kind}_{end}": total.round(2)}
    score = rates[0] - 0.7 * rates[1] + trends[2] * (rates[3] > 0) + 0.5 * prices[4] * trends[0]
    score += 0.2 * (trends[5:] - prices[5:]).sum(axis=0) + draw.logistic(size=rows) / 2
    outcome = {"class": np.where(score > 1, "yes", "no")} if has_classes else {"target": score}
    return pl.DataFrame(columns | outcome | {"fold": np.arange(rows) % data.FOLDS})


def _wide_tables(bench: Bench) -> None:
    columns = ["default", "`max_rules => 20`", "loss / the default's", "time / the default's"]
    with Table("200 columns", "table", *columns, "target") as table:
        for rows, has_classes in product([5000, 50_000], [True, False]):
            name = f"{rows:,} rows, {'two classes' if has_classes else 'a quantity'}"
            with table.attempt(name):
                split = Split(bench, windowed(bench.size(rows), has_classes))
                usual, short = split.ours(), split.ours("max_rules => 20")
                ratio = short.seconds / usual.seconds
                times = [duration(usual.seconds), duration(short.seconds)]
                ratios = [f"{short.loss / usual.loss:.3f}", f"{ratio:.2f}"]
                table.add(name, *times, *ratios, target("at most 2", ratio <= 2))


def _twenty_rules(bench: Bench) -> None:
    def measured(where: Bench, name: str) -> tuple[float, float]:
        loss = Split(where, name).ours("max_rules => 20").loss
        return loss, where.value("SELECT avg(bit_count(premise))::float8 FROM vkf_rules('model')")

    columns = ["loss / 0.2.0's", "conditions", "in 0.2.0"]
    with released(bench) as old, Table("`max_rules => 20`", "table", *columns) as table:
        rows = []
        for name in bench.sets + bench.sets_in("classes") + bench.sets_in("quantities"):
            with table.attempt(name):
                now, before = measured(bench, name), measured(old, name)
                # The offset keeps a table that is learned without error from drowning the others.
                rows.append([(now[0] + 0.02) / (before[0] + 0.02), now[1], before[1]])
                table.add(name.split("/")[-1], *(f"{it:.3f}" for it in rows[-1]))
        ratios, *conditions = zip(*rows, strict=True)
        means = [geometric_mean(ratios), *map(fmean, conditions)]
        table.add("**mean**", *(f"{it:.3f}" for it in means))


def _curves(bench: Bench) -> None:
    limits = [5, 20, 50, 100, 200, 500, 1000, 2000, 5000]
    chosen = bench.sets + bench.sets_in("quantities")
    with Table("Loss by max_rules", "table", *(f"{limit:,}" for limit in limits)) as table:
        for name in ["adult", "letter", "magic", "quantities/computers"]:
            if name in chosen:
                split = Split(bench, name)
                losses = (split.ours(f"max_rules => {limit}").loss for limit in limits)
                table.add(name.split("/")[-1], *(f"{loss:.3g}" for loss in losses))


def _noise(bench: Bench, table: Table) -> None:
    rows = data.generated(bench.size(20_000), numeric=10, nominal=10, rare=0.3)
    bench.store("noise", rows.with_columns(pl.col("class").shuffle(seed=1)))
    query = "SELECT accuracy, hypotheses FROM vkf_train('noise_model', 'noise', 'class')"
    [(accuracy, hypotheses)] = bench.execute(query).fetchall()
    table.add(
        "pure noise",
        f"reports {accuracy:.2%} with {hypotheses} hypotheses",
        "majority share 70%",
        target("within 2 points, at most 10", abs(accuracy - 0.7) <= 0.02 and hypotheses <= 10),
    )


def _rare_class(bench: Bench, table: Table) -> None:
    training, test = (
        data.generated(bench.size(100_000), numeric=10, nominal=10, seed=seed, rare=0.01)
        for seed in (0, 1)
    )
    score = ours(bench, training, test, "class_weight => 'balanced'").balanced_accuracy
    peer = peers.fit_lightgbm(training, bench.threads, balanced=True)
    theirs = Trial.of(peer.seconds, peer.guesses(test)).balanced_accuracy
    table.add(
        "1% positives, balanced class weights",
        f"balanced accuracy {score:.2%}",
        f"LightGBM {theirs:.2%}",
        target("no lower", score >= theirs),
    )


def _against_ripper(bench: Bench) -> None:
    """RIPPER's figures on the same folds come with the data, in peers.tsv."""
    recorded = pl.read_csv(datasets.path("peers.tsv"), separator="\t").drop_nulls("ripper")
    recorded = recorded.filter(pl.col("name").is_in(bench.sets))
    title = "Accuracy with max_rules at RIPPER's number of rules"
    with Table(title, "set", "max_rules", "vkf_pg", "RIPPER (recorded)", "target") as table:
        scores = []
        for name, ripper, rules in recorded.select("name", "ripper", "ripper_rules").rows():
            with table.attempt(name):
                option = f"max_rules => {int(rules)}"
                trials = [ours(bench, *fold, option) for fold in data.folds(data.real(name))]
                scores.append((Trial.mean(trials).accuracy, ripper))
                table.add(name, int(rules), *(f"{score:.2%}" for score in scores[-1]))
        mean, theirs = map(fmean, zip(*scores, strict=True))
        table.add("**mean**", "", f"{mean:.2%}", f"{theirs:.2%}", target("higher", mean > theirs))
