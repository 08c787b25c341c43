"""What a section measures with: a database of its own, and timers."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import psycopg

from throwaway import Cluster, Setting, datasets

from .data import FRAME_TYPES

# Background work would take a core from whichever side is being measured.
SETTINGS: dict[str, Setting] = {
    "shared_buffers": "1GB",
    "autovacuum": "off",
    "max_wal_size": "8GB",
}
QUICK_SETS = ["iris", "titanic", "car", "classes/caravan", "quantities/concrete"]
SQL_TYPES = {type(kind): name for name, kind in FRAME_TYPES.items()}


def timed(work: Callable[[], object], runs: int = 1) -> float:
    """The wall time of the fastest run, in seconds."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class Bench:
    """A connection to a new database that has the extension. Plans are not parallel."""

    def __init__(
        self, cluster: Cluster, database: str, quick: bool, threads: int, sets: list[str] | None
    ) -> None:
        self.cluster = cluster
        self.database = database
        self.quick = quick
        self.threads = threads
        self._sets = sets or (QUICK_SETS if quick else None)
        cluster.run("createdb", database)
        self._connection = self._connect()
        self.execute("CREATE EXTENSION vkf_pg")
        self.execute(f"ALTER DATABASE {database} SET vkf.max_threads = {threads}")
        self.execute(f"ALTER DATABASE {database} SET max_parallel_workers_per_gather = 0")
        self.reconnect()

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._connection.close()
        self.cluster.run("dropdb", "--force", self.database, check=False)

    @property
    def conninfo(self) -> str:
        return self.cluster.conninfo(self.database)

    @property
    def sets(self) -> list[str]:
        """The data sets of the top folder that were asked for."""
        return self.sets_in(".")

    def sets_in(self, subfolder: str) -> list[str]:
        top = datasets.folder()
        files = sorted((top / subfolder).glob("*.csv"))
        names = (str(file.relative_to(top).with_suffix("")) for file in files)
        return [name for name in names if self._sets is None or name in self._sets]

    def size(self, full: int) -> int:
        """The number of rows for this run."""
        return full // 50 if self.quick else full

    def reconnect(self) -> None:
        self._connection.close()
        self._connection = self._connect()

    def execute(self, query: str, *parameters: object) -> psycopg.Cursor[Any]:
        return self._connection.execute(query, parameters or None)

    def value(self, query: str, *parameters: object) -> Any:
        return self.execute(query, *parameters).fetchall()[0][0]

    def seconds(self, query: str, *parameters: object, runs: int = 1) -> float:
        return timed(lambda: self.execute(query, *parameters), runs)

    def load(self, name: str) -> None:
        """Create the table of a real data set, `class` and `fold` included."""
        datasets.load(self.cluster, name, self.database)

    def store(self, table: str, *parts: pl.DataFrame) -> None:
        """Create or replace a table with these rows."""
        types = (f'"{name}" {SQL_TYPES[type(kind)]}' for name, kind in parts[0].schema.items())
        self.execute(f"DROP TABLE IF EXISTS {table}")
        self.execute(f"CREATE UNLOGGED TABLE {table} ({', '.join(types)})")
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for rows in (rows for part in parts for rows in part.iter_slices(50_000)):
                text = io.BytesIO()
                rows.write_csv(text, include_header=False)
                copy.write(text.getbuffer())
        self.execute(f"VACUUM {table}")

    def _connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.conninfo, autocommit=True, prepare_threshold=None)


@contextmanager
def released(bench: Bench) -> Iterator[Bench]:
    """A database of the release in $VKF_RELEASED. A connection keeps the library that it loaded."""
    installation = bench.cluster.installation
    installation.add_build(Path(os.environ["VKF_RELEASED"]))
    try:
        with Bench(bench.cluster, "released", bench.quick, bench.threads, None) as old:
            old.execute("LOAD 'vkf_pg'")
            yield old
    finally:
        installation.add_build(Path(os.environ["VKF_BUILD"]))
