"""Statements that run in the background, and the backend's process as Linux sees it."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .expect import wait_for

# With a view of a billion rows, this reads until it is stopped.
ENDLESS_VIEW = """
    CREATE VIEW endless AS
    SELECT i AS id, mod(i, 60) AS age, 'trial' AS plan, mod(i, 60) < 30 AS churned
    FROM (SELECT generate_series(1, 1000000000)) AS s (i)"""


def in_background(db, query):
    """A future of the query's rows."""
    executor = ThreadPoolExecutor(1)
    future = executor.submit(db.rows, query)
    executor.shutdown(wait=False)
    return future


def wait_until_blocked(observer, db):
    wait_for(lambda: observer.value("SELECT pg_blocking_pids(%s)", [db.pid]))


def wait_for_progress(observer, db):
    query = "SELECT * FROM vkf_progress WHERE pid = %s"
    return wait_for(lambda: observer.rows(query, [db.pid]))[0]


def status(db, field):
    """A number in the backend's status; memory is in kB."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{db.pid}/status").read_text())[1])


def cpu_seconds(db):
    fields = Path(f"/proc/{db.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cap_memory(db, megabytes):
    """Past this much more private memory, an allocation fails; in Rust that is a crash."""
    limit = (status(db, "VmData") + 1024 * megabytes) * 1024
    command = ["prlimit", f"--pid={db.pid}", f"--data={limit}"]
    subprocess.run(command, check=True, **db.cluster.installation.as_server())
