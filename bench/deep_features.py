"""Prints the seconds that featuretools and LightGBM take for a task, from tables in memory.

featuretools needs an older pandas than the other peers, so this runs in an environment of its own.
"""

import sys
import time
from typing import Any

import featuretools
import lightgbm
import pandas
import psycopg

# A table with its key, and the query that gives it the time `at` if it has one.
TIMED = "SELECT t.*, {} AS at FROM {} t JOIN {}".format
SCHEMAS = {
    "lapses": {
        "customers": ("customer_id", "TABLE customers"),
        "invoices": (
            "invoice_id",
            "SELECT invoice_id, customer_id, is_return, issued_at AS at FROM invoices",
        ),
        "lines": (
            "line",
            "SELECT invoice_id, product_id, quantity, amount::float8, issued_at AS at"
            " FROM invoice_lines JOIN invoices USING (invoice_id)",
        ),
    },
    "retires": {"drivers": ("driver_id", "SELECT driver_id, nationality FROM drivers")}
    | {
        table: ("line", TIMED("held_on::timestamp", table, "races USING (race_id)"))
        for table in ["results", "qualifying", "standings"]
    },
}


def main(conninfo: str, task: str, threads: int) -> None:
    with psycopg.connect(conninfo) as connection:

        def frame(query: str) -> Any:
            cursor = connection.execute(query)
            return pandas.DataFrame(cursor, columns=[it.name for it in cursor.description or []])

        tables = {name: (key, frame(query)) for name, (key, query) in SCHEMAS[task].items()}
        examples = frame(f"TABLE {task}_training")
    entity, (entity_key, _) = next(iter(tables.items()))

    start, entities = time.perf_counter(), featuretools.EntitySet()
    for name, (key, rows) in tables.items():
        timing = {"time_index": "at"} if "at" in rows else {}
        entities.add_dataframe(rows, name, index=key, make_index=key not in rows, **timing)
    for parent, (key, _) in tables.items():
        for child, (_, rows) in tables.items():
            if child != parent and key != "line" and key in rows:
                entities.add_relationship(parent, key, child, key)
    cutoffs = examples[[entity_key, "as_of", "class"]].rename(columns={"as_of": "time"})
    matrix, _ = featuretools.dfs(
        entityset=entities,
        target_dataframe_name=entity,
        cutoff_time=cutoffs,
        include_cutoff_time=False,
        agg_primitives=["count", "sum", "mean", "min", "max", "time_since_last"],
        trans_primitives=[],
    )
    labels, numbers = matrix.pop("class").astype(int), matrix.select_dtypes("number")
    options = {"objective": "binary", "num_threads": threads, "verbose": -1}
    lightgbm.train(options, lightgbm.Dataset(numbers.astype(float).to_numpy(), labels))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
