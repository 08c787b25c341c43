"""The real data sets in the folder $VKF_DATA.

NAME.sql creates the table NAME and NAME.csv fills it. The target is `class`, and `fold` (0 to 4)
splits the rows for cross-validation.
"""

import os
from pathlib import Path

from .cluster import Cluster

MISSING = "needs real data: set VKF_DATA to a folder of NAME.sql and NAME.csv files"


def folder() -> Path | None:
    return Path(os.environ["VKF_DATA"]).resolve() if os.environ.get("VKF_DATA") else None


def names() -> list[str]:
    data = folder()
    return sorted(file.stem for file in data.glob("*.csv")) if data else []


def path(file: str) -> Path:
    data = folder()
    if data is None:
        raise FileNotFoundError(MISSING)
    return data / file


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
