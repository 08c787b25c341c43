"""A database that an earlier release filled: under this library, and after ALTER EXTENSION."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import psycopg
import pytest

from support import ROOT, Session, create_database, expect_error
from support.kept import KEPT
from support.mixed import CONTEXT_CALLS, SCALES_SQL, create_mixed
from support.models import answerable_queries, create_customers
from throwaway import Cluster

COMMITS = {"0.1.0": "bf23b28", "0.2.0": "44f6878"}
UPDATE = "ALTER EXTENSION vkf_pg UPDATE"
SCHEMA = '"M L"'
FILL = f"""
    SELECT vkf_train('churn', 'customers', 'churned');
    SELECT vkf_train('churn', 'customers', 'churned', max_rules => 2, activate => false);
    UPDATE churn SET weight = weight / 2 WHERE version = 1 AND id = 1;
    SELECT vkf_train('mix', 'mixed', 'label', scales => {SCALES_SQL});
    {KEPT};
    SELECT vkf_train('by_type', 'kept', 'y');
    SELECT vkf_train('drawn', 'customers', 'churned', 'classic', max_counter_examples => 9);
    SELECT vkf_train('minimal', 'customers', 'churned', 'jsm', max_counter_examples => 9);
    SELECT vkf_train('nightly', 'customers', 'churned', activate => version <> 3)
    FROM generate_series(1, 4) version;
    CREATE TABLE exports AS SELECT vkf_export('churn', 2) AS model;
    CREATE TABLE contexts AS
    SELECT vkf_context_agg(m.*, 'label', {SCALES_SQL}) AS c FROM mixed m WHERE id <= 12;
    CREATE VIEW scored AS
    SELECT id, vkf_predict('churn', c.*), vkf_predict_proba('churn', c.*) AS chances,
        vkf_predict_proba('churn', c.*, true) AS chance, vkf_encode('churn', c.*)
    FROM customers c;
    CREATE VIEW scored_before AS SELECT vkf_predict_proba('churn', c.*, 2::bigint) FROM customers c;
    CREATE TABLE trainings OF vkf_training;
    CREATE MATERIALIZED VIEW scored_once AS TABLE scored;
    CREATE VIEW watched AS SELECT pid, phase, done, total FROM vkf_progress;
    DO $$ BEGIN
        EXECUTE format('CREATE INDEX by_class ON customers (vkf_predict_with(%L, customers.*))',
            (TABLE exports));
    END $$;
    CREATE ROLE analyst LOGIN;
    GRANT USAGE ON SCHEMA {SCHEMA} TO analyst;
    GRANT SELECT ON churn, customers TO analyst;
    REVOKE SELECT ON vkf_progress FROM PUBLIC;
    GRANT SELECT ON vkf_progress TO analyst;
    REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA {SCHEMA} FROM PUBLIC;
    GRANT EXECUTE ON FUNCTION vkf_predict, vkf_train, vkf_retrain TO analyst"""
FILL_QUANTITIES = """
    SELECT vkf_train('years', 'customers', 'age', task => 'regression');
    CREATE VIEW valued AS
    SELECT id, vkf_predict_value('years', c.*),
        vkf_predict_value_with((SELECT vkf_export('years')), c.*)
    FROM customers c"""
PREDICTIONS = [
    "SELECT s::text FROM scored s ORDER BY id",
    "TABLE scored_before",
    "SELECT vkf_predict('churn', c.*, 2, 'null') FROM customers c ORDER BY id",
    "SELECT vkf_predict('drawn', c.*) || vkf_predict('minimal', c) FROM customers c ORDER BY id",
    "SELECT vkf_predict_proba('mix', m.*, 'true') FROM mixed m ORDER BY id",
    "SELECT vkf_predict_proba('mix', to_jsonb(m)) FROM mixed m ORDER BY id",
    "SELECT vkf_predict_proba('by_type', k.*) FROM kept k",
    "SELECT vkf_encode('by_type', to_jsonb(k) || jsonb_build_object('at', NULL)) FROM kept k",
    "SELECT vkf_predict_with(model, c.*) FROM exports, customers c ORDER BY id",
    "SELECT vkf_predict_with((SELECT vkf_export('mix')), m.*) FROM mixed m ORDER BY id",
    "SELECT c::text::vkf_context::text FROM contexts",
]
# These have further columns.
GROWN = ["vkf_evaluate", "vkf_confusion", "vkf_versions", "vkf_models"]
REDESIGNED = ["vkf_report", "vkf_reasons"]
# Every argument of 0.1.0, by position.
OPTIONS = "NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 500, 60, 7"
POSITIONAL = [
    f"vkf_train('new', 'customers', 'churned', 'weighted', '{{age,plan}}', '{{}}', '{{}}',"
    f" 'customers', 5, {OPTIONS}, true)",
    f"vkf_cross_validate('customers', 'churned', 2, 'weighted', NULL, NULL, NULL, 5, {OPTIONS})",
    "vkf_retrain('churn', 'auc', 0.5, 0.1, 'error', 5)",
    "vkf_retrain('mix')",
    "vkf_activate('churn', 2)",
    "vkf_import('copy', (TABLE exports), true)",
    "vkf_evaluate('churn', 'customers', 'true', 0.5, 1)",
    "vkf_confusion('churn', 'customers', 1)",
    "vkf_to_sql('churn', 1)",
    "vkf_reasons('churn', (SELECT c FROM customers c LIMIT 1), 'true', 2, 1, 'null')",
]
MEMBERS = """
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'vkf_pg')"""
OBJECTS = f"""
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::text),
        CASE WHEN prokind = 'f' THEN pg_get_functiondef(p.oid) END,
        (SELECT to_jsonb(a) - 'aggfnoid' FROM pg_aggregate a WHERE aggfnoid = p.oid),
        to_jsonb(t) - '{{oid, typnamespace, typrelid, typelem, typarray}}'::text[],
        CASE WHEN relkind = 'v' THEN pg_get_viewdef(c.oid) END,
        ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid IN (c.oid, t.typrelid) AND attnum > 0 ORDER BY attnum)
    FROM ({MEMBERS}) m
    LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid)
    LEFT JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
    LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
    ORDER BY 1"""
RIGHTS = f"""
    SELECT name, array_agg(DISTINCT rights) FROM ({MEMBERS}) m JOIN (
        SELECT tableoid, oid, proname, proacl::text FROM pg_proc WHERE proname <> 'vkf_columns'
        UNION ALL SELECT tableoid, oid, relname, relacl::text FROM pg_class
    ) o (classid, objid, name, rights) USING (classid, objid)
    GROUP BY name"""


def connect(cluster, name, user="postgres"):
    db = Session(cluster, name, user)
    db.execute(f"SET search_path = public, {SCHEMA}")
    return db


def install(cluster):
    with create_database(cluster, extension=False) as db:
        db.execute(f"CREATE SCHEMA {SCHEMA}; CREATE EXTENSION vkf_pg SCHEMA {SCHEMA}")
    return connect(cluster, db.name)


def drawn(svg):
    """A picture's elements and texts, whatever its style."""
    elements = (it for it in ElementTree.fromstring(svg).iter() if not it.tag.endswith("style"))
    return [(it.tag, (it.text or "").strip()) for it in elements]


