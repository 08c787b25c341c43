"""NaN is missing, and a missing value that training never met gives no certainty."""

import pytest

from support import ROOT
from support.agreement import UNIFORM, add_new_rows, check_model, rules, train
from support.mixed import create_mixed


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


def risk(db, row):
    return db.value("SELECT vkf_predict_proba('m', %s::jsonb, true)", [row])


@pytest.mark.parametrize("sql_type", ["real", "float8", "numeric"])
@pytest.mark.parametrize("gap", ["x", "NULL", "'NaN'"])
def test_nan_is_scored_as_null(db, sql_type, gap):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT (CASE WHEN i % 9 = 0 THEN {gap} ELSE x END)::{sql_type} AS x,
            abs(x - 30) + (i % 9 = 0)::int * 200 + u(i, 'e') AS y
        FROM generate_series(1, 900) i, round(100 * u(i, 'x')::numeric, 1) x""")
    train(db)
    add_new_rows(db, "x", ["NaN", "Infinity", "-Infinity", "0", "30", "99"])
    check_model(db)
    value = dict(db.rows("SELECT x::text, vkf_predict_value('m', new.*) FROM new"))
    assert value["NaN"] == value[None] != value["Infinity"]
    assert (value["NaN"] > 150) == (gap != "x")
    assert any("NaN" in rule for rule in rules(db)) == (gap == "'NaN'")


def test_nan_counts_as_null_in_drift_and_in_a_context(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT u(i, 'x') AS x, u(i, 'x') > 0.9 AS y FROM generate_series(1, 1000) i;
        CREATE VIEW later AS SELECT CASE WHEN x < 0.2 THEN 'NaN' ELSE x END AS x, y FROM t""")
    train(db)
    drift = db.row("SELECT * FROM vkf_drift('m', 'later') LIMIT 1")
    assert drift.null_share == db.value("SELECT avg((x = 'NaN')::int)::float8 FROM later")
    assert drift.unseen_share < 0.01
    db.execute("SELECT vkf_train_context('m', vkf_context_agg(l.*, 'y')) FROM later l")
    assert risk(db, '{"x": "NaN"}') == risk(db, '{"x": null}') < 0.1


def test_nan_for_a_column_of_integers_is_missing(db):
    db.execute(
        "CREATE TABLE t AS SELECT i % 100 AS x, i % 100 > 90 AS y FROM generate_series(1, 900) i"
    )
    train(db)
    scored = "SELECT vkf_predict_proba('m', r, true) FROM (SELECT 'NaN'::{} AS x) r"
    found = [db.value(scored.format(sql_type)) for sql_type in ["real", "float8", "numeric"]]
    assert set(found) == {risk(db, '{"x": "NaN"}')} == {risk(db, '{"x": 50}')}


@pytest.mark.parametrize(
    ("columns", "ordinary", "missing"),
    [
        ("amount, z", '{"amount": 500, "z": 0.5}', '{"amount": null, "z": null}'),
        ("jsonb_build_object('a', amount, 'z', z) d", '{"d": {"a": 500, "z": 0.5}}', '{"d": {}}'),
        ("ARRAY[amount, z] v", '{"v": [500, 0.5]}', '{"v": [null, null]}'),
        ("amount::text, z::text", '{"amount": "500", "z": "0.5"}', '{"amount": "?", "z": ""}'),
    ],
)
def test_an_ordinary_row_with_a_missing_value_is_no_fraud(db, columns, ordinary, missing):
    db.execute(f"""
        CREATE TABLE t AS SELECT {columns}, amount < 50 OR amount > 950 OR z > 0.97 AS y
        FROM generate_series(1, 4000) i,
            LATERAL (SELECT 1000 * u(i, 'a'), u(i, 'z')) v (amount, z)""")
    train(db)
    assert risk(db, missing) == pytest.approx(risk(db, ordinary), abs=0.005)
    assert risk(db, missing) < 0.01
    assert not any("NULL" in rule for rule in rules(db))


