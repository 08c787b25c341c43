"""A private copy of a PostgreSQL installation, with our build added.

PostgreSQL finds its libraries and shared files relative to the real path of its programs. So the
programs are copied under a temporary root, and the rest is linked at the same relative places.
conda-forge's builds cannot be moved like this; with-postgres.sh installs one for the checkout
alone and sets $VKF_PRIVATE_POSTGRES, and that one is used where it is.
"""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

EXTENSION = "vkf_pg"


class Installation:
    """The programs and files of one PostgreSQL version. Everything under `root` is ours."""

    def __init__(self, root: Path, pg_config: str, cleanup: ExitStack) -> None:
        self.root = root
        self.cleanup = cleanup
        self._pg_config = pg_config
        # The server refuses to run as root.
        self._account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.is_copy = not os.environ.get("VKF_PRIVATE_POSTGRES")
        self.major = int(self._config("version").split()[1].split(".")[0])
        self.bindir = self._mirror("bindir")
        self.libdir = self._mirror("pkglibdir")
        self.extension_dir = self._mirror("sharedir") / "extension"

    @classmethod
    @contextmanager
    def stage(cls, *, with_build: bool = True) -> Iterator[Installation]:
        """Mirror the server that $PG_CONFIG names, and add the build in the folder $VKF_BUILD.

        Its clusters stop and its files go when the block ends, also on a signal.
        """
        with ExitStack() as cleanup:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                cleanup.callback(signal.signal, number, signal.signal(number, _interrupt))
            root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vkf-")))
            installation = cls(root, _setting("PG_CONFIG"), cleanup)
            if installation.is_copy:
                installation._populate()
            installation._hand_over(root)
            if with_build:
                installation.add_build(Path(_setting("VKF_BUILD")))
            yield installation

    def has_extension(self, name: str) -> bool:
        return (self.extension_dir / f"{name}.control").exists()

    def new_directory(self) -> Path:
        """An empty folder that only the server's account and ours can enter."""
        return self._hand_over(Path(tempfile.mkdtemp(dir=self.root)))

    def as_server(self) -> dict[str, Any]:
        """Arguments that make `subprocess` run a program under the server's account."""
        if self._account is None:
            return {}
        return {"user": self._account.pw_uid, "group": self._account.pw_gid, "extra_groups": []}

    def _populate(self) -> None:
        umask = os.umask(0o022)
        shutil.copytree(self._config("bindir"), self.bindir)
        libdir, sharedir = Path(self._config("pkglibdir")), Path(self._config("sharedir"))
        _link_entries(libdir, self.libdir)
        _link_entries(sharedir / "extension", self.extension_dir)
        _link_entries(sharedir, self.extension_dir.parent)
        _copy_unpacked(libdir, self.libdir)
        _copy_unpacked(sharedir / "extension", self.extension_dir)
        os.umask(umask)
        found = subprocess.check_output([self.bindir / "pg_config", "--sharedir"], text=True)
        if not Path(found.strip()).is_relative_to(self.root.resolve()):
            sys.exit("this PostgreSQL does not work from a copy: see scripts/with-postgres.sh")

    def add_build(self, build: Path) -> None:
        for file in build.iterdir():
            folder = self.libdir if file.suffix == ".so" else self.extension_dir
            # A running server may have the old file mapped.
            (folder / file.name).unlink(missing_ok=True)
            shutil.copy(file, folder)

    def _hand_over(self, path: Path) -> Path:
        if self._account is not None:
            os.chown(path, self._account.pw_uid, self._account.pw_gid)
        return path

    def _config(self, name: str) -> str:
        return subprocess.check_output([self._pg_config, f"--{name}"], text=True).strip()

    def _mirror(self, name: str) -> Path:
        path = Path(self._config(name))
        return self.root / path.relative_to("/") if self.is_copy else path


def _link_entries(source: Path, target: Path) -> None:
    """Link what `target` lacks, but not an installed vkf_pg: writes would follow those links."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if not entry.name.startswith(EXTENSION) and not (target / entry.name).exists():
            (target / entry.name).symlink_to(entry)


def _copy_unpacked(folder: Path, target: Path) -> None:
    """Add the pg_cron that setup.sh unpacked. The server's account could not follow a link."""
    for file in Path(f"{_setting('VKF_UNPACKED')}{folder}").glob("pg_cron*"):
        if not (target / file.name).exists():
            shutil.copy(file, target)


def _setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"{name} is not set: run this through make")


def _interrupt(_number: int, _frame: object) -> None:
    raise KeyboardInterrupt
