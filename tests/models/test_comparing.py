"""vkf_compare, and the drift of a prediction, against the same in plain SQL."""

import pytest

from support import expect_error
from support.loans import WAYS, create_loans, target_of, train


@pytest.mark.parametrize("way", ["weighted", "quantity", "classic"])
def test_a_comparison_agrees_with_the_predictions(db, way):
    create_loans(db, way=way)
    create_loans(db, "other", 500, way=way, seed=1)
    first = train(db, way=way)
    train(db, "other", way=way, options="activate => false")
    target = target_of(way)
    db.execute(f"UPDATE loans SET {target} = NULL WHERE age < 25")
    claim = {
        "weighted": "vkf_predict_proba('m', l.*, true, version => {})",
        "quantity": "vkf_predict_value('m', l.*, version => {})",
        "classic": "(vkf_predict('m', l.*, version => {}) IS NOT DISTINCT FROM 'true')::integer",
    }[way]
    decision = "NULL::text" if way == "quantity" else "vkf_predict('m', l.*, version => {})"
    plain = db.row(f"""
        SELECT avg(a)::float8, avg(b)::float8, avg(abs(a - b))::float8,
            avg((c IS DISTINCT FROM d)::integer)::float8
        FROM (SELECT {claim.format(2)} a, {claim.format(1)} b, {decision.format(2)} c,
            {decision.format(1)} d FROM loans l) p""")
    found = db.row("SELECT * FROM vkf_compare('m', 'loans')")
    assert (found.rows, found.metric) == (2000, first.metric)
    assert (found.mean, found.other_mean) == pytest.approx(plain[:2])
    assert found.mean_difference == pytest.approx(plain[3 if way == "classic" else 2])
    assert found.changed == (None if way == "quantity" else pytest.approx(plain[3]))
    score = f"SELECT {found.metric} FROM vkf_evaluate('m', 'loans', version => %s)"
    assert [found.score, found.other_score] == [db.value(score, [it]) for it in (2, 1)]
    assert found.rules_kept == db.value("""
        SELECT count(*) FROM vkf_rules('m', 2) a WHERE EXISTS (
            SELECT FROM vkf_rules('m', 1) b
            WHERE (b.class, b.rule) IS NOT DISTINCT FROM (a.class, a.rule))""")
    db.execute(f"ALTER TABLE loans DROP {target}")
    assert db.row("SELECT * FROM vkf_compare('m', 'loans')") == (*found[:6], None, None, found[8])
    db.execute("TRUNCATE loans")
    assert db.row("SELECT * FROM vkf_compare('m', 'loans')")[:5] == (0, None, None, None, None)


def test_versions_may_have_other_columns_but_not_another_target(db):
    create_loans(db)
    train(db, options="features => '{debt}'")
    train(db, options="features => '{income, tenure}', activate => false")
    assert db.row("SELECT changed > 0.1, rules_kept FROM vkf_compare('m', 'loans')") == (True, 0)
    db.execute("SELECT vkf_train('m', 'loans', 'income', activate => false)")
    with expect_error("22023", "different things"):
        db.execute("SELECT vkf_compare('m', 'loans')")


def test_the_report_shows_what_a_retraining_compared(db):
    create_loans(db)
    train(db)
    db.execute("DELETE FROM loans WHERE age = 18; SELECT vkf_retrain('m')")
    found = db.row("SELECT * FROM vkf_compare('m', 'loans', 2, 1)")
    page = db.value("SELECT vkf_report('m')")
    assert f"word for word: {found.rules_kept} of" in page
    assert f"On {found.rows:,} rows of the source, {found.changed:.1%} of the decisions" in page


@pytest.mark.parametrize("way", WAYS)
def test_the_prediction_has_a_drift_of_its_own(db, way):
    create_loans(db, way=way)
    create_loans(db, "later", way=way, seed=1)
    train(db, way=way)
    drift = f"SELECT psi FROM vkf_drift('m', 'later') WHERE column_name = '{target_of(way)}'"
    db.execute(f"ALTER TABLE later DROP {target_of(way)}")
    assert db.value(drift) < 0.05
    db.execute("UPDATE later SET debt = debt / 5")
    assert db.value(drift) > 0.25