def readings(db):
    """Queries on what is stored. An export names its format, and a fit is a new training."""
    queries = [it for model in ["churn", "drawn"] for it in answerable_queries(db, model)]
    queries += answerable_queries(db, "mix", "mixed")
    for call in CONTEXT_CALLS:
        # A new context has the new format, so only its content can be the same.
        is_context = call.startswith(("vkf_context_merge", "vkf_indiscernibility"))
        queries += [f"SELECT {'vkf_to_cxt' if is_context else ''}({call})::text FROM contexts"]
    queries += ["SELECT m::text FROM vkf_models m ORDER BY 1"]
    return [it for it in queries if not re.search("vkf_export|vkf_fit", it)]


@pytest.fixture(scope="module", params=COMMITS)
def release(installation, request):
    version = request.param
    build = Path(os.environ.get("VKF_RELEASED", ""), COMMITS[version], "vkf_pg.so")
    if not build.exists():
        pytest.skip(f"needs a build of {version}, which make takes from the git history")
    installation.add_build(build.parent)
    try:
        cluster = Cluster(installation).init().start()
        with install(cluster) as db:
            assert db.value("SELECT extversion FROM pg_extension WHERE extname ~ 'vkf'") == version
            create_customers(db)
            create_mixed(db)
            db.execute(FILL)
            predictions = PREDICTIONS
            if version != "0.1.0":
                db.execute(FILL_QUANTITIES)
                predictions = [*PREDICTIONS, "SELECT v::text FROM valued v ORDER BY id"]
            answers = {query: db.column(query) for query in [*predictions, *readings(db)]}
            rights = dict(db.rows(RIGHTS))
            with db.connection.transaction(force_rollback=True):
                assert all(db.rows(f"SELECT {call}") for call in POSITIONAL)
    finally:
        installation.add_build(Path(os.environ["VKF_BUILD"]))
    yield SimpleNamespace(
        cluster=cluster, name=db.name, version=version, answers=answers, rights=rights
    )
    cluster.stop("immediate")


