"""Numbers and dates are learned as such, whatever type holds them."""

import json
import random

import pytest

from support import Session, expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_listed_rules,
    check_model,
    check_new_rows,
    scales,
    train,
)
from support.currencies import offer_currencies
from support.kept import KEPT

# A column's value, from the whole number `n` of 0 to 999.
TEXTS = {
    "numbers": "(n / 8.0 - 40)::float8::text",
    "dates": "to_char(date '1999-01-01' + n, 'YYYY-MM-DD')",
    "timestamps": """to_char(date '1999-01-01' + n * interval '23:01', 'YYYY-MM-DD"T"HH24:MI')""",
    "zoned": "to_char(date '1999-01-01' + n * interval '23:01', 'YYYY-MM-DD HH24:MI:SS+05:30')",
}
AWKWARD = [
    *[
        "",
        " ",
        "-",
        "+.5",
        "5.",
        " 7 ",
        "7\n",
        "\t7",
        "1e2",
        "1E-99",
        "1e100",
        "1_000",
        "0x1F",
        "٣",
    ],
    *["NaN", "Infinity", "1,5", "9" * 80, "9" * 81, "9" * 200_000, "0." + "0" * 40 + "1", "-0"],
    *["-0.12499999999999999999999", "1249999999999999999999999e-23", "today", "infinity"],
    *["2000-02-29", "1900-02-29", "2100-02-29", "2001-04-31", "0000-01-01", "2000-13-01"],
    *["2000-1-1", "9999-12-31 23:59:59.9999996", "2000-01-01 24:00", "2000-06-01 10:00:60"],
    *[
        "2000-06-01T10:00Z",
        "2000-06-01 10:00-0530",
        "2000-06-01 10:00+16",
        "1000-01-01T00:00+15:59",
    ],
]
# The ways of holding a number that has two decimals.
HOLDERS = [
    "(100 * {})::integer",
    "{}::numeric",
    "{}::real",
    "{}::float8",
    "{}::money",
    "{}::text",
    "{}::char(12)",
    "{}::amount",
    "jsonb_build_object('field', {})",
    "ARRAY[1, {}]::float8[]",
    "ARRAY[{}]",
]


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


def create(db, value, rows=1000):
    db.execute(f"""
        CREATE TABLE t AS SELECT {value} AS x, abs(n - 300) + 99 * (n % 7 = 0)::int + u(i, 'e') AS y
        FROM generate_series(1, {rows}) i, LATERAL (SELECT floor(1000 * u(i, 'n'))::int) v (n)""")


def mutated(text, rng):
    place = rng.randrange(len(text))
    return text[:place] + rng.choice([*"0123456789-+.:eTZ ", "", "00"]) + text[place + 1 :]


@pytest.mark.parametrize(
    ("kind", "sql_type"), [*((kind, "text") for kind in TEXTS), ("numbers", "bpchar")]
)
def test_text_is_read_as_sql_reads_it(db, kind, sql_type):
    create(db, f"({TEXTS[kind]})::{sql_type}")
    train(db, options="max_rules => 20")
    assert db.notices[0] == f'reading "x" as {kind.replace("zoned", "timestamps")}'
    assert db.value("SELECT r2 FROM vkf_evaluate('m', 't')") > 0.8
    rng = random.Random(kind)
    add_new_rows(db, "x", AWKWARD)
    check_model(db)
    add_new_rows(db, "x", [mutated(text, rng) for text in db.column("SELECT x FROM t")])
    check_new_rows(db, "new")


def test_blanks_and_stand_ins_are_missing(db):
    create(db, "CASE n % 14 WHEN 0 THEN ' ' WHEN 7 THEN 'n/a' ELSE n::text END")
    train(db)
    assert scales(db) == {"x": "interval"}
    add_new_rows(db, "x", ["", "n/a", "soon", "300"])
    check_model(db)
    assert db.value("SELECT count(DISTINCT vkf_predict_value('m', new.*)) FROM new") == 2
    assert 0.1 < db.value("SELECT null_share FROM vkf_drift('m', 't') LIMIT 1") < 0.2
    typed = "SELECT vkf_predict_value('m', r) FROM (SELECT 300 AS x) r"
    assert db.value(typed) == db.value("""SELECT vkf_predict_value('m', '{"x": 300}')""") < 100


@pytest.mark.parametrize(
    "value", ["lpad((n / 10)::text, 3, '0')", "(ARRAY['2', '3', '4', 'more'])[1 + n / 250]"]
)
def test_codes_stay_nominal(db, value):
    create(db, value)
    train(db)
    assert (scales(db), db.notices) == ({"x": "nominal"}, [])


