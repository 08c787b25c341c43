"""Rules stay exact SQL when an order or a taxonomy lists labels that the column's type lacks."""

import json

import pytest

from support import expect_error

TYPES = """
    CREATE TYPE kind AS ENUM ('cat', 'dog', 'bird');
    CREATE DOMAIN strict_kind AS kind;
    CREATE DOMAIN digit AS smallint CHECK (VALUE < 10);
    CREATE TYPE coded AS ENUM ('cat', 'dog', 'bird');
    CREATE FUNCTION code(coded) RETURNS text STRICT RETURN nullif(left(format('%s', $1), 1), 'b');
    CREATE CAST (coded AS text) WITH FUNCTION code"""
UUIDS = [f"{letter}0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11" for letter in "ABC"]
# Three values each, mostly spelled otherwise than the server prints them.
VALUES = {
    "kind": ["cat", "dog", "bird"],
    "strict_kind": ["cat", "dog", "bird"],
    "smallint": ["+1", "02", " 3"],
    "digit": [1, 2, 3],
    "bigint": [-(2**63), 7, 2**63 - 1],
    "boolean": ["t", "off"],
    "real": ["0.70", 1e-6, "16777217"],
    "double precision": [1e-8, "1E-6", "inf"],
    "numeric": [1e-8, "2.50", "1e30"],
    "date": ["2024-1-2", "20240103", "March 4, 2024"],
    "time": ["8:30", "1:00 PM", "24:00"],
    "timestamptz": ["2024-03-04T01:02+05:30", "2024-03-05 00:00Z", "-infinity"],
    "interval": ["1 month", "36 hours", "P1Y"],
    "uuid": UUIDS,
    "bytea": ["\\x00FF", "a", ""],
    "char(5)": ["a ", "b", "c  "],
    "name": ["a" * 63, "b", "c"],
    "daterange": ["[2024-03-04,2024-04-03]", "empty", "(,2000-01-01)"],
    "inet": ["10.0.0.1/32", "10.0.0.0/8", "::1/128"],
    "text": ["a", "A", "a "],
}
STRAYS = ["north", "it's */ \\", "99999999999999999999", "-70000", "2.25", "1e999", "NaN"]


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(TYPES)
    return module_db


def fill(db, sql_type, values):
    db.execute(f"DROP TABLE IF EXISTS t, m; CREATE TABLE t (x {sql_type}, y boolean)")
    for index, value in enumerate([*values, None]):
        insert = f"INSERT INTO t SELECT %s::text::{sql_type}, %s FROM generate_series(1, 30)"
        db.execute(insert, [None if value is None else str(value), index == 0])


def scale(name, values):
    if name == "order":
        return {"order": [STRAYS[0], values[0], *STRAYS[1:], *values[1:]]}
    parents = {str(values[0]): STRAYS, str(values[1]): ["south"], "absent": ["north", "south"]}
    return {"taxonomy": parents}


def count(db, rule):
    return db.value(f"SELECT count(*) FROM t WHERE {rule}")


def check_context(db, context):
    found = db.rows("SELECT * FROM vkf_context_attributes(%s::vkf_context)", [context])
    for row in found:
        assert count(db, row.rule) == count(db, row.attribute) == row.support, row
    assert len({row.attribute for row in found}) == len(found)
    return found


@pytest.mark.parametrize("name", ["order", "taxonomy"])
@pytest.mark.parametrize("sql_type", VALUES)
def test_rules_are_exact(db, sql_type, name):
    fill(db, sql_type, VALUES[sql_type])
    scales = json.dumps({"x": scale(name, VALUES[sql_type])})
    check_context(db, db.value("SELECT vkf_context_agg(t.*, 'y', %s)::text FROM t", [scales]))
    for method in "weighted", "jsm":
        db.execute("SELECT vkf_train('m', 't', 'y', method => %s, scales => %s)", [method, scales])
        for row in db.rows("SELECT * FROM vkf_rules('m')"):
            assert count(db, row.rule) == row.support + row.counter_examples
        expression = db.value("SELECT vkf_to_sql('m')")
        assert count(db, f"{expression} = y::text") == count(db, "true")
        assert count(db, "vkf_predict('m', t.*) = y::text") == count(db, "true")


@pytest.mark.parametrize(
    ("sql_type", "values", "misspelt"),
    [
        ("integer", [1, 2], "02"),
        ("boolean", [True, False], "no"),
        ("real", [0.5, 0.25], "25e-2"),
        ("char(3)", ["a", "b"], "b "),
        ("uuid", [UUIDS[0].lower(), UUIDS[1]], UUIDS[1]),
    ],
)
def test_a_stored_label_in_another_spelling_matches_nothing(db, sql_type, values, misspelt):
    """Release 0.1.0 stored labels as they were written."""
    fill(db, sql_type, values)
    placeholder = "z" * len(misspelt)
    taxonomy = {str(values[0]): ["north"], placeholder: ["north"]}
    built = "SELECT vkf_context_send(vkf_context_agg(t.*, 'y', %s)) FROM t"
    stored = db.value(built, [json.dumps({"x": {"taxonomy": taxonomy}})])
    stored = stored.replace(placeholder.encode(), misspelt.encode())
    found = check_context(
        db, db.value("SELECT translate(encode(%s, 'base64'), E'\\n', '')", [stored])
    )
    assert [row.support for row in found if "north" in row.attribute] == [30]


def test_spellings_of_one_value_are_united(db):
    fill(db, "boolean", [True, False])
    scales = json.dumps({"x": {"taxonomy": {"t": ["a"], "true": ["b", "yes"]}}})
    found = check_context(
        db, db.value("SELECT vkf_context_agg(t.*, 'y', %s)::text FROM t", [scales])
    )
    assert [row.attribute for row in found][:3] == ["x /* a */", "x /* b */", "NOT x"]
    with expect_error("22023", "each of them once"):
        db.execute("""SELECT vkf_context_agg(t.*, 'y', '{"x": {"order": ["t", "yes"]}}') FROM t""")


def test_an_enum_with_a_cast_of_its_own(db):
    fill(db, "coded", VALUES["kind"])
    assert len(check_context(db, db.value("SELECT vkf_context_agg(t.*, 'y')::text FROM t"))) == 3


def test_a_cast_is_called_with_the_rights_of_the_caller(db, new_role):
    query = "SELECT vkf_itemset_agg(ARRAY['cat'::coded])"
    db.execute("REVOKE EXECUTE ON FUNCTION code FROM PUBLIC")
    with db.connect(new_role()) as user, expect_error("42501", "function code"):
        user.execute(query)


@pytest.mark.parametrize("sql_type", ["smallint", "integer", "bigint"])
def test_cuts_beyond_the_range_of_the_type(db, sql_type):
    fill(db, sql_type, [-5, 0, 5])
    scales = json.dumps({"x": {"cuts": [-1e30, -70000, 0, 2**31, 1e30]}})
    check_context(db, db.value("SELECT vkf_context_agg(t.*, 'y', %s)::text FROM t", [scales]))