@pytest.fixture
def old(release, request):
    """A copy of the old database, in a connection that loads the new library."""
    name = request.node.originalname[:60]
    release.cluster.psql(f"CREATE DATABASE {name} TEMPLATE {release.name}")
    with connect(release.cluster, name) as db:
        yield db


def test_before_the_update_predictions_work_and_the_rest_is_right_or_asks_for_it(release, old):
    for query in [*release.answers, *(f"SELECT {call}" for call in POSITIONAL)]:
        try:
            assert old.column(query) == release.answers[query], query
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            assert query not in PREDICTIONS and "valued" not in query
            assert UPDATE in error.diag.message_hint
    old.execute("INSERT INTO customers VALUES (0, 20, 'monthly'); REINDEX INDEX by_class")
    old.execute("DELETE FROM churn WHERE id > 0")
    assert old.value("SELECT count(DISTINCT chance) FROM scored") == 1
    assert "CREATE TABLE public.contexts" in old.cluster.run("pg_dump", old.name).stdout


def test_an_update_that_is_rolled_back_is_asked_for_again(old):
    old.execute(f"BEGIN; SAVEPOINT before; {UPDATE}; TABLE vkf_models; ROLLBACK TO before")
    with expect_error("55000", UPDATE):
        old.execute("TABLE vkf_models")


def test_the_objects_equal_those_of_a_new_install(release, old):
    old.execute(UPDATE)
    with install(release.cluster) as new:
        assert old.rows(OBJECTS) == new.rows(OBJECTS)
        create_customers(new)
        new.execute("SELECT vkf_train('churn', 'customers', 'churned')")
        triggers = """
            SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger
            WHERE tgrelid = 'churn'::regclass"""
        assert old.row(triggers) == new.row(triggers)


def test_what_was_stored_gives_the_answers_that_it_gave(release, old):
    old.execute(UPDATE)
    for query, answer in release.answers.items():
        found = old.column(query)
        if "vkf_drift" in query:
            assert found.pop().endswith(",,,)")
        if release.version == "0.2.0":
            assert found == answer or "vkf_report" in query or "vkf_importance" in query, query
        elif any(name in query for name in GROWN):
            assert len(found) == len(answer), query
            assert all(
                now.startswith(was[:-1] + ",") for now, was in zip(found, answer, strict=True)
            )
        elif "vkf_to_sql" in query:
            assert answer[0] in found[0], query
        elif "vkf_importance" in query:
            assert found[0].split(",")[0] == answer[0].split(",")[0], query
        elif "vkf_lattice_svg" in query:
            assert [*map(drawn, found)] == [*map(drawn, answer)]
        elif not any(name in query for name in REDESIGNED):
            assert found == answer, query
    old.execute("SELECT vkf_import('copy', model) FROM exports")
    rules = "SELECT r::text FROM vkf_rules(%s, %s::integer) r"
    assert old.column(rules, ["copy", 1]) == old.column(rules, ["churn", 2])


