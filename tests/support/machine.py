"""A private Debian system: the real apt and dpkg, and a repository of tiny stand-in packages."""

import hashlib
import os
import pwd
import shutil
import subprocess

from . import ROOT

TOOLS = ("build-essential", "libclang-dev", "python3-venv")
HEADER = "usr/include/postgresql/15/server/postgres.h"
CRON = "usr/share/postgresql/15/extension/pg_cron.control"

# All else is hidden from the set-up, above all the real pg_config and sudo.
PROGRAMS = """apt-cache apt-config apt-get bash cat dpkg dpkg-deb dpkg-query env grep install mkdir
mktemp rm sed tar touch true"""
APT_CONFIG = """
Dir "{root}";
Dir::State::status "{root}/var/lib/dpkg/status";
DPkg::Options {{
    "--root={root}"; "--log=/dev/null"; "--force-not-root,bad-path,script-chrootless,unsafe-io";
}};
"""
APT_FOLDERS = (
    "etc/apt/apt.conf.d",
    "etc/apt/preferences.d",
    "var/cache/apt/archives/partial",
    "var/lib/apt/lists/partial",
    "var/lib/dpkg",
    "var/log/apt",
)
PG_CONFIG = """#!/bin/sh
case $1 in
--version) echo 'PostgreSQL {release}';;
--bindir) echo {bindir};;
esac
"""
# Records what the real package would do.
SERVER_POSTINST = """#!/bin/sh
cd "$DPKG_ROOT"
grep -qs 'create_main_cluster = false' etc/postgresql-common/createcluster.d/* || echo cluster >>did
[ -x usr/sbin/policy-rc.d ] && ! usr/sbin/policy-rc.d || echo restart >>did
"""


class Machine:
    """`account` is "root", "sudoer" or "plain". The last two run as nobody if we are root."""

    def __init__(self, folder, account):
        self.folder = folder
        self.account = account
        self.root = folder / "root"
        self.repository = folder / "repository"
        self.unpacked = folder / "unpacked"
        self.publish({})
        for name in APT_FOLDERS:
            (self.root / name).mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.write("var/lib/dpkg/status", "")
        self.write("etc/apt/sources.list", f"deb [trusted=yes] copy:{self.repository} ./\n")
        self.write("apt.conf", APT_CONFIG.format(root=self.root))
        self.write("usr/bin/cargo", "#!/bin/sh\nexit 1\n")
        if account == "sudoer":
            self.write("usr/bin/sudo", '#!/bin/sh\nexec "$@"\n')
        # The checkout may be closed to nobody.
        shutil.copy(ROOT / "scripts/setup.sh", folder)
        (folder / "bin").mkdir()
        for name in PROGRAMS.split():
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def write(self, name, text):
        _write(self.root / name, text)

    def publish(self, packages):
        """Replace all that the repository offers by {(name, version): (control fields, files)}."""
        shutil.rmtree(self.repository, ignore_errors=True)
        self.repository.mkdir()
        records = [self._pack(*key, *contents) for key, contents in packages.items()]
        (self.repository / "Packages").write_text("\n".join(records))

    def apt_get(self, *arguments):
        """What the administrator did earlier."""
        result = self.run("apt-get", "--yes", *arguments)
        assert result.returncode == 0, result.stderr
        (self.root / "did").unlink(missing_ok=True)

    def set_up(self, *arguments, **variables):
        return self.run(self.folder / "setup.sh", *arguments, **variables)

    def installed(self):
        fields = "${db:Status-Status} ${Package} ${Version}\n"
        rows = map(str.split, self.run("dpkg-query", "-W", "-f", fields).stdout.splitlines())
        return {name: version for status, name, version in rows if status == "installed"}

    def system_files(self):
        return {file: file.read_bytes() for file in self.root.rglob("*") if file.is_file()}

    def _pack(self, name, version, fields, files):
        tree, deb = self.repository / "tree", self.repository / f"{name}_{version}_all.deb"
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}"
        control += "Maintainer: none\nDescription: a stand-in\n"
        for path, text in {"DEBIAN/control": control, **files}.items():
            _write(tree / path, text)
        subprocess.run(["dpkg-deb", "-Znone", "-b", tree, deb], check=True, capture_output=True)
        shutil.rmtree(tree)
        size, digest = deb.stat().st_size, hashlib.sha256(deb.read_bytes()).hexdigest()
        return f"{control}Filename: ./{deb.name}\nSize: {size}\nSHA256: {digest}\n"

    def run(self, *command, **variables):
        account = {}
        if os.geteuid() == 0 and self.account != "root":
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-RhP", "nobody", self.folder], check=True)
        environment = {
            "PATH": f"{self.root}/usr/bin:{self.folder}/bin",
            "APT_CONFIG": self.root / "apt.conf",
            "DPKG_ROOT": self.root,
            "TMPDIR": self.folder / "tmp",
            "VKF_UNPACKED": self.unpacked,
            # apt and dpkg answer in German.
            "LC_ALL": "C.UTF-8",
            "LANGUAGE": "de",
        }
        options = {"cwd": self.folder, "capture_output": True, "encoding": "utf-8", **account}
        return subprocess.run(command, env=environment | variables, **options)


def pg_config(release, bindir=None):
    bindir = bindir or f"/usr/lib/postgresql/{release.split('.')[0]}/bin"
    return PG_CONFIG.format(release=release, bindir=bindir)


def distribution(release):
    """The packages of a distribution whose PostgreSQL is at `release`, for `Machine.publish`."""
    major = release.split(".")[0]
    server = f"postgresql-{major}"
    # Installing either addition would bring the server to this release.
    needs_server = f"Depends: {server} (>= {release})\n"
    server_files = {"usr/bin/pg_config": pg_config(release), "DEBIAN/postinst": SERVER_POSTINST}
    return {(tool, "1"): ("", {}) for tool in TOOLS} | {
        ("postgresql", release): (f"Depends: {server}\n", {}),
        (server, release): ("", server_files),
        (f"postgresql-server-dev-{major}", release): (needs_server, {HEADER: release}),
        (f"{server}-cron", release): (needs_server, {CRON: release}),
    }


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755 if text.startswith("#!") else 0o644)