@pytest.mark.parametrize("value", ["i::text", "(5550000000 + 7919 * i)::text"])
def test_identifiers_held_as_text_are_left_out(db, value):
    create(db, f"n, {value}")
    train(db)
    assert db.notices == ['leaving out identifiers "x"']


def test_a_scale_overrides_the_reading(db):
    create(db, "CASE WHEN n < 50 THEN 'code ' || n ELSE (n / 10)::text END")
    for scale, expected in [("interval", "interval"), ({"cuts": [30]}, "cuts"), ({}, "nominal")]:
        train(db, options=f"scales => '{json.dumps({'x': scale})}'")
        assert (scales(db), db.notices) == ({"x": expected}, [])
    db.execute("DELETE FROM t WHERE x ~ 'code'")
    train(db, options="""scales => '{"*": "nominal"}'""")
    assert (scales(db), db.notices) == ({"x": "nominal"}, [])
    train(db, options="""scales => '{"*": {"bins": 4}}'""")
    assert scales(db) == {"x": "bins"}
    db.execute("UPDATE t SET x = 'no number'")
    with expect_error("42804", 'scale "interval" does not fit'):
        train(db, options="""scales => '{"x": "interval"}'""")


def test_the_reading_does_not_follow_the_order_of_the_rows(db):
    create(db, "CASE WHEN i = 5000 THEN '007' ELSE (n / 10)::text END", rows=5000)
    for order in ["ASC", "DESC"]:
        db.execute(f"CREATE OR REPLACE VIEW v AS SELECT * FROM t ORDER BY ctid {order}")
        train(db, "v")
        assert scales(db) == {"x": "nominal"}


def test_a_context_keeps_its_defaults_by_type(db):
    create(db, "n::money AS price, n::text", rows=50)
    context = "(SELECT vkf_context_agg(t.*, 'y') FROM t)"
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context}::text::vkf_context)")
    assert {(row.column_name, row.scale) for row in found} == {
        ("price", "interval"),
        ("x", "nominal"),
    }
    assert all(db.value(f"SELECT count(*) FROM t WHERE {it.rule}") == it.support for it in found)


def test_money_is_a_number(db):
    create(db, "(n / 4.0 - 50)::money")
    assert train(db).score > 0.85
    add_new_rows(db, "x", ["-92233720368547758.08", "92233720368547758.07", "24.99", "25", "0"])
    check_model(db)
    scored = "SELECT vkf_predict_value('m', r) FROM (SELECT 25::{} AS x) r"
    in_json = db.value("""SELECT vkf_predict_value('m', '{"x": 25}')""")
    assert db.value(scored.format("money")) == db.value(scored.format("numeric")) == in_json
    with expect_error("22P02", 'invalid value "much" for column "x"'):
        db.execute("""SELECT vkf_predict_value('m', '{"x": "much"}')""")


def test_a_scale_lists_money_as_it_is_printed(db):
    create(db, "(5 * (n / 500))::money")
    train(db, options="""scales => '{"x": {"order": ["$5.00", 0]}}'""")
    check_listed_rules(db)


