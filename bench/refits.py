"""What a refit changes, how good it is, and what it and the guard cost."""

from statistics import geometric_mean

import polars as pl

from .nights import TABLES, arguments_for, shuffled, train
from .scores import all_sets
from .server import Bench, timed
from .table import Table, target

MOST_ROWS = 60_000
RUNS = 5
COLUMNS = [
    "decisions changed by a refit",
    "by a retraining",
    "loss of the refit",
    "loss after 20 refits",
    "after a change",
    "time of a refit",
    "of a retraining",
]


def run(bench: Bench) -> None:
    for options in ["", ", max_rules => 10"]:
        with Table(f"After 1% more rows{options}", "table", *COLUMNS) as table:
            found = []
            for name in (it for it in TABLES if it in all_sets(bench)):
                found.append(_measure(bench, shuffled(name, MOST_ROWS), options))
                table.add(name.split("/")[-1], *_cells(found[-1]))
            changed = [[share for it in found if (share := it[at]) is not None] for at in (0, 1)]
            means = [geometric_mean(it[at] or 1 for it in found) for at in range(2, len(COLUMNS))]
            table.add("**mean**", *_cells([*(sum(it) / len(it) for it in changed), *means]))
            times = [target("at most 0.5", means[-2] <= 0.5), target("1.2", means[-1] <= 1.2)]
            table.add("target", target("under 1%", max(changed[0]) < 0.01), *[""] * 4, *times)


def _cells(figures: list[float | None]) -> list[str]:
    forms = ["{:.2%}"] * 2 + ["{:.3f}"] * 3 + ["{:.2f}"] * 2
    return ["" if it is None else form.format(it) for form, it in zip(forms, figures, strict=True)]


def _measure(bench: Bench, rows: pl.DataFrame, options: str) -> list[float | None]:
    """Losses and times are over those of a training on the same rows."""
    arguments, size = arguments_for(rows) + options, 2 * rows.height // 5
    bench.store("clean", rows.slice(2 * size))
    train(bench, rows.head(size), arguments)
    bench.store("source", rows.head(size + max(1, size // 100)))
    calls = [
        "vkf_retrain('model', refit => true)",
        "vkf_retrain('model')",
        f"vkf_train('model', 'source', {arguments})",
    ]
    refit, retraining, _ = (_outcome(bench, call) for call in calls)
    times = [[timed(lambda it=it: _undone(bench, it)) for it in calls] for _ in range(RUNS)]  # type: ignore[misc]
    refitting, guarded, plain = (min(it) for it in zip(*times, strict=True))
    # The window moves on until none of its first rows is left.
    for night in range(1, 21):
        bench.store("source", rows.slice(size * night // 20, size))
        bench.execute(f"SELECT vkf_activate(model, version) FROM {calls[0]}")
    later = _outcome(bench, calls[0])[1] / _outcome(bench, calls[2])[1]
    for table, part in [("source", rows.slice(size, size)), ("clean", rows.slice(2 * size))]:
        bench.store(table, _changed(part))
    changed = _outcome(bench, calls[0])[1] / _outcome(bench, calls[2])[1]
    losses = [refit[1] / retraining[1], later, changed]
    return [refit[0], retraining[0], *losses, refitting / plain, guarded / plain]


def _changed(rows: pl.DataFrame) -> pl.DataFrame:
    """A quantity doubles. Of classes, a fifth of the rows get another row's."""
    if "target" in rows.columns:
        return rows.with_columns(pl.col("target") * 2)
    is_kept = pl.int_range(pl.len()) % 5 > 0
    return rows.with_columns(pl.when(is_kept).then("class").otherwise(pl.col("class").reverse()))


def _undone(bench: Bench, call: str) -> None:
    bench.execute(f"BEGIN; SELECT {call}; ROLLBACK")


def _outcome(bench: Bench, call: str) -> tuple[float | None, float]:
    """The share of the clean rows' decisions that a new version changes, and its loss on them."""
    before = bench.value("SELECT version FROM vkf_versions('model', true)")
    bench.execute(f"BEGIN; SELECT vkf_activate(model, version) FROM {call}")
    changed = bench.value("SELECT changed FROM vkf_compare('model', 'clean', other => %s)", before)
    loss = bench.value("SELECT coalesce(log_loss, rmse ^ 2) FROM vkf_evaluate('model', 'clean')")
    bench.execute("ROLLBACK")
    return changed, loss
