"""The throwaway clusters, and the checks that the other tests rely on."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import Session, create_database, expect_error, wait_for
from support.markdown import examples
from support.server_log import LogWatch


def test_the_server_reads_only_the_private_installation(db, installation):
    for path in db.column("SELECT setting FROM pg_config WHERE name IN ('SHAREDIR', 'PKGLIBDIR')"):
        assert Path(path).is_relative_to(installation.root) == installation.is_copy
    assert db.value("SHOW listen_addresses") == ""


def test_a_standby_follows(new_cluster):
    primary = new_cluster()
    with create_database(primary) as db:
        standby = db.connect(cluster=new_cluster(standby_of=primary))
        db.execute("CREATE TABLE t ()")
        assert wait_for(lambda: standby.value("SELECT to_regclass('t')")) == "t"


def test_pg_cron_runs_jobs(cron_db):
    cron_db.execute("SELECT cron.schedule('@reboot', 'CREATE TABLE ran ()')")
    with Session(cron_db.cluster.restart()) as db:
        assert wait_for(lambda: db.value("SELECT to_regclass('ran')")) == "ran"


def test_real_data_loads(db):
    db.load("iris")
    assert db.value("SELECT count(*) FROM iris") == 150


@pytest.mark.crashes
def test_crashes_and_internal_errors_are_noticed(new_cluster):
    logs = LogWatch()
    with Session(logs.add(new_cluster())) as db:
        with expect_error("22012", "division by zero"):
            db.execute("SELECT 1 / 0")
        assert not logs.new_trouble()
        with expect_error("XX000"):
            db.execute("DO $$BEGIN RAISE 'broken' USING ERRCODE = 'XX000'; END$$")
        assert "broken" in logs.new_trouble()
        os.kill(db.pid, signal.SIGKILL)
        assert wait_for(logs.new_trouble)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(number):
    command = [sys.executable, "-m", "throwaway", "-At", "-c", "SHOW data_directory", "-f", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        data = Path(run.stdout.readline().strip())
        server = (data / "postmaster.pid").read_text().split()[0]
        run.send_signal(number)
        run.wait(30)
    assert not data.parents[1].exists()
    assert not Path("/proc", server).exists()


def test_examples_are_compared_as_their_markers_say():
    block = "```sql\nSELECT 1;\n```\n\n```text\n a | 1.5\n```\n\n"
    markers = ["", *(f"<!-- example: {m} -->\n" for m in ("numbers-vary", "output-varies", "skip"))]
    exact, numbers, anything = examples("".join(marker + block for marker in markers))
    assert exact.shows(" a | 1.5  \n\n") and not exact.shows(" a | 1.6\n")
    assert numbers.shows(" a |  20\n") and not numbers.shows(" b | 1.5\n")
    assert anything.shows("b") and anything.fails_unexpectedly("ERROR:  no\n")
