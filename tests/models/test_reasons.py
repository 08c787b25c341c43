"""Reasons are Shapley values against the average training row, and add up."""

import itertools
import math
from statistics import fmean

import pytest

from support import explanations as of
from support.agreement import train
from support.kept import KEPT, KEPT_SCALES
from support.loans import create_loans
from support.mixed import SCALES_SQL, create_mixed


def test_a_decline_is_explained_by_a_condition_that_the_row_failed(db):
    db.execute("""
        CREATE TABLE t AS SELECT *, NOT (income >= 60 AND debt < 70 AND tenure >= 2) AS y
        FROM generate_series(20, 150, 10) income, generate_series(0, 100, 10) debt,
            generate_series(0, 9) tenure""")
    train(db)
    declines = db.rows("""
        SELECT t.*, r.* FROM t LEFT JOIN vkf_reasons('m', t.*, top => 1) r ON true WHERE y""")
    for row in declines:
        failed = {"income": row.income < 60, "debt": row.debt >= 70, "tenure": row.tenure < 2}
        assert failed[row.column_name] and row.contribution > 0
    assert {row.reason for row in declines} == {"income < 55", "debt >= 65", "tenure < 2"}


def shapley_value(predictions, row, column):
    def worth(known):
        return fmean(it for other, it in predictions if all(other[k] == row[k] for k in known))

    others = [it for it in range(len(row)) if it != column]
    return fmean(
        fmean(worth([*known, column]) - worth(known) for known in itertools.combinations(others, n))
        for n in range(len(row))
    )


@pytest.mark.parametrize("has_classes", [False, True])
def test_reasons_are_the_shapley_values_of_independent_columns(db, has_classes):
    amount = (
        "a * (b = 'x')::int + (c AND d IS NULL AND a > 0)::int * 4 + coalesce(d, 0) * a + n / 3"
    )
    db.execute(f"""
        CREATE TABLE t AS SELECT a, b, c, d, {amount} {"> 4" * has_classes} AS y
        FROM generate_series(0, 3) a, unnest('{{x,y,y,z}}'::text[]) b, unnest('{{t,f}}'::bool[]) c,
            unnest('{{0,1,NULL}}'::int[]) d, generate_series(0.0, 9.0) n""")
    train(db, options="" if has_classes else "task => 'regression'")
    scores = of.log_odds(db, "t", "true") if has_classes else of.scores(db, "t")
    rows = db.rows(f"""
        SELECT a, b, c, d, (SELECT jsonb_object_agg(column_name, contribution)
            FROM vkf_reasons('m', r.*, {"'true'" if has_classes else "NULL"}, NULL))
        FROM t r ORDER BY r.ctid""")
    predictions = list(zip(rows, scores, strict=True))
    assert db.value("SELECT max(cardinality(columns)) FROM t, vkf_explain('m', t.*)") >= 3
    for row in rows[::71]:
        expected = [shapley_value(predictions, row[:4], column) for column in range(4)]
        assert [row[4].get(name, 0) for name in "abcd"] == pytest.approx(expected, abs=1e-9)


def test_columns_that_act_alike_get_equal_shares(db):
    db.execute("""
        CREATE TABLE t AS SELECT a, b, a > 6 AND b > 6 AS y
        FROM generate_series(0, 9) a, generate_series(0, 9) b, generate_series(1, 10)""")
    train(db)
    for value in 0, 9:
        row = f"""'{{"a": {value}, "b": {value}}}'"""
        first, second = db.column(f"SELECT contribution FROM vkf_reasons('m', {row})")
        assert first == pytest.approx(second, rel=0.05) and first > 0


@pytest.mark.parametrize("source", ["mixed", "kept"])
def test_the_reasons_of_every_scale_hold_and_add_up(db, source):
    create_mixed(db, 500)
    db.execute(f"ALTER TABLE mixed RENAME label TO y; {KEPT}")
    train(db, source, f"scales => {SCALES_SQL}" if source == "mixed" else KEPT_SCALES)
    of.check_reasons_hold(db, source)
    log_odds = of.log_odds(db, source, "true")
    mean = of.constant(of.differences(log_odds, of.reasons(db, source, "true")))
    assert mean == pytest.approx(fmean(log_odds))
    every = "SELECT string_agg(DISTINCT reason, '; ') FROM {} r, vkf_reasons('m', r.*)"
    named = {"mixed": ["'t0' = ANY (tags)", "'w3'", '$."n"'], "kept": ["@@ 'p", "v[1]", "hour"]}
    assert all(part in db.value(every.format(source)) for part in named[source])


def test_the_reasons_of_many_classes_add_up_to_the_log_odds(db):
    create_loans(db, "t", 600, "quantity")
    db.execute("ALTER TABLE t ADD y text; UPDATE t SET y = 'c' || width_bucket(loss, 20, 100, 2)")
    train(db, options="exclude => '{loss}'")
    for weight in "weight", "weight * 20":
        db.execute(f"UPDATE m SET weight = {weight}")
        for name in "c0", "c2":
            of.constant(of.differences(of.log_odds(db, "t", name), of.reasons(db, "t", name)))


@pytest.mark.parametrize("options", ["", "loss => 'poisson'", "quantile => 0.9"])
def test_the_reasons_of_a_quantity_add_up_to_the_value(db, options):
    create_loans(db, "t", 600, "quantity")
    db.execute("ALTER TABLE t RENAME loss TO y; UPDATE t SET y = exp(y / 50)")
    train(db, options=options)
    values = db.column("SELECT vkf_predict_value('m', t.*) FROM t ORDER BY ctid")
    mean = math.exp(fmean(map(math.log, values))) if "poisson" in options else fmean(values)
    assert of.constant(of.differences(values, of.reasons(db, "t"))) == pytest.approx(mean)


@pytest.mark.parametrize("method", ["'jsm'", "'classic', hypotheses => 20"])
def test_the_reasons_of_hypotheses_add_up_to_their_votes(db, method):
    create_mixed(db, 60)
    db.execute(f"SELECT vkf_train('m', 'mixed', 'label', {method}, scales => {SCALES_SQL})")
    votes = db.column("""
        SELECT (SELECT coalesce(sum(CASE class WHEN 'true' THEN weight ELSE -weight END), 0)
            FROM vkf_explain('m', r.*)) FROM mixed r ORDER BY ctid""")
    rest = of.differences(votes, of.reasons(db, "mixed", "true"))
    assert of.constant(rest) == pytest.approx(fmean(votes))
    of.check_reasons_hold(db, "mixed")


def test_the_reasons_for_the_class_come_first(db):
    create_loans(db, "t", 600)
    db.execute("SELECT vkf_train('m', 't', 'bad')")
    lists = db.rows("""
        SELECT ARRAY(SELECT contribution FROM vkf_reasons('m', t.*, top => NULL)),
            ARRAY(SELECT contribution FROM vkf_reasons('m', t.*, top => 2)) FROM t""")
    for every, top in lists:
        assert every == sorted(every, key=lambda it: (it < 0, -abs(it))) and top == every[:2]
    assert any(0 < every[0] < -min(every) for every, _ in lists)
