"""The tables that both sides learn from. The target is the text `class` or the number `target`."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from throwaway import datasets

FOLDS = 5
IDENTIFIERS = ["passenger_id", "name", "ticket", "customer_id", "animal"]
FRAME_TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
    "double precision": pl.Float64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "timestamptz": pl.Datetime(time_zone="UTC"),
}
CATEGORIES = 12


def real(name: str) -> pl.DataFrame:
    """A real data set with its `fold`, and without identifiers."""
    definition = datasets.path(f"{name}.sql").read_text()
    columns = re.findall(r'^ +"?(\w+)"? ([a-z ]+),?$', definition, re.M)
    schema = {column: FRAME_TYPES[kind] for column, kind in columns}
    return pl.read_csv(datasets.path(f"{name}.csv"), schema=schema).drop(IDENTIFIERS, strict=False)


def target_of(rows: pl.DataFrame) -> str:
    return "class" if "class" in rows.columns else "target"


def folds(rows: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The training and the test rows of each fold."""
    for fold in range(FOLDS):
        held_out = pl.col("fold") == fold
        yield rows.filter(~held_out).drop("fold"), rows.filter(held_out).drop("fold")


def repeated(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    return rows[np.arange(count) % rows.height]


def generated(
    rows: int, numeric: int, nominal: int = 0, classes: int = 2, *, seed: int = 0, rare: float = 0
) -> pl.DataFrame:
    """Each class has a score of slopes, products and category effects, plus noise; the best wins.

    The shape fixes the concept and `seed` the rows. `rare` is the share of the second of two
    classes, if it is to be rare.
    """
    concept = np.random.default_rng([numeric, nominal, classes])
    draw = np.random.default_rng(seed)
    numbers = draw.standard_normal((numeric, rows)).round(3)
    codes = draw.integers(CATEGORIES, size=(nominal, rows))
    scores = np.stack([_score(concept, numbers, codes) for _ in range(classes)])
    scores += 0.5 * draw.gumbel(size=scores.shape)
    lead = scores[1] - scores[0]
    labels = (lead > np.quantile(lead, 1 - rare)).astype(int) if rare else scores.argmax(axis=0)
    return pl.DataFrame(
        {f"x{index}": column for index, column in enumerate(numbers)}
        | {f"k{index}": _named("v", column) for index, column in enumerate(codes)}
        | {"class": _named("c", labels)}
    )


def _score(
    concept: np.random.Generator, numbers: NDArray[np.float64], codes: NDArray[np.int64]
) -> NDArray[np.float64]:
    score = np.zeros(numbers.shape[1])
    for _ in range(3):
        a, b, c = (numbers[index] for index in concept.integers(len(numbers), size=3))
        score += concept.normal() * a + concept.normal() * b * (c > concept.normal())
        if len(codes):
            score += concept.normal(size=CATEGORIES)[codes[concept.integers(len(codes))]]
    return score


def _named(prefix: str, codes: NDArray[np.int64]) -> pl.Series:
    return pl.Series([f"{prefix}{code}" for code in range(codes.max() + 1)]).gather(codes)
