"""Further tasks, which take another column of a real table as the target.

`python -m bench.tasks FOLDER` writes them as files for the example `learner`.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from . import data

MOST_ROWS = 16_000
MOST_CLASSES = 24
LEAST_CLASS_ROWS = 30
KINDS = ["many classes", "two classes", "quantities"]

# The table, the target, and the columns that would give it away. Every third is kept unseen: no
# constant was chosen on it.
LISTED = {
    "many classes": [
        "classes/bird_strikes atype date",
        "classes/flight_delays carrier tailnum time_hour",
        "classes/bird_strikes opid operator date",
        "quantities/hotel_rates market_segment arrival_date",
        "adult occupation",
        "quantities/hotel_rates agent arrival_date",
        "quantities/ames ms_subclass",
        "quantities/incomes occrecode occ10",
        "classes/flight_delays dest distance time_hour",
        "mushroom habitat",
        "quantities/diamond_price clarity",
        "bank_marketing job",
        "quantities/hotel_rates assigned_room_type arrival_date",
        "bank_marketing month",
        "adult relationship",
        "classes/rodent_species plot_type plot_id",
        "quantities/ames neighborhood",
        "quantities/computers ram",
    ],
    "two classes": [
        "adult sex",
        "bank_marketing housing",
        "telco_churn partner",
        "quantities/computers cd",
        "classes/union_member south idcode",
        "quantities/hotel_rates is_repeated_guest arrival_date",
        "quantities/doctor_visits black",
        "quantities/college_fees private",
        "classes/school_grade gender",
    ],
    "quantities": [
        "adult age",
        "telco_churn tenure total_charges",
        "quantities/hotel_rates lead_time arrival_date",
        "wine_quality_white alcohol",
        "magic f_length",
        "classes/union_member ln_wage idcode",
        "quantities/dew_point pressure time_hour",
        "quantities/ames year_built",
        "quantities/diamond_price table",
    ],
}


@dataclass(frozen=True)
class Task:
    kind: str
    source: str
    target: str
    dropped: tuple[str, ...]
    is_unseen: bool

    @property
    def name(self) -> str:
        return f"{self.source.split('/')[-1]}-{self.target}"

    def rows(self) -> pl.DataFrame:
        rows = data.real(self.source).drop(self.dropped).drop_nulls(self.target)
        rows = rows.rename({data.target_of(rows): "outcome"})
        rows = rows.sample(min(rows.height, MOST_ROWS), shuffle=True, seed=0)
        target = pl.col(self.target)
        if self.kind == "quantities":
            return rows.with_columns(target=target.cast(pl.Float64)).drop(self.target)
        sizes = rows.group_by(target).len().sort("len", self.target, descending=True)
        kept = sizes.filter(pl.col("len") >= LEAST_CLASS_ROWS)[self.target][:MOST_CLASSES]
        rows = rows.filter(target.is_in(kept.to_list()))
        return rows.with_columns(target.cast(pl.String).alias("class")).drop(self.target)


def listed() -> list[Task]:
    return [
        Task(kind, source, target, tuple(dropped), index % 3 == 2)
        for kind, lines in LISTED.items()
        for index, (source, target, *dropped) in enumerate(line.split() for line in lines)
    ]


def export(folder: Path) -> None:
    names = {frame_type: name for name, frame_type in data.FRAME_TYPES.items()}
    for task in listed():
        own = folder / ("unseen" if task.is_unseen else "seen") / task.kind.split()[0]
        own.mkdir(parents=True, exist_ok=True)
        rows = task.rows()
        rows.write_csv(own / f"{task.name}.csv")
        columns = ",\n".join(f'  "{name}" {names[kind]}' for name, kind in rows.schema.items())
        (own / f"{task.name}.sql").write_text(f"CREATE TABLE task (\n{columns}\n);\n")


if __name__ == "__main__":
    export(Path(sys.argv[1]))