@pytest.mark.parametrize(
    "value",
    [
        "x",
        "'k' || x / 100",
        "ARRAY[1, x]::real[]",
        "jsonb_build_object('a', x)",
        "date '2020-01-01' + x",
    ],
)
def test_a_few_missing_values_count_as_typical_ones(db, value):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT CASE WHEN i > 2 THEN {value} END AS v, abs(x - 550) + u(i, 'e') AS y
        FROM generate_series(1, 2000) i,
            LATERAL (SELECT (550 + 450 * (2 * u(i, 'x') - 1) ^ 3)::int) v (x)""")
    train(db, options="max_rules => 40")
    db.execute("CREATE TABLE new AS SELECT * FROM t WHERE ctid < '(0,9)'")
    check_model(db)
    assert db.value("SELECT max(vkf_predict_value('m', t.*)) FROM t WHERE v IS NULL") < 80
    unclosed = """
        SELECT count(*)
        FROM vkf_rules('m') r, (SELECT array_agg(vkf_encode('m', t.*)) FROM t) e (rows)
        WHERE intent <> (SELECT bit_and(it) FROM unnest(rows) it WHERE it & premise = premise)"""
    assert db.value(unclosed) == 0


@pytest.mark.parametrize("labels", [2, 5, 200])
def test_a_missing_label_is_the_commonest(db, labels):
    db.execute(f"""
        CREATE TABLE t AS SELECT 'k' || k AS k, hashint4(k) % 100 + u(i, 'e') AS y
        FROM generate_series(1, 4000) i,
            LATERAL (SELECT CASE WHEN i % 3 = 0 THEN 1 ELSE i % {labels} END) v (k)""")
    train(db)
    add_new_rows(db, "k", ["k0", "k1", "never seen"])
    check_model(db)
    value = dict(db.rows("SELECT k, vkf_predict_value('m', new.*) FROM new"))
    assert value[None] == value["k1"]


def test_missing_paths_are_exact_in_sql(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT jsonb_build_object('n', i % 50, 'k', 'k' || i % 4) AS d,
            abs(i % 50 - 10) + 20 * (i % 4) + u(i, 'e') AS y
        FROM generate_series(1, 900) i""")
    train(db)
    add_new_rows(db, "d", ["{}", "[1]", '{"n": "7", "k": 3}', '{"n": null, "k": null}', '{"n": 3}'])
    check_model(db)


def test_absent_nulls_still_have_no_attribute(db):
    db.execute(
        "CREATE TABLE t AS SELECT i % 100 AS x, i % 100 > 90 AS y FROM generate_series(1, 900) i"
    )
    train(db, options="""scales => '{"x": {"nulls": "absent"}}'""")
    assert "1" not in db.value("""SELECT vkf_encode('m', '{"x": null}')::text""")


def test_a_model_of_format_1_reads_as_it_did(db):
    create_mixed(db)
    exported = (ROOT / "tests/formats/1/exported_model.json").read_text()
    db.execute("SELECT vkf_import('m', %s)", [exported])
    encoded = "SELECT vkf_encode('m', %s::jsonb, missing => 'null')::text"
    nan, large, null = (db.value(encoded, [f'{{"pay": {it}}}']) for it in ['"NaN"', 1e9, "null"])
    assert nan == large != null
    of_pay = db.column("SELECT bit FROM vkf_attributes('m') WHERE column_name = 'pay'")
    assert {null[bit] for bit in of_pay} == {"0"}
    assert "NaN" not in db.value("SELECT vkf_to_sql('m')")


@pytest.mark.parametrize("sql_type", ["real", "float8", "numeric"])
def test_a_nan_target_is_no_class(db, sql_type):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT i % 100 AS x,
            CASE WHEN i % 7 < 4 THEN 'NaN' ELSE (i % 100 > 60)::int::{sql_type} END y
        FROM generate_series(1, 700) i""")
    assert train(db).rows_used == 300
    assert db.value("""SELECT vkf_predict_proba('m', '{"x": 90}')""").keys() == {"0", "1"}
    assert db.value("SELECT rows FROM vkf_evaluate('m', 't')") == 300
    context = "(SELECT vkf_context_agg(t.*, 'y') FROM t)"
    assert db.value(f"SELECT rows_used FROM vkf_train_context('m', {context})") == 300