def test_a_money_target_is_a_number(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT i % 3 AS x, (2.5 + i % 3)::money AS y FROM generate_series(1, 300) i""")
    train(db, options="task => 'regression'")
    assert db.value("""SELECT vkf_predict_value('m', '{"x": 2}')""") == pytest.approx(4.5, abs=0.05)
    assert db.value("SELECT mae FROM vkf_evaluate('m', 't')") < 0.05
    db.execute("DROP TABLE m")
    train(db)
    assert db.value("""SELECT vkf_predict('m', '{"x": 2}')""") == "4.5"
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 't')") == 1


def test_money_is_scored_alike_in_every_locale(installation, new_cluster, monkeypatch):
    offer_currencies(installation, monkeypatch)
    with Session(new_cluster()) as db:
        db.execute(f"CREATE EXTENSION vkf_pg; {UNIFORM}")
        create(db, "(n * 2.25)::money")
        train(db, options="max_rules => 40")
        scored = "SELECT vkf_predict_value('m', {}) FROM t"
        queries = [scored.format(row) for row in ["t.*", "to_jsonb(t)"]]
        queries.append(f"""SELECT {db.value("SELECT vkf_to_sql('m')")} FROM t""")
        expected = db.column(queries[0])
        for name in ["two", "none", "three"]:
            db.execute(f"SET lc_monetary = '{name}'")
            assert db.value("SELECT 1::money::text").endswith(" E")
            assert [db.column(query) for query in queries] == [expected] * 3


@pytest.mark.parametrize("seed", range(2))
def test_the_types_of_the_columns_do_not_matter(db, seed):
    rng = random.Random(seed)
    a, b, c = (f"round(({rng.choice([9, 400])} * u(i, '{it}{seed}'))::numeric, 2)" for it in "abc")
    db.execute(f"""
        CREATE DOMAIN amount AS numeric(8, 2);
        CREATE TABLE plain AS
        SELECT i, {a} AS a, {b} AS b, {c} AS c, (u(i, 'a{seed}') > 0.7
            OR u(i, 'b{seed}') + u(i, 'c{seed}') < 0.6) <> (u(i, 'noise') < 0.05) AS y
        FROM generate_series(1, 6000) i""")

    def quality(holders):
        columns = ", ".join(
            f"{it.format(name)} AS {name}" for it, name in zip(holders, "abc", strict=True)
        )
        db.execute(f"""
            DROP VIEW IF EXISTS t, later;
            CREATE VIEW t AS SELECT {columns}, y FROM plain WHERE i <= 3000;
            CREATE VIEW later AS SELECT {columns}, y FROM plain WHERE i > 3000""")
        train(db)
        return db.row("SELECT accuracy, log_loss FROM vkf_evaluate('m', 'later')")

    expected = quality(["{}"] * 3)
    assert expected.accuracy > 0.92
    mixtures = [rng.sample(HOLDERS, 3) for _ in range(4)]
    for holders in [[holder] * 3 for holder in HOLDERS] + mixtures:
        assert quality(holders) == pytest.approx(expected, abs=0.012), holders


def test_a_cross_table_has_one_attribute_for_each_column(db):
    db.execute("""
        CREATE TABLE t (name text, swims char(4), flies boolean, "lays eggs" integer);
        INSERT INTO t VALUES ('duck', 'X', true, 1), ('carp', 'x', false, 1), ('bat', '', true, 0),
            ('cat', NULL, NULL, NULL), ('eel', '1', false, 2), ('ray', 'TRUE', false, 0)""")
    context = """(SELECT vkf_context_agg(t.*, NULL, '{"*": "flag", "name": "key"}') FROM t)"""
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context}::text::vkf_context)")
    expected = [("swims", 4), ("flies", 2), ("lays eggs", 2)]
    assert [(row.attribute, row.support) for row in found] == expected
    assert all(db.value(f"SELECT count(*) FROM t WHERE {it.rule}") == it.support for it in found)
    db.execute("""
        CREATE TABLE u AS SELECT swims, flies, "lays eggs", length(name) + u(i, name) AS y
        FROM t, generate_series(1, 50) i;
        DROP TABLE t; ALTER TABLE u RENAME TO t""")
    train(db, options="""scales => '{"*": "flag"}'""")
    check_new_rows(db, "t")


def test_a_target_of_text_is_a_quantity_on_request(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT i % 50 AS x, CASE WHEN i % 7 = 1 THEN '' ELSE ' ' || 100 + i % 50 / 2 END AS y
        FROM generate_series(1, 700) i""")
    train(db, options="max_rules => 30")
    assert db.notices == ['taking the 26 values of target "y" for classes']
    db.execute("DROP TABLE m")
    result = train(db, options="task => 'regression'")
    assert (result.rows_used, result.score > 0.95) == (600, True)
    assert db.value("SELECT rows FROM vkf_evaluate('m', 't')") == 600


@pytest.mark.parametrize(
    "name", ["'the shop number ' || k", "CASE k WHEN 0 THEN 'n/a' ELSE k::text END"]
)
def test_a_group_is_taken_by_its_text(db, name):
    db.execute(f"""
        CREATE TABLE t AS SELECT {name} AS shop, k + u(i, 'x') AS x, u(k, 'y') > 0.5 AS y
        FROM generate_series(1, 900) i, mod(i, 300) k""")
    assert train(db, options="group_by => 'shop'").score < 0.7
    assert not any("reading" in notice for notice in db.notices)


def test_the_order_of_the_rows_does_not_change_the_model(db):
    db.execute(f"{KEPT}; CREATE VIEW reversed AS SELECT * FROM kept ORDER BY ctid DESC")
    train(db, "kept")
    first = db.value("SELECT vkf_export('m')")
    train(db, "reversed")
    assert db.value("SELECT vkf_export('m')") == first


def test_validation_rows_are_found_in_the_source(db):
    db.execute(f"{KEPT}; CREATE VIEW later AS SELECT * FROM kept LIMIT 90")
    train(db, "kept", "validation => 'later'")
    assert any(notice.startswith("90 rows of the source") for notice in db.notices)
