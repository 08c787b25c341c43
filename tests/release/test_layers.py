"""Each folder of the crate uses only those that docs/architecture.md lists before it."""

import re

from support import ROOT

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(r"^\| `src/(\w+)/` ", ARCHITECTURE, re.M)


def folders_used_by(folder):
    for file in (ROOT / "src" / folder).rglob("*.rs"):
        code = re.sub(r"//.*", "", file.read_text())
        for paths in re.findall(r"\bcrate::(\w+|\{[^}]*)", code):
            yield from ((used, file.name) for used in re.findall(r"\w+", paths))


def test_the_table_lists_every_folder():
    assert sorted(LAYERS) == sorted(it.name for it in (ROOT / "src").iterdir() if it.is_dir())


def test_no_import_points_back():
    for place, folder in enumerate(LAYERS):
        later = {it for it in folders_used_by(folder) if it[0] in LAYERS[place + 1 :]}
        assert not later, f"{folder} uses a later folder"


def test_no_import_of_the_extension_points_back():
    listed = re.findall(r"^\| `pg/(\w+)(?:/|\.rs)` ", ARCHITECTURE, re.M)
    assert {*listed, "mod"} == {it.stem for it in (ROOT / "src/pg").iterdir()}
    for file in (ROOT / "src/pg").rglob("*.rs"):
        own = file.relative_to(ROOT / "src/pg").parts[0].removesuffix(".rs")
        code = re.sub(r"//.*", "", file.read_text())
        used = set(re.findall(r"\bpg::(\w+)", code)) & set(listed)
        assert own == "mod" or used <= set(listed[: listed.index(own) + 1]), file
