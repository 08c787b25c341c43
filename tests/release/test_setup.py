"""scripts/setup.sh gets a private system ready to build, and spares its server."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.machine import CRON, HEADER, TOOLS, Machine, distribution, pg_config

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")

OLD, NEW = "15.1", "15.2"
READY = dict.fromkeys(TOOLS, "1")
GUARDS = ("usr/sbin/policy-rc.d", "etc/postgresql-common/createcluster.d/zz-vkf_pg.conf")


def run_as(*accounts):
    return pytest.mark.parametrize("machine", accounts, indirect=True)


@pytest.fixture
def machine(request):
    account = getattr(request, "param", "sudoer")
    if account == "root" and os.geteuid() != 0:
        pytest.skip("needs root")
    umask = os.umask(0o022)
    # pytest's own temporary folder is closed to nobody.
    with tempfile.TemporaryDirectory(prefix="vkf-apt-") as folder:
        os.chmod(folder, 0o755)
        machine = Machine(Path(folder), account)
        machine.publish(distribution(NEW))
        yield machine
        assert not [*(machine.folder / "tmp").iterdir()]
    os.umask(umask)


def install_server(machine, release, *more):
    """Leaves apt's lists stale, if the release is not the newest."""
    machine.publish(distribution(release))
    machine.apt_get("update")
    machine.apt_get("install", "postgresql-15", *more)
    machine.publish(distribution(NEW))


def assert_sets_up(machine, server, headers=NEW):
    result = machine.set_up()
    assert result.returncode == 0, result.stderr
    assert result.stdout == ""
    assert machine.installed().items() >= (READY | {"postgresql-15": server}).items()
    assert (machine.unpacked / HEADER).read_text() == headers
    assert (machine.unpacked / CRON).exists()
    assert not [name for name in ("did", *GUARDS) if (machine.root / name).exists()]


def assert_refused(result, message):
    assert result.returncode != 0
    assert message in result.stderr


@run_as("root", "sudoer")
def test_no_server_and_empty_lists(machine):
    assert_sets_up(machine, NEW)


@run_as("root", "sudoer")
@pytest.mark.parametrize("release", [OLD, NEW])
def test_an_installed_server_stays_as_it_is(machine, release):
    install_server(machine, release)
    assert_sets_up(machine, release)


@run_as("plain")
@pytest.mark.parametrize("release", [OLD, NEW])
def test_with_a_server_and_the_tools_it_needs_no_rights(machine, release):
    install_server(machine, release, *TOOLS)
    before = machine.system_files()
    assert_sets_up(machine, release)
    assert machine.system_files() == before


@run_as("plain")
def test_without_rights_it_says_what_to_ask_for(machine):
    assert_refused(machine.set_up(), "to install: PostgreSQL 15 to 18, build-essential")
    install_server(machine, OLD, "build-essential")
    assert_refused(machine.set_up(), "to install: libclang-dev python3-venv\n")


def test_the_stand_in_server_tells_when_it_is_not_spared(machine):
    install_server(machine, OLD)
    machine.apt_get("update")
    machine.run("apt-get", "install", "--yes", "postgresql-server-dev-15")
    assert (machine.root / "did").read_text().split() == ["cluster", "restart"]


def test_it_prefers_the_headers_of_the_installed_release(machine):
    install_server(machine, OLD)
    machine.publish(distribution(OLD) | distribution(NEW))
    assert_sets_up(machine, OLD, headers=OLD)


def test_no_other_package_can_upgrade_the_server(machine):
    install_server(machine, OLD, *TOOLS)
    assert machine.set_up("postgresql-15-cron").returncode != 0
    assert machine.installed() == READY | {"postgresql-15": OLD}


def test_a_removed_server_is_not_held_at_its_release(machine):
    old = distribution(OLD)
    # With this script, dpkg keeps the record of a removed package.
    old["postgresql-15", OLD][1]["DEBIAN/postrm"] = "#!/bin/sh\n"
    machine.publish(old)
    machine.apt_get("update")
    machine.apt_get("install", "postgresql-15")
    machine.apt_get("remove", "postgresql-15")
    machine.publish(distribution(NEW))
    assert_sets_up(machine, NEW)


def test_a_second_run_is_silent_and_needs_no_network(machine):
    assert_sets_up(machine, NEW)
    shutil.rmtree(machine.repository)
    result = machine.set_up()
    assert (result.returncode, result.stderr) == (0, "")


def test_one_broken_repository_does_not_stop_it(machine):
    machine.write("etc/apt/sources.list.d/gone.list", f"deb copy:{machine.folder}/gone ./\n")
    assert_sets_up(machine, NEW)


def test_it_recovers_from_a_run_without_network(machine):
    install_server(machine, OLD, *TOOLS)
    shutil.rmtree(machine.repository)
    assert_refused(machine.set_up(), "apt cannot fetch postgresql-server-dev-15")
    machine.publish(distribution(NEW))
    assert_sets_up(machine, OLD)


def test_empty_lists_are_no_reason_to_add_a_repository(machine):
    shutil.rmtree(machine.repository)
    assert_refused(machine.set_up(), "apt knows no package postgresql")


def test_the_administrators_policy_and_pins_count(machine):
    policy = "#!/bin/sh\nexit 101\n"
    machine.write(GUARDS[0], policy)
    machine.write(
        "etc/apt/preferences", f"Package: postgresql-15\nPin: version {OLD}\nPin-Priority: 900\n"
    )
    machine.publish(distribution(OLD) | distribution(NEW))
    assert machine.set_up().returncode == 0
    assert machine.installed()["postgresql-15"] == OLD
    assert (machine.root / GUARDS[0]).read_text() == policy


def test_it_removes_what_a_killed_run_left(machine):
    sudo = (machine.root / "usr/bin/sudo").read_text()
    # The set-up dies at the point where it would install.
    machine.write("usr/bin/sudo", '#!/bin/sh\ncase $1 in env) kill -9 $PPID;; *) "$@";; esac\n')
    machine.set_up(TMPDIR=machine.folder)
    assert all((machine.root / name).exists() for name in GUARDS)
    machine.write("usr/bin/sudo", sudo)
    assert_sets_up(machine, NEW)


def test_an_old_distribution_gets_the_projects_repository(machine):
    added = machine.folder / "added"
    shutil.copytree(machine.repository, added)
    script = f"""#!/bin/sh
        echo 'deb [trusted=yes] copy:{added} ./' >>"$DPKG_ROOT/etc/apt/sources.list"
        apt-get update"""
    common = {"usr/share/postgresql-common/pgdg/apt.postgresql.org.sh": script}
    helpers = {(name, "1"): ("", {}) for name in ("ca-certificates", "gnupg")}
    machine.publish(distribution("14.9") | helpers | {("postgresql-common", "1"): ("", common)})
    assert_sets_up(machine, NEW)


def test_a_server_from_elsewhere_needs_only_the_tools(machine):
    machine.write("opt/pg_config", pg_config("17.1", "/opt/bin"))
    assert machine.set_up(PG_CONFIG=machine.root / "opt/pg_config").returncode == 0
    assert machine.installed() == READY
    assert not machine.unpacked.exists()


@pytest.mark.parametrize(("name", "release"), [("pg_config", "19.0"), ("pg_config_14", "14.9")])
def test_an_unsupported_version_is_refused(machine, name, release):
    machine.write(f"usr/bin/{name}", pg_config(release))
    assert_refused(machine.set_up(PG_CONFIG=name), "is not of PostgreSQL 15 to 18")
    assert not machine.installed()
