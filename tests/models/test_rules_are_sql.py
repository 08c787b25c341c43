"""For every supported type, the engine and PostgreSQL agree on what a rule selects."""

import json
import random

import pytest

from support import create_database
from support.values import BLIND, HAS_ICU, ODD_SETTINGS, TYPES, VALUES

COLUMN = '"Größe ""x"" select"'


@pytest.fixture(scope="module")
def sessions(module_db, cluster):
    """A database with the extension, and one without it whose session has unusual settings."""
    with create_database(cluster, extension=False) as plain:
        for session in module_db, plain:
            session.execute(TYPES)
            if session.value(HAS_ICU):
                session.execute(BLIND)
        plain.execute(ODD_SETTINGS)
        yield module_db, plain


def fill(sessions, sql_type):
    """Each value, and NULL, decides the class together with a second column."""
    if "blind" in sql_type and not sessions[0].value(HAS_ICU):
        pytest.skip("needs ICU, which this PostgreSQL installation lacks")
    rng = random.Random(sql_type)
    values = [*VALUES[sql_type], None]
    rows = [
        (value, flag, "abc"[(index + flag) % 3])
        for index, value in enumerate(values)
        for flag in (0, 1)
    ] * 12
    rng.shuffle(rows)
    for session in sessions:
        session.execute(
            f"DROP TABLE IF EXISTS t, m; "
            f'CREATE TABLE t (id serial, {COLUMN} {sql_type}, "order" int, class text)'
        )
        with session.connection.cursor().copy(
            f'COPY t ({COLUMN}, "order", class) FROM STDIN'
        ) as copy:
            for row in rows:
                copy.write_row(row)


def counts(session, rules):
    return [session.value(f"SELECT count(*) FROM t WHERE {rule}") for rule in rules]


@pytest.mark.parametrize("scale", ["default", "nominal"])
@pytest.mark.parametrize("sql_type", VALUES)
def test_each_attribute_selects_its_objects(sessions, sql_type, scale):
    db, plain = sessions
    fill(sessions, sql_type)
    scales = {"id": "key"} | ({"*": scale} if scale != "default" else {})
    context = "(SELECT vkf_context_agg(t.*, 'class', %s) FROM t)"
    query = f"SELECT rule, support FROM vkf_context_attributes({context})"
    found = db.rows(query, [json.dumps(scales)])
    assert len(found) > 3
    rules = [row.rule for row in found]
    # The text of an array of dates, which only the nominal scale compares, follows DateStyle.
    judge = db if (sql_type, scale) == ("date[]", "nominal") else plain
    assert dict(zip(rules, counts(judge, rules), strict=True)) == dict(found)
    with db.connect() as odd:
        odd.execute(ODD_SETTINGS)
        assert odd.rows(query, [json.dumps(scales)]) == found


@pytest.mark.parametrize("method", ["weighted", "classic", "jsm"])
@pytest.mark.parametrize("sql_type", VALUES)
def test_rules_and_predictions_agree_with_plain_sql(sessions, sql_type, method):
    db, plain = sessions
    fill(sessions, sql_type)
    options = {
        "weighted": "",
        "classic": ", hypotheses => 50, max_counter_examples => 24",
        "jsm": ", max_counter_examples => 24",
    }
    db.execute(
        f"SELECT vkf_train('m', 't', 'class', method => '{method}', "
        f"features => %s{options[method]})",
        [['Größe "x" select', "order"]],
    )
    rules = db.rows("SELECT rule, support + counter_examples AS rows FROM vkf_rules('m')")
    assert rules
    assert counts(plain, [row.rule for row in rules]) == [row.rows for row in rules]

    predicted = db.column("SELECT vkf_predict('m', t.*) FROM t ORDER BY id")
    expression = db.value("SELECT vkf_to_sql('m')")
    assert plain.column(f"SELECT {expression} FROM t ORDER BY id") == predicted
    # JSON cannot tell a NULL document from the document null.
    told_apart = f"{COLUMN}::text IS DISTINCT FROM 'null'"
    differences = (
        f"vkf_predict('m', to_jsonb(t)) IS DISTINCT FROM vkf_predict('m', t.*) AND {told_apart}"
    )
    assert db.column(f"SELECT DISTINCT {COLUMN}::text FROM t WHERE {differences}") == []
    fired = db.rows("""
        WITH encoded AS MATERIALIZED (SELECT vkf_encode('m', t.*) AS bits FROM t)
        SELECT count(*) FILTER (WHERE bits & premise = premise) AS rows,
               bool_and(intent & premise = premise) AS within
        FROM vkf_rules('m') r, encoded GROUP BY r.id ORDER BY r.id
    """)
    assert [tuple(row) for row in fired] == [(row.rows, True) for row in rules]


def test_an_expression_of_thousands_of_rules_parses(db):
    db.execute("""
        CREATE TABLE t AS SELECT 'v' || i AS x, 'c' || i % 3 AS class
        FROM generate_series(1, 6000) i;
        SELECT vkf_train('m', 't', 'class', method => 'jsm', scales => '{"x": "nominal"}');
        SET jit = off
    """)
    expression = db.value("SELECT vkf_to_sql('m')")
    assert db.value(f"SELECT bool_and({expression} = class) FROM t WHERE x LIKE 'v59__'")
