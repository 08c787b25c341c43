"""Plain SQL gives a model's probabilities, and the server can run it for a large model."""

import json

import pytest

from support import expect_error
from support.agreement import train
from support.formats import with_checksum
from support.loans import create_loans
from support.mixed import SCALES_SQL, create_mixed


def check_probabilities(db, source, name, options=""):
    expression = db.value(f"SELECT vkf_to_sql('m', class => '{name}'{options})")
    pairs = db.rows(f"SELECT {expression}, vkf_predict_proba('m', r.*, '{name}') FROM {source} r")
    found, expected = zip(*pairs, strict=True)
    assert len(set(expected)) > 1
    assert found == pytest.approx(expected, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("subquery", [False, True])
@pytest.mark.parametrize("target", ["label", "size"])
def test_probabilities_agree_on_every_row(db, target, subquery):
    create_mixed(db)
    db.execute(f"""
        UPDATE mixed SET size = CASE WHEN age > 45 THEN 'L' WHEN flag THEN size ELSE 'S' END;
        SELECT vkf_train('m', 'mixed', '{target}', class_weight => 'balanced',
            scales => {SCALES_SQL}::jsonb - '{target}');
        INSERT INTO mixed (id, pay, city) VALUES (0, NULL, NULL), (-1, 'NaN', 'new')""")
    names = db.column(f"SELECT DISTINCT {target} FROM mixed WHERE id > 0")
    for weight in "weight", "weight / 3", *["weight * 3"] * 9:
        db.execute(f"UPDATE m SET weight = {weight}")
        for name in names:
            check_probabilities(db, "mixed", name, f", subquery => {subquery}")


def test_a_model_of_twenty_thousand_rules_runs_where_the_server_would_compile_it(db):
    db.execute("""
        CREATE TABLE t AS SELECT 'a' || a AS a, 'b' || b AS b, 'c' || (a + b) % 3 AS y
        FROM generate_series(1, 100) a, generate_series(1, 200) b;
        SELECT vkf_train('m', 't', 'y', method => 'jsm', scales => '{"*": "nominal"}')""")
    exported = db.value("SELECT vkf_export('m')")
    exported["model"]["method"] = "weighted"
    db.execute("SELECT vkf_import('m', %s)", [json.dumps(with_checksum(exported))])
    db.execute("""
        UPDATE m SET weight = id / 100.0 WHERE version = 2;
        CREATE TABLE few AS SELECT * FROM t WHERE a LIKE '%77' AND b LIKE '%7';
        SET jit = on; SET jit_above_cost = 0; SET max_stack_depth = '200kB'""")
    assert db.value("SELECT count(*) FROM vkf_rules('m')") == 20000
    check_probabilities(db, "few", "c1")
    expression = db.value("SELECT vkf_to_sql('m')")
    assert db.value(f"SELECT bool_and({expression} = vkf_predict('m', few.*)) FROM few")


def test_a_long_expression_fits_a_generated_column_on_request(db):
    create_loans(db, "t", 6000, "quantity")
    db.execute("ALTER TABLE t RENAME loss TO y; UPDATE t SET y = income * debt + age * tenure")
    train(db, options="task => 'regression'")
    wrapped, bare = db.row("SELECT vkf_to_sql('m'), vkf_to_sql('m', subquery => false)")
    assert "SELECT" in wrapped and "SELECT" not in bare
    db.execute(f"""
        DELETE FROM t WHERE age > 19;
        ALTER TABLE t ADD guess float8 GENERATED ALWAYS AS ({bare}) STORED""")
    same = f"guess = vkf_predict_value('m', t.*) AND guess = {wrapped}"
    assert db.value(f"SELECT bool_and({same}) FROM t")


def test_bad_input(db):
    db.execute("""
        CREATE TABLE t AS SELECT mod(i, 9) AS x, mod(i, 9) / 5 AS y FROM generate_series(1, 99) i;
        SELECT vkf_train('m', 't', 'y'), vkf_train('jsm', 't', 'y', 'jsm'),
            vkf_train('value', 't', 'y', task => 'regression')""")
    for model, sqlstate, message in [
        ("m", "22023", "7"),
        ("jsm", "0A000", "no probabilities"),
        ("value", "42809", "quantity"),
    ]:
        with expect_error(sqlstate, message):
            db.execute(f"SELECT vkf_to_sql('{model}', class => '7')")
