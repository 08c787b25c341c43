"""The real data sets in the folder $VKF_DATA.

NAME.sql creates the table NAME and NAME.csv fills it. The target is `class`, and `fold` (0 to 4)
splits the rows for cross-validation.
"""

import gzip
import os
import re
from pathlib import Path

from .cluster import Cluster


class MissingDataError(Exception):
    """Whatever needs real data is skipped with this message."""


def folder() -> Path:
    if not os.environ.get("VKF_DATA"):
        raise MissingDataError("needs real data: set VKF_DATA to a folder of data sets")
    return Path(os.environ["VKF_DATA"]).resolve()


def names() -> list[str]:
    """Empty without a folder."""
    if not os.environ.get("VKF_DATA"):
        return []
    return sorted(file.stem for file in folder().glob("*.csv"))


def path(file: str) -> Path:
    return folder() / file


def load(cluster: Cluster, name: str, database: str = "postgres") -> None:
    """Create and fill the table `name`."""
    with path(f"{name}.csv").open("rb") as rows:
        cluster.run(
            "psql",
            *("--no-psqlrc", "--dbname", database, "--variable", "ON_ERROR_STOP=1"),
            *("--file", path(f"{name}.sql")),
            *("--command", f"COPY {name} FROM STDIN (FORMAT csv, HEADER)"),
            *("--command", f"VACUUM ANALYZE {name}"),
            stdin=rows,
        )


def load_related(cluster: Cluster, name: str, database: str = "postgres") -> None:
    """Create and fill the tables of the database `related/NAME`, and those of its tasks."""
    home = path(f"related/{name}")
    psql = ("psql", "--no-psqlrc", "--dbname", database, "--variable", "ON_ERROR_STOP=1")
    cluster.run(*psql, "--file", home / "schema.sql")
    for table in re.findall(r"CREATE TABLE (\w+)", (home / "schema.sql").read_text()):
        rows = gzip.decompress((home / f"{table}.csv.gz").read_bytes()).decode()
        cluster.run(*psql, "--command", f"COPY {table} FROM STDIN (FORMAT csv, HEADER)", input=rows)
    cluster.run(*psql, "--command", "VACUUM ANALYZE")
    if (home / "tasks.sql").exists():
        cluster.run(*psql, "--file", home / "tasks.sql", "--command", "VACUUM ANALYZE")
