"""For every supported type, the engine and PostgreSQL agree on what a rule selects."""

import json
import random

import pytest

from support import create_database

TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'glad');
    CREATE DOMAIN strict_mood AS mood;
    CREATE DOMAIN amount AS numeric;
    CREATE DOMAIN words AS text[];
"""
BLIND = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
HAS_ICU = "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')"
FLOATS = [
    "NaN",
    "Infinity",
    "-Infinity",
    "-0",
    "0",
    "0.1",
    "0.7",
    "0.3",
    "-2.5",
    "16777217",
    "1e-30",
    "3e38",
]
TEXTS = [
    "",
    " ",
    "a",
    "a ",
    "A",
    "it's",
    "back\\slash",
    "naïve",
    "日本",
    "x\ny",
    "'; DROP TABLE t; --",
    "NULL",
]
DOCUMENTS = [
    *[
        {"a": value}
        for value in [1, 1.0, 2.5, -3, 10**25, "1", "x", 'q"\\', True, None, {}, [], [1], {"b": 2}]
    ],
    *[{"a": {"b": value}, "it's": value} for value in [7, 0.1, "é", [["x"]], ["x", 1.50, None]]],
    *[
        {},
        [],
        [1, "a"],
        ["a", {"a": 1}],
        5,
        0.5,
        "a",
        None,
        False,
        {"0": 1},
        {"": {"$": 3}},
        {"": {"$": 4}},
    ],
]
VALUES = {
    "smallint": ["-32768", "-1", "0", "1", "2", "32767"],
    "integer": ["-2147483648", "29", "30", "31", "1000", "2147483647"],
    "bigint": [
        "-9223372036854775808",
        "0",
        "9007199254740992",
        "9007199254740993",
        "9223372036854775807",
    ],
    "real": FLOATS,
    "double precision": [*FLOATS, "5e-324", "1.7976931348623157e308", "0.30000000000000004"],
    "numeric": [
        *FLOATS,
        "0.10",
        "0.09999999999999999999999",
        "0.1000000000000000000001",
        "1e400",
        "-1e-400",
    ],
    "amount": [
        "-0.00005",
        "12345678.9",
        "1234567890123456.7",
        "10000",
        "0.0001",
        "99999999999999.9",
    ],
    "date": [
        "-infinity",
        "4713-01-01 BC",
        "0001-12-31 BC",
        "2000-02-29",
        "2024-03-04",
        "5874897-12-31",
        "infinity",
    ],
    "time": ["00:00", "00:00:00.000001", "08:30", "12:00", "23:59:59.5", "24:00"],
    "timestamp": [
        "-infinity",
        "0044-03-15 12:00 BC",
        "1999-12-31 23:59:59.999999",
        "2024-03-04",
        "294276-12-31",
        "infinity",
    ],
    "timestamptz": [
        "-infinity",
        "1850-06-01 00:00+00",
        "2024-03-04 01:02+05:30",
        "2024-03-04 01:02+00",
        "infinity",
    ],
    "interval": [
        "-1 year",
        "-1 days +02:00",
        "-00:00:00.5",
        "0",
        "30 days",
        "1 month",
        "36 hours",
        "100000 years",
        "178000000 years",
    ],
    "boolean": ["true", "false"],
    "text": TEXTS,
    "varchar(30)": TEXTS,
    "char(22)": TEXTS,
    "name": TEXTS,
    "text COLLATE blind": TEXTS,
    "mood": ["sad", "it's ok", "glad"],
    "strict_mood": ["sad", "it's ok", "glad"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "inet": ["10.0.0.1", "10.0.0.1/8", "::1"],
    "bytea": ["\\x", "\\x00ff", "\\x5c27"],
    "timetz": ["12:00+01", "11:00+00", "00:00-08"],
    "daterange": ["empty", "[2024-03-04,2024-04-03]", "(,2000-01-01)"],
    "numrange": ["[1.0,2)", "[1.00,2)", "empty"],
    "text[]": ["{}", "{a}", "{a,a,b}", "{NULL,b}", '{{a,c},{"it\'s",""}}'],
    "varchar[]": ["{}", "{a}", "{a,b}", '{"a "}'],
    "char(3)[]": ["{a}", '{"a ",b}', "{c}"],
    "words": ["{a}", "{a,b}", "{c}"],
    "integer[]": ["{}", "{1}", "{1,-2}", "{10,NULL}"],
    "real[]": ["{0.7}", "{0.5,NaN}", "{-0,0.1}", "{0}"],
    "date[]": ["{2024-03-04}", "{2024-04-03,infinity}"],
    "boolean[]": ["{t}", "{t,f}", "{f}"],
    "mood[]": ["{sad}", "{glad,sad}", "{}"],
    "inet[]": ["{10.0.0.1}", "{::1,10.0.0.0/8}"],
    "tsvector": ["", "cat:1 dog:2A", "cat", "Cat 'it''s'", "'a b' 'x:*' é", "'back\\\\slash' !"],
    "bit(3)": ["000", "101", "011", "111"],
    "varbit": ["", "1", "01", "0000000011"],
    "jsonb": [json.dumps(document) for document in DOCUMENTS],
    "json": [json.dumps(document) for document in DOCUMENTS],
}
COLUMN = '"Größe ""x"" select"'
ODD_SETTINGS = """
    SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kathmandu';
    SET extra_float_digits = -3; SET bytea_output = escape; SET standard_conforming_strings = off
"""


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
        SELECT vkf_train('m', 't', 'class', method => 'jsm', features => '{x}');
        SET jit = off
    """)
    expression = db.value("SELECT vkf_to_sql('m')")
    assert db.value(f"SELECT bool_and({expression} = class) FROM t WHERE x LIKE 'v59__'")
