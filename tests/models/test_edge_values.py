"""Arguments of every type that drivers send, and values at the ends of their ranges."""

import pytest

from support import expect_error


@pytest.mark.parametrize("kind", ["smallint", "integer", "bigint", "numeric(5, 2)", "text"])
def test_a_third_argument_is_a_class(db, kind):
    db.execute("""
        CREATE TABLE t AS SELECT x, (x > 50)::int AS y FROM generate_series(1, 100) x;
        SELECT vkf_train('m', 't', 'y')""")
    call = """vkf_predict_proba('m', '{"x": 70}', """
    chances = db.value(f"SELECT {call} version => 1::smallint)")
    assert db.value(f"SELECT {call} 1::{kind})") == pytest.approx(chances["1"])
    assert db.value(f"SELECT {call} %s)", [1]) == pytest.approx(chances["1"])
    assert db.value(f"SELECT {call} version => 1::bigint)") == chances
    assert db.value("""SELECT vkf_predict_probabilities('m', '{"x": 70}', 1)""") == chances


def test_class_weights_may_be_json(db):
    db.execute("CREATE TABLE t AS SELECT x, (x > 50)::int AS y FROM generate_series(1, 100) x")
    fit = """SELECT vkf_fit(vkf_context_agg(t.*, 'y'), class_weight => '{{"1": 3}}'{}) FROM t"""
    models = [db.value(fit.format(cast)) for cast in ["", "::text", "::json", "::jsonb"]]
    assert models == [models[0]] * 4
    assert models[0] != db.value("SELECT vkf_fit(vkf_context_agg(t.*, 'y')) FROM t")


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_the_unit_does_not_matter(db, loss):
    train = f"SELECT score FROM vkf_train('m', 't', 'y', loss => '{loss}')"
    table = """DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT mod(i, 20) AS x,
        (1 + (mod(i, 20) > 9)::int * 4 + mod(i * 7919, 101) / 100.0)::float8 * {} AS y
        FROM generate_series(1, 600) i"""
    for unit in [1, 1e-120, 1e-139, 1e99]:
        db.execute(table.format(unit))
        assert db.value(train) > 0.9
        predicted = db.value("""SELECT vkf_predict_value('m', '{"x": 15}')""")
        assert predicted / unit == pytest.approx(5.5, 0.02)
    db.execute(table.format(1e-200))
    with expect_error("22003", "1e-140"):
        db.execute(train)


@pytest.mark.parametrize("weight", [1e-300, 1e-200, 1, 1e100])
def test_only_the_ratios_of_weights_matter(db, weight):
    rows = "(VALUES (true, 0.9), (false, 0.5), (true, 0.2), (false, 0.1)) v (y, p)"
    metrics = db.row(f"SELECT (vkf_metrics(y, p, {weight})).* FROM {rows}")
    assert (metrics.auc, metrics.average_precision) == pytest.approx((0.75, 5 / 6))


@pytest.mark.parametrize("rows", ["('true', '1'), ('1', 'true')", "('1.0', '1'), ('0', '0.0')"])
def test_texts_that_differ_are_two_classes(db, rows):
    assert db.value(f"SELECT (vkf_metrics(a, p)).accuracy FROM (VALUES {rows}) v (a, p)") == 0


def test_points_count_positions_from_an_arrays_start(db):
    db.execute("""
        CREATE TABLE t AS SELECT ARRAY[i / 900.0, mod(i * 7, 13)]::float8[] AS v, i > 600 AS y
        FROM generate_series(1, 900) i;
        SELECT vkf_train('m', 't', 'y', max_conditions => 1)""")
    lines = db.rows("SELECT rule, points FROM vkf_scorecard('m')")
    points = " + ".join(f"CASE WHEN {rule} THEN {points} ELSE 0 END" for rule, points in lines)
    rows = "(VALUES ('{0.9,0}'::float8[]), ('[0:1]={0.9,0}'), ('{0.1,0}')) x (v)"
    usual, shifted, other = db.column(f"SELECT {points} FROM {rows}")
    assert usual == shifted != other
    db.execute("UPDATE m SET weight = 1e5 WHERE id = 1")
    assert "&times;inf" not in db.value("SELECT vkf_report('m')")


@pytest.mark.parametrize("value", ['"\\u0000"', "1e1000000"])
def test_json_that_jsonb_cannot_hold_names_its_column(db, value):
    db.execute(f"""
        CREATE TABLE t AS SELECT mod(i, 2) = 0 AS y,
            format('{{"a": %s}}', CASE i WHEN 5 THEN '{value}' ELSE '1' END)::json AS doc
        FROM generate_series(1, 100) i""")
    with expect_error("22003" if value[0] == "1" else "22P05", 'column "doc"'):
        db.execute("SELECT vkf_train('m', 't', 'y')")
