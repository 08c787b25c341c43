"""psql on a throwaway cluster that has the extension. Arguments go to psql."""

import signal
import sys
from pathlib import Path

from . import Cluster, Installation


def main() -> int:
    with Installation.stage() as installation:
        cluster = Cluster(installation).init().start()
        cluster.run("psql", "--no-psqlrc", "--command", "CREATE EXTENSION vkf_pg")
        if sys.stdin.isatty():
            # Ctrl-C belongs to psql, which cancels the query.
            signal.signal(signal.SIGINT, lambda _number, _frame: None)
        terminal = {"stdout": None, "stderr": None, "cwd": Path.cwd()}
        psql = cluster.run(
            "psql", "--no-psqlrc", *sys.argv[1:], as_server=False, check=False, **terminal
        )
        if psql.returncode == 2:
            print(f"The server's log:\n{cluster.read_log()}", file=sys.stderr)
        return psql.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
