"""Training on generated tables of a million rows."""

from . import data
from .server import Bench
from .table import Table, duration, target
from .trial import all_three

# Numeric columns, nominal columns and classes.
SHAPES = {"mixed": (10, 10, 2), "wide numeric": (60, 0, 2), "many classes": (8, 4, 10)}


def run(bench: Bench) -> None:
    rows = bench.size(1_000_000)
    title = f"Training on {rows:,} rows: time, and accuracy on new rows"
    columns = ["vkf_pg", "LightGBM", "XGBoost", "faster peer / vkf_pg", "target"]
    with Table(title, "table", *columns) as table:
        for name, (numeric, nominal, classes) in SHAPES.items():
            with table.attempt(name):
                training = data.generated(rows, numeric, nominal, classes)
                test = data.generated(rows // 40, numeric, nominal, classes, seed=1)
                trials = all_three(bench, training, test)
                ratio = min(trial.seconds for trial in trials[1:]) / trials[0].seconds
                table.add(
                    f"{name}: {numeric + nominal} columns, {classes} classes",
                    *(f"{duration(trial.seconds)}, {trial.accuracy:.2%}" for trial in trials),
                    f"{ratio:.2f}x",
                    target("at least 3x", ratio >= 3),
                )
