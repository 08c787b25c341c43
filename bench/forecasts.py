"""Models that learn from earlier rows and predict later ones, beside the better of two peers."""

from statistics import geometric_mean, mean

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression, Ridge

from . import data, peers
from .scores import all_sets
from .server import Bench
from .split import Split, Values
from .table import Table, duration, target

TIMES = {
    "quantities/computers": "trend",
    "quantities/hotel_rates": "arrival_date",
    "quantities/incomes": "year",
    "quantities/dew_point": "time_hour",
    "quantities/flight_minutes": "time_hour",
    "classes/flight_delays": "time_hour",
}
COLUMNS = ["loss", "LightGBM", "ridge", "ratio", "reported", "real", "covered", "training"]
MOST_LABELS = 100
SEEDS = 8
SERIES = {
    "a trend": "0.05 * day",
    "a trend and seasons": "0.05 * day + 15 * sin(day / 58.13)",
    "seasons": "15 * sin(day / 58.13)",
    "a level shift": "25 * (day > 700)::integer",
    "none of these": "0",
}


def run(bench: Bench) -> None:
    with Table("Trained on earlier rows, tested on the latest fifth", "table", *COLUMNS) as table:
        found = [_measure(bench, table, name) for name in TIMES if name in all_sets(bench)]
        ratio = geometric_mean(it for it, _ in found)
        covered = mean(it for _, it in found if it is not None)
        goals = [
            target(f"{ratio:.3f}, at most 1.02", ratio <= 1.02),
            target(f"{covered:.1%}, at least 82%", covered >= 0.82),
        ]
        table.add("**all**", "", "", "", goals[0], "", "", goals[1])
    columns = ["with a slope", "RMSE", "with `linear => '{}'`"]
    with Table("Generated series, whose noise has an RMSE of 10", "series", *columns) as table:
        for name, level in SERIES.items():
            runs = [_series(bench, level, seed) for seed in range(SEEDS)]
            slopes, own, plain = (sum(it) for it in zip(*runs, strict=True))
            table.add(
                name, f"{slopes:.0f} of {SEEDS}", *(f"{it / SEEDS:.2f}" for it in (own, plain))
            )


def _measure(bench: Bench, table: Table, name: str) -> tuple[float, float | None]:
    rows, time = data.real(name), TIMES[name]
    is_earlier = pl.col(time) < rows[time].sort()[4 * rows.height // 5]
    split = Split(bench, rows.with_columns(fold=is_earlier.cast(pl.Int32)))
    ours = split.ours(f"order_by => '{time}'")
    tuned = split.theirs(peers.fit_tuned_lightgbm(split.training, bench.threads)).loss
    ridge = split.theirs(_fit_ridge(split.training)).loss
    metric = "auc" if split.has_classes else "r2"
    scores = bench.execute(f"""
        SELECT v.score, e.{metric}
        FROM vkf_versions('model', true) v, vkf_evaluate('model', 'test') e
        """).fetchall()[0]
    covered = None
    if not split.has_classes:
        covered, error = bench.execute("""
            SELECT avg((target BETWEEN low AND high)::integer)::float8,
                avg(abs(prediction - target) / nullif(abs(target), 0))
            FROM test t, vkf_predict_interval('model', t.*)""").fetchall()[0]
        name += f" (mean error {error:.1%})" * name.endswith("computers")
    ratio = ours.loss / min(tuned, ridge)
    losses = [f"{it:.4g}" for it in (ours.loss, tuned, ridge)]
    others = [f"{it:.3f}" for it in (ratio, *scores)] + [
        "" if covered is None else f"{covered:.1%}"
    ]
    table.add(name.split("/")[1], *losses, *others, duration(ours.seconds))
    return ratio, covered


def _fit_ridge(rows: pl.DataFrame) -> peers.Peer:
    """Of standardised numbers and the commonest labels. For classes it is a logistic regression."""
    encoding = peers.Encoding(rows)
    known = encoding.features(rows)
    labels = [
        (at, label)
        for at in np.flatnonzero(encoding.nominal)
        for label in pl.Series(known[:, at]).value_counts(sort=True)[:MOST_LABELS, 0]
    ]
    numbers = ~np.array(encoding.nominal)
    means, spreads = np.nanmean(known[:, numbers], 0), np.nanstd(known[:, numbers], 0) + 1e-9

    def design(matrix: peers.Matrix) -> Values:
        marks = [matrix[:, at] == label for at, label in labels]
        return np.column_stack([np.nan_to_num((matrix[:, numbers] - means) / spreads), *marks])

    model = LogisticRegression(max_iter=200) if encoding.classes else Ridge()
    model.fit(design(known), encoding.labels(rows))
    predict = model.predict_proba if encoding.classes else model.predict
    return peers.Peer("ridge", 0, encoding, lambda matrix: predict(design(matrix)))


def _series(bench: Bench, level: str, seed: int) -> tuple[float, float, float]:
    """Three years of days with five rows each, and the next 90 days."""
    bench.execute(f"""
        DROP TABLE IF EXISTS days, model CASCADE;
        SELECT setseed({seed / SEEDS});
        CREATE TABLE days AS
        SELECT date '2021-01-01' + day AS day, promo, size,
            200 + {level} + 15 * promo::integer + 20 * (size > 0.7)::integer
                + 10 * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()) AS sold
        FROM (
            SELECT day, random() < 0.2 AS promo, random() AS size
            FROM generate_series(0, 1184) day, generate_series(1, 5)
        ) traits;
        CREATE VIEW earlier AS SELECT * FROM days WHERE day < '2024-01-01';
        CREATE VIEW later AS SELECT * FROM days WHERE day >= '2024-01-01'""")
    errors = []
    for options in [", linear => '{}'", ""]:
        bench.execute(f"SELECT vkf_train('model', 'earlier', 'sold', order_by => 'day'{options})")
        errors.append(bench.value("SELECT rmse FROM vkf_evaluate('model', 'later')"))
    has_slope = "SELECT count(*) FROM vkf_rules('model') WHERE rule LIKE 'least%day%'"
    return bench.value(has_slope), errors[1], errors[0]
