"""One running server. It listens only on a Unix socket in a private folder."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from .installation import Installation

Setting = str | int | float

SUPERUSER = "postgres"
PORT = 5432
TIMEOUT_SECONDS = 120
SHUTDOWN_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}
DEFAULT_SETTINGS: dict[str, Setting] = {
    "listen_addresses": "",
    "port": PORT,
    "fsync": "off",
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] %e ",
}


class Cluster:
    """A data directory and its server. `directory` is the socket's folder, so the host name."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.directory = installation.new_directory()
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self.log.touch()
        self._server: subprocess.Popen[bytes] | None = None
        installation.cleanup.callback(self.stop, "immediate")

    def init(self, settings: Mapping[str, Setting] | None = None) -> Cluster:
        """Create the data directory, without starting the server.

        $VKF_SETTINGS adds settings, as in "jit=off work_mem=1MB".
        """
        options = ["--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8"]
        self.run("initdb", *options, "--username", SUPERUSER, self.data, as_server=True)
        extra = dict(it.split("=", 1) for it in os.environ.get("VKF_SETTINGS", "").split())
        return self.configure(DEFAULT_SETTINGS | extra | self._own_socket() | dict(settings or {}))

    def init_standby(self, primary: Cluster) -> Cluster:
        """Create the data directory as a streaming standby, without starting the server."""
        options = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf"]
        primary.run("pg_basebackup", *options, "--pgdata", self.data, as_server=True)
        return self.configure(self._own_socket())

    def configure(self, settings: Mapping[str, Setting]) -> Cluster:
        """Add settings, which count from the next start."""
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        return self

    def preload_cron(self) -> Cluster:
        """Run pg_cron from the next start, with its tables in the database "postgres"."""
        return self.configure(
            {"shared_preload_libraries": "pg_cron", "cron.host": str(self.directory)}
        )

    def start(self) -> Cluster:
        # In its own session, Ctrl-C in psql spares the server; setpriv ends it even if we are
        # killed without a chance to clean up.
        command: list[str | Path] = ["setpriv", "--pdeathsig", "QUIT"]
        with self.log.open("a") as log:
            self._server = subprocess.Popen(
                [*command, self.installation.bindir / "postgres", "-D", self.data],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=self.environment(),
                start_new_session=True,
                **self.installation.as_server(),
            )
        self.wait_until_ready()
        return self

    def wait_until_ready(self) -> None:
        """Wait until the server accepts connections: after a start, or after a crash."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.run("pg_isready", check=False).returncode != 0:
            if not self._running() or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{self.read_log()}")
            time.sleep(0.05)

    def stop(self, mode: Literal["fast", "immediate"] = "fast") -> None:
        if self._server is not None:
            self._server.send_signal(SHUTDOWN_SIGNALS[mode])
            self._server.wait(TIMEOUT_SECONDS)
            self._server = None

    def restart(self) -> Cluster:
        self.stop()
        return self.start()

    def read_log(self, offset: int = 0) -> str:
        with self.log.open("rb") as file:
            file.seek(offset)
            return file.read().decode(errors="replace")

    def conninfo(self, database: str = "postgres", user: str = SUPERUSER) -> str:
        return f"host={self.directory} port={PORT} dbname={database} user={user}"

    def environment(self) -> dict[str, str]:
        """Points clients at this cluster, whatever the caller's own PG* variables say."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "PSQL"))}
        return inherited | {
            "PGHOST": str(self.directory),
            "PGPORT": str(PORT),
            "PGUSER": SUPERUSER,
            "PGDATABASE": "postgres",
            "PGCLIENTENCODING": "UTF8",
            "LC_ALL": "C",
        }

    def run(
        self,
        program: str,
        *arguments: str | Path,
        as_server: bool = False,
        check: bool = True,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Run one of PostgreSQL's programs against this cluster, and capture its output.

        Programs that write a data directory need `as_server`. `options` go to `subprocess.run`.
        """
        defaults: dict[str, Any] = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "cwd": self.directory,
            "env": self.environment(),
        }
        account = self.installation.as_server() if as_server else {}
        command = [self.installation.bindir / program, *arguments]
        result = subprocess.run(command, check=False, **(defaults | account | options))
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{result.stdout or ''}{result.stderr or ''}")
        return result

    def psql(self, script: str, *options: str, database: str = "postgres") -> str:
        """What psql prints for a script, errors and notices included. It goes on after errors."""
        arguments = ["--no-psqlrc", "--quiet", "--dbname", database, *options]
        return self.run("psql", *arguments, input=script, stderr=subprocess.STDOUT).stdout

    def _running(self) -> bool:
        return self._server is not None and self._server.poll() is None

    def _own_socket(self) -> dict[str, Setting]:
        return {"unix_socket_directories": str(self.directory)}
