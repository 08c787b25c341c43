"""Installed outside the checkout, into a private copy of PostgreSQL, it runs the README."""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT
from support.markdown import examples
from throwaway import Cluster, Installation

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

BUILDER = {"DEBFULLNAME": "Test Builder", "DEBEMAIL": "builder@example.org"}


def run(*command, cwd=ROOT):
    # A calling make would pass on its own variables.
    ours = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "CARGO_TARGET_DIR")}
    return subprocess.check_output(command, cwd=cwd, env=ours, text=True)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        ["make", "package", f"DIST={folder}"], cwd=ROOT, env=os.environ | BUILDER, check=True
    )
    return folder


@pytest.fixture(scope="module")
def contents(packages, tmp_path_factory):
    """The .deb, unpacked with its control files."""
    folder = tmp_path_factory.mktemp("deb") / "contents"
    run("dpkg-deb", "--raw-extract", *packages.glob("*.deb"), folder)
    return folder


@pytest.fixture
def bare():
    with Installation.stage(with_build=False) as installation:
        if not installation.is_copy:
            pytest.skip("needs a PostgreSQL that works from a copy")
        assert not installation.has_extension("vkf_pg")
        yield installation


def assert_runs_the_readme(installation):
    first = examples((ROOT / "README.md").read_text())[0]
    printed = Cluster(installation).init().start().psql(first.code)
    assert "vkf_predict" in first.code and first.output and first.shows(printed), printed


def test_the_deb(packages, bare):
    [deb] = packages.glob("*.deb")
    package = f"postgresql-{bare.major}-vkf-pg"
    assert re.fullmatch(rf"{package}_[\d.]+-1_\w+\.deb", deb.name)
    assert f"postgresql-{bare.major}, libc6" in run("dpkg-deb", "--field", deb, "Depends")

    # The private root has the server's files, but no record of its packages.
    (bare.root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={bare.root}", "--log=/dev/null", "--force-depends,not-root,bad-path"]
    run(*dpkg, "--install", deb)
    assert_runs_the_readme(bare)
    run(*dpkg, "--remove", package)
    assert not bare.has_extension("vkf_pg")


def test_the_deb_follows_debians_policy(packages, contents):
    # That warning is about uploads to Debian's archive.
    options = ["--fail-on=error,warning", "--suppress-tags=initial-upload-closes-no-bugs"]
    assert run("lintian", *options, *packages.glob("*.deb")) == ""
    checked = run("md5sum", "--check", "DEBIAN/md5sums", cwd=contents).splitlines()
    assert len(checked) == sum(file.is_file() for file in contents.glob("usr/**/*"))


def test_the_deb_has_the_licence_of_each_crate(contents):
    [documents] = contents.glob("usr/share/doc/*")
    notices = (documents / "copyright").read_text(encoding="utf-8")
    credited = set(re.findall(r"(?m)^For (\S+) (\S+):$", notices))
    # The library's panic messages name the sources of many of its crates.
    [library] = contents.rglob("vkf_pg.so")
    binary = library.read_bytes().decode("latin-1")
    seen = set(re.findall(r"/registry/src/[^/]+/([\w-]+?)-(\d+\.\d+\.\d+)/", binary))
    assert len(seen) > 5 and seen <= credited
    assert not {"bindgen", "fcars", "pgrx-macros"} & {name for name, _ in credited}
    for text in ((ROOT / "LICENSE").read_text(), "PgCentral", "Boost Software", "Rust Project"):
        assert text.strip() in notices


@pytest.mark.parametrize(
    ("variables", "git", "maintainer"),
    [
        (BUILDER, True, "Test Builder <builder@example.org>"),
        ({"DEBEMAIL": "Both <both@example.org>"}, True, "Both <both@example.org>"),
        ({}, True, "Git User <git@example.org>"),
        ({}, False, None),
    ],
)
def test_the_maintainer_is_the_builder(tmp_path, variables, git, maintainer):
    config, tree = tmp_path / "config", tmp_path / "tree"
    config.write_text("[user]\nname = Git User\nemail = git@example.org\n" if git else "")
    tree.mkdir()
    shutil.copy(shutil.which("env"), tree / "vkf_pg.so")
    others = {k: v for k, v in os.environ.items() if k not in BUILDER}
    result = subprocess.run(
        ["scripts/package.sh", tree, tmp_path, "1.0.0", "15"],
        cwd=ROOT,
        env=others | variables | {"GIT_CONFIG": config},
        capture_output=True,
        text=True,
    )
    if maintainer is None:
        assert result.returncode == 1 and "set DEBFULLNAME and DEBEMAIL" in result.stderr
    else:
        [deb], [log] = tmp_path.glob("*.deb"), tree.rglob("changelog.Debian.gz")
        assert run("dpkg-deb", "--field", deb, "Maintainer").strip() == maintainer
        assert f" -- {maintainer}  " in gzip.decompress(log.read_bytes()).decode()


def test_the_tarball(packages, bare):
    [tarball] = packages.glob("*.tar.gz")
    run("tar", "--extract", "--file", tarball, "--directory", bare.root)
    assert [*bare.root.glob("usr/share/doc/*-vkf-pg/copyright")]
    assert not (bare.root / "DEBIAN").exists()
    assert_runs_the_readme(bare)


def test_a_clone(bare, tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    # A copy of the compiled dependencies saves minutes; the extension itself is compiled anew.
    compiled = Path(os.environ["VKF_BUILD"]).parent
    unwanted = shutil.ignore_patterns("*vkf_pg*", "incremental")
    shutil.copytree(compiled, clone / "target" / compiled.name, ignore=unwanted)
    # Optimising it a second time would take minutes too, and show nothing more.
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text("profile.release.package.vkf_pg.opt-level = 0\n")

    # PGXN's client runs these two, the second through sudo, which hides cargo.
    make = [shutil.which("make"), f"PG_CONFIG={shutil.which(os.environ['PG_CONFIG'])}"]
    sudo = ["env", "SUDO_USER=builder", "PATH=/usr/bin:/bin"]
    install = [*sudo, *make, "install", f"DESTDIR={bare.root}"]
    run(*make, "all", cwd=clone)
    assert "cargo" not in run(*install, cwd=clone)
    (clone / "src/lib.rs").touch()
    assert "cargo build" in run(*install, "--dry-run", cwd=clone)

    shutil.move(clone, tmp_path / "moved")
    assert_runs_the_readme(bare)
    run("make", "uninstall", f"DESTDIR={bare.root}", cwd=tmp_path / "moved")
    assert not [*bare.libdir.glob("vkf_pg*"), *bare.extension_dir.glob("vkf_pg*")]
    shutil.rmtree(tmp_path / "moved")


def test_meta_json_has_what_pgxn_requires():
    meta = json.loads((ROOT / "META.json").read_text())
    assert {"name", "version", "abstract", "maintainer", "license", "meta-spec"} <= meta.keys()
    provided = meta["provides"][meta["name"]]
    assert (ROOT / provided["file"]).is_file() and (ROOT / provided["docfile"]).is_file()
    assert re.fullmatch(r"\d+\.\d+\.\d+", provided["version"])
