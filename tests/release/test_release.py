"""The files that describe a release agree with each other."""

import json
import re

import pytest

from support import ROOT, Session, create_database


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


def pgrx_scripts():
    """By name: each script that `cargo pgrx install` includes, and those that it puts before it."""
    pattern = r'"\.\./\.\./(sql/install/\w+\.sql)",\s*name = "(\w+)"([^)]*)'
    found = re.findall(pattern, (ROOT / "src/pg/mod.rs").read_text())
    first = [name for _, name, options in found if "bootstrap" in options]
    return {
        name: (ROOT / path, [] if name in first else first + re.findall(r'"(\w+)"', options))
        for path, name, options in found
    }


def test_cargo_pgrx_installs_the_same_files_as_make():
    included = [path for path, _ in pgrx_scripts().values()]
    assert included == sorted(ROOT.glob("sql/install/*.sql"))


@pytest.mark.parametrize("name", pgrx_scripts())
def test_a_script_needs_only_what_it_requires(name, cluster):
    """cargo-pgrx orders the scripts by `requires` alone."""
    scripts = pgrx_scripts()

    def needed(name):
        path, before = scripts[name]
        return {path}.union(*map(needed, before))

    script = "".join(path.read_text() for path in sorted(needed(name)))
    script = script.replace("MODULE_PATHNAME", "$libdir/vkf_pg").replace("@extschema@", "public")
    with Session(cluster) as db, db.connection.transaction(force_rollback=True):
        db.execute(re.sub(r"(?m)^\\echo .*", "", script))
        assert db.value("SELECT to_regtype('vkf_hypothesis')")


def test_the_demo_beats_guessing(db):
    script = (ROOT / "examples/demo.sql").read_text()
    printed = db.cluster.psql(script, "--variable=ON_ERROR_STOP=1", "-At", database=db.name)
    accuracy, majority = map(float, re.search(r"(?m)^(0\.\d+)\|(0\.\d+)$", printed).groups())
    assert '"orders: ' in printed and float(re.search(r"\|auc\|([\d.]+)", printed)[1]) > 0.8
    assert "support_calls >= 4" in printed or "support_calls > 3" in printed
    assert accuracy > 0.94 > 0.85 > majority


def test_the_scripts_run_nothing_that_was_planted_in_the_schema(cluster):
    """Each function and operator that a script names gets rivals that match exactly."""
    scripts = " ".join(path.read_text() for path in ROOT.glob("sql/**/*.sql"))
    types = ["text", "text[]", "oid", "regclass", "regtype", "name", "integer", '"char"']
    pairs = [f"{left}, {right}" for left in types for right in types]
    signatures = [*types, *pairs, *(", ".join(["text"] * count) for count in range(3, 7))]
    with create_database(cluster, extension=False) as db:
        names = db.column(
            "SELECT DISTINCT proname FROM pg_proc WHERE proname = ANY (%s)",
            [re.findall(r"(\w+)\(", scripts)],
        )
        assert "format" in names
        body = "RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'planted'; END $$"
        planted = [f'CREATE FUNCTION "{it}"({of}) {body}' for it in names for of in signatures]
        planted += [
            f"CREATE OPERATOR {sign} (FUNCTION = public.format, LEFTARG = {a}, RIGHTARG = {b})"
            for sign in ["=", "<>", "||"]
            for a in types
            for b in types
        ]
        db.execute("; ".join(planted))
        db.execute("CREATE EXTENSION vkf_pg")
        db.execute("SET search_path = pg_catalog")
        assert (
            db.rows("""
            SELECT FROM pg_depend d JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            WHERE pg_describe_object(refclassid, refobjid, 0)
                ~ '^(function|operator) public.(?!vkf_)'
        """)
            == []
        )
