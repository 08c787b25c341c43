"""The files that describe a release agree with each other."""

import json
import re

from support import ROOT


def first_match(file, pattern):
    return re.search(pattern, (ROOT / file).read_text(), re.MULTILINE)[1]


def test_there_is_one_version_number(db):
    meta = json.loads((ROOT / "META.json").read_text())
    versions = {
        "META.json": meta["version"],
        "META.json, provides": meta["provides"]["vkf_pg"]["version"],
        "vkf_pg.control": first_match("vkf_pg.control", r"^default_version = '(.*)'"),
        "CHANGELOG.md": first_match("CHANGELOG.md", r"^## (\S+)"),
        "the server": db.value("SELECT extversion FROM pg_extension WHERE extname = 'vkf_pg'"),
    }
    assert versions == dict.fromkeys(versions, first_match("Cargo.toml", r'^version = "(.*)"'))


def test_cargo_pgrx_installs_the_same_files_as_make():
    included = re.findall(r"sql/install/(\w+\.sql)", (ROOT / "src/pg/mod.rs").read_text())
    assert included == sorted(file.name for file in (ROOT / "sql/install").glob("*.sql"))


def test_the_demo_beats_guessing(db):
    script = (ROOT / "examples/demo.sql").read_text()
    printed = db.cluster.psql(script, "--variable=ON_ERROR_STOP=1", "-At", database=db.name)
    accuracy, majority = map(float, printed.splitlines()[-1].split("|"))
    assert "support_calls >= 4" in printed or "support_calls > 3" in printed
    assert accuracy > 0.94 > 0.85 > majority
