"""Installed outside the checkout, into a private copy of PostgreSQL, it trains and predicts."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT, create_database
from throwaway import Cluster, Installation

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]


def run(*command, cwd=ROOT):
    # A calling make would pass on its own variables.
    ours = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "CARGO_TARGET_DIR")}
    return subprocess.check_output(command, cwd=cwd, env=ours, text=True)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(["make", "package", f"DIST={folder}"], cwd=ROOT, check=True)
    return folder


@pytest.fixture
def bare():
    with Installation.stage(with_build=False) as installation:
        if not installation.is_copy:
            pytest.skip("needs a PostgreSQL that works from a copy")
        assert not installation.has_extension("vkf_pg")
        yield installation


def assert_trains_and_predicts(installation):
    with create_database(Cluster(installation).init().start()) as db:
        db.execute(
            "CREATE TABLE t AS SELECT i % 10 n, i % 10 > 6 big FROM generate_series(1, 500) i"
        )
        db.execute("SELECT FROM vkf_train('m', 't', 'big')")
        assert db.value("SELECT bool_and(vkf_predict('m', t.*) = big::text) FROM t")


def test_the_deb(packages, bare):
    [deb] = packages.glob("*.deb")
    package = f"postgresql-{bare.major}-vkf-pg"
    assert re.fullmatch(rf"{package}_[\d.]+-1_\w+\.deb", deb.name)
    assert f"postgresql-{bare.major}, libc6" in run("dpkg-deb", "--field", deb, "Depends")

    # The private root has the server's files, but no record of its packages.
    (bare.root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={bare.root}", "--log=/dev/null", "--force-depends,not-root,bad-path"]
    run(*dpkg, "--install", deb)
    assert_trains_and_predicts(bare)
    run(*dpkg, "--remove", package)
    assert not bare.has_extension("vkf_pg")


def test_the_tarball(packages, bare):
    [tarball] = packages.glob("*.tar.gz")
    run("tar", "--extract", "--file", tarball, "--directory", bare.root)
    assert_trains_and_predicts(bare)


def test_a_clone(bare, tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    # A copy of the compiled dependencies saves minutes; the extension itself is compiled anew.
    compiled = Path(os.environ["VKF_BUILD"]).parent
    unwanted = shutil.ignore_patterns("*vkf_pg*", "incremental")
    shutil.copytree(compiled, clone / "target" / compiled.name, ignore=unwanted)

    run("make", "install", f"DESTDIR={bare.root}", cwd=clone)
    shutil.move(clone, tmp_path / "moved")
    assert_trains_and_predicts(bare)
    run("make", "uninstall", f"DESTDIR={bare.root}", cwd=tmp_path / "moved")
    assert not [*bare.libdir.glob("vkf_pg*"), *bare.extension_dir.glob("vkf_pg*")]
    shutil.rmtree(tmp_path / "moved")