def test_a_retraining_uses_the_new_readings(release, old):
    old.execute(UPDATE)
    assert old.value("SELECT reason FROM vkf_retrain('by_type')") is None
    scales = "SELECT DISTINCT scale FROM vkf_attributes('by_type', %s::integer)"
    by_type = set(old.column(scales, [1])) <= {"nominal", "interval", "set"}
    assert by_type == (release.version == "0.1.0")
    assert set(old.column(scales, [2])) == {"interval", "calendar", "words", "vector"}


def test_views_and_indexes_survive(old):
    old.execute(f"{UPDATE}; TABLE watched; SET enable_seqscan = off")
    assert old.rows("TABLE scored EXCEPT TABLE scored_once") == []
    model = json.dumps(old.value("TABLE exports"))
    query = f"SELECT count(*) FROM customers c WHERE vkf_predict_with($m${model}$m$, c.*) = 'true'"
    assert "by_class" in "".join(old.column(f"EXPLAIN {query}"))
    scanned = "SELECT count(*) FROM customers c WHERE vkf_predict('churn', c.*, 2) = 'true'"
    assert old.value(query) == old.value(scanned) > 0


def test_rights_stay_as_they_were(release, old):
    old.execute(f"ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; {UPDATE}")
    new_helpers = ['vkf_columns(text[], "any")', "vkf_announce_edit()"]
    for helper in new_helpers if release.version == "0.1.0" else []:
        assert old.value("SELECT has_function_privilege('analyst', %s, 'EXECUTE')", [helper])
    now = dict(old.rows(RIGHTS))
    assert {name: now[name] for name in release.rights} == release.rights
    with connect(release.cluster, old.name, "analyst") as analyst:
        assert analyst.value("SELECT count(vkf_predict('churn', c.*)) FROM customers c") == 600
        # Since 0.2.0 the view calls a function, and the right to that was revoked.
        assert release.version != "0.1.0" or analyst.rows("TABLE vkf_progress") == []
        with expect_error("42501"):
            analyst.execute("SELECT vkf_rules('churn')")


def test_a_dump_has_the_rights_of_functions_that_were_made_anew(old):
    def rights():
        dump = old.cluster.run("pg_dump", "--schema-only", old.name).stdout
        found = re.findall(r"(?m)^(GRANT|REVOKE) .*\.(vkf_train|vkf_fit)\(.*\) (\w+ \w+);", dump)
        return sorted(found)

    before = rights()
    old.execute(UPDATE)
    assert rights() == before and ("GRANT", "vkf_train", "TO analyst") in before
    with expect_error("2BP01", "vkf_train"):
        old.execute("DROP ROLE analyst")


def test_a_view_on_a_function_that_grows_stops_the_update_and_survives(old):
    old.execute("CREATE VIEW history AS SELECT auc FROM vkf_cross_validate('customers', 'churned')")
    with expect_error("2BP01", "view (public.)?history depends"):
        old.execute(UPDATE)
    old.execute(f"DROP VIEW history; {UPDATE}")


def test_calls_by_position_run(old):
    old.execute(UPDATE)
    assert all(old.rows(f"SELECT {call}") for call in POSITIONAL)
    assert old.column("SELECT version FROM vkf_versions('churn')") == [1, 2, 3]
    assert old.value("SELECT options FROM vkf_versions('new')") == {
        "method": "weighted",
        "max_rules": 5,
        "max_rows": 500,
        "max_seconds": 60,
        "seed": 7,
    }


def test_retention_spares_the_version_that_was_last_in_production(old):
    old.execute(f"{UPDATE}; SELECT vkf_retrain('nightly', min_score => 1, keep => 1)")
    # Version 3 stays because it was stored inactive.
    assert old.column("SELECT version FROM vkf_versions('nightly')") == [2, 3, 4, 5]


def test_no_update_drops_with_cascade():
    scripts = list(ROOT.glob("sql/vkf_pg--*--*.sql"))
    assert scripts and not any(re.search(r"(?i)drop[^;]*cascade", it.read_text()) for it in scripts)
