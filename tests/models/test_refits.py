"""A refit keeps a version's rules, and fits their weights and counts anew."""

import pytest

from support import expect_error
from support.agreement import check_listed_rules
from support.kept import KEPT, KEPT_SCALES
from support.loans import create_loans, score_on, train
from support.mixed import SCALES_SQL, create_mixed

RULES = "SELECT class, rule FROM vkf_rules('m') ORDER BY id"
ROWS = "SELECT * FROM vkf_rules('m') ORDER BY id"


def refit(db):
    """Activates the new version, whatever the guard says."""
    result = db.row("SELECT * FROM vkf_retrain('m', refit => true)")
    db.execute("SELECT vkf_activate('m', %s)", [result.version])
    return result


def check_counts(db, target):
    for rule in (it for it in db.rows(ROWS) if "1" in it.premise):
        is_own = "true" if rule[1] is None else f"{target}::text = '{rule[1]}'"
        counts = f"""
            SELECT count(*) FILTER (WHERE {is_own}), count(*) FILTER (WHERE NOT {is_own})
            FROM loans WHERE {rule.rule}"""
        assert db.row(counts) == (rule.support, rule.counter_examples), rule.rule


@pytest.mark.parametrize(
    ("way", "options"),
    [
        ("weighted", ""),
        ("weighted", "max_rules => 10, class_weight => 'balanced'"),
        ("weighted", "max_conditions => 1"),
        ("quantity", ""),
        ("quantity", "quantile => 0.8"),
    ],
)
def test_one_percent_more_rows_change_little(db, way, options):
    create_loans(db, rows=4000, way=way)
    create_loans(db, "more", 40, way=way, seed=1)
    train(db, way=way, options=options)
    before = db.rows(RULES)
    db.execute("INSERT INTO loans TABLE more")
    result = refit(db)
    assert (result.activated, result.rows_used, db.rows(RULES)) == (True, 4040, before)
    check_counts(db, "bad" if way == "weighted" else "loss")
    compared = db.row("SELECT * FROM vkf_compare('m', 'loans', 2, 1)")
    assert compared.rules_kept == len(before) and compared.mean_difference > 0
    assert compared.changed < 0.01 if way == "weighted" else compared.mean_difference < 0.5


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize(
    "change", ["loss * 2", "loss * 100", "loss / 1e6", "loss + 1000", "loss + debt"]
)
def test_the_weights_follow_a_real_change(db, loss, change):
    create_loans(db, rows=4000, way="quantity")
    db.execute("UPDATE loans SET loss = loss + 100")
    train(db, way="quantity", options=f"loss => '{loss}'")
    db.execute(f"UPDATE loans SET loss = {change}")
    trained = train(db, way="quantity", options=f"loss => '{loss}'", model="anew")
    assert not refit(db).activated
    assert score_on(db, "loans", "d2") > trained.score - 0.04


def test_deletions_and_directions_stay(db):
    create_loans(db, rows=4000)
    train(db, options="""max_rules => 12, monotone => '{"debt": 1}'""")
    db.execute("DELETE FROM m WHERE id = 2")
    db.execute("""
        UPDATE m SET weight = -weight
        WHERE id = (SELECT min(id) FROM vkf_rules('m') WHERE rule LIKE '%debt%')""")
    before = db.rows(RULES)
    db.execute("UPDATE loans SET debt = 100 - debt")
    db.notices.clear()
    refit(db)
    assert db.rows(RULES) == before and not any("hand edits" in it for it in db.notices)
    kept = db.row("SELECT edited, options -> 'monotone' FROM vkf_versions('m', true)")
    assert kept == (False, {"debt": 1})


def test_counts_are_exact_with_values_that_training_never_met(db):
    create_loans(db, rows=3000)
    db.execute("""
        ALTER TABLE loans ALTER debt TYPE text USING chr(97 + debt::integer / 20),
            ALTER tenure TYPE text USING 't' || round(income / 3)""")
    train(db)
    before = db.rows(RULES)
    db.execute("""
        UPDATE loans SET debt = 'new', tenure = 'new' WHERE age < 22;
        UPDATE loans SET debt = NULL, income = NULL WHERE age > 74""")
    refit(db)
    assert db.rows(RULES) == before
    check_counts(db, "bad")
    db.execute("UPDATE loans SET income = 'NaN' WHERE age = 50")
    refit(db)
    check_counts(db, "bad")


def test_every_scale_gives_the_same_counts_and_intents_on_the_same_rows(db):
    create_mixed(db, 1200)
    db.execute(f"SELECT vkf_train('m', 'mixed', 'label', scales => {SCALES_SQL})")
    facts = "SELECT id, rule, support, counter_examples, intent FROM vkf_rules('m') ORDER BY id"
    before = db.rows(facts)
    assert refit(db).activated and db.rows(facts) == before
    check_listed_rules(db, "mixed")


def test_classes_may_come_and_go(db):
    create_loans(db)
    db.execute("ALTER TABLE loans ALTER bad TYPE text USING bad::text || (age > 40)::text")
    train(db)
    before = db.rows(RULES)
    db.execute("UPDATE loans SET bad = 'other' WHERE bad = 'truefalse'")
    assert not refit(db).activated and db.rows(RULES) == before
    check_counts(db, "bad")
    share = (
        "SELECT avg(vkf_predict_proba('m', l.*, 'other') - (bad = 'other')::integer) FROM loans l"
    )
    assert abs(db.value(share)) < 0.05
    assert "NaN" not in db.value("SELECT vkf_report('m')")
    assert db.value("SELECT hypotheses FROM vkf_import('copy', vkf_export('m'))") == len(before)


def test_the_score_is_that_of_the_training_until_it_no_longer_holds(db):
    create_loans(db, rows=4000)
    trained = train(db)
    assert refit(db).score == trained.score
    assert "those of the training that found the rules" in db.value("SELECT vkf_report('m')")
    db.execute("UPDATE loans SET bad = NOT bad WHERE random() < 0.3")
    assert refit(db).score < trained.score - 0.1


def test_validation_rows_measure_a_refit(db):
    create_loans(db)
    create_loans(db, "later", seed=1)
    train(db, options="validation => 'later'")
    db.execute("DELETE FROM later WHERE age < 30")
    assert refit(db).score == pytest.approx(score_on(db, "later"))


def test_only_weighted_rules_have_weights_to_fit(db):
    create_loans(db, way="classic")
    train(db, way="classic")
    with expect_error("22023", "refit"):
        refit(db)


@pytest.mark.parametrize("options", ["", ", max_rules => 25", ", quantile => 0.9"])
def test_the_same_rows_give_the_same_weights(db, options):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE skewed AS SELECT x, x ^ 2 / 50 + 100 * random() AS y
        FROM (SELECT round(30 / sqrt(random() + 0.001)) AS x FROM generate_series(1, 2000)) t;
        SELECT vkf_train('m', 'skewed', 'y'{options})""")
    before = db.rows(ROWS)
    assert refit(db).activated and db.rows(ROWS) == before


def test_parallel_workers_read_every_kind_of_column(db):
    db.execute(f"{KEPT}; SELECT vkf_train('m', 'kept', 'y', {KEPT_SCALES})")
    before = db.rows(ROWS)
    db.execute("""
        SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0;
        SET parallel_tuple_cost = 0""")
    assert refit(db).activated and db.rows(ROWS) == before


def test_a_column_of_whole_numbers_must_stay_one(db):
    create_loans(db)
    db.execute("ALTER TABLE loans ALTER debt TYPE integer")
    train(db)
    db.execute("ALTER TABLE loans ALTER debt TYPE numeric")
    with expect_error("42804", "whole numbers"):
        refit(db)
