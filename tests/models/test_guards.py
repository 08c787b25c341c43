"""A bare vkf_retrain holds back an abrupt change, and nothing else."""

import re

import pytest

from support.loans import WAYS, create_loans, score_on, shuffle, target_of, train


def retrain(db, options=""):
    return db.row(f"SELECT * FROM vkf_retrain('m'{options and ', '}{options})")


def objection(db, change, options=""):
    """Why a retraining after this change is rejected, or None. Both are undone."""
    db.execute("BEGIN")
    change() if callable(change) else db.execute(change)
    result = retrain(db, options)
    db.execute("ROLLBACK")
    assert result.activated == (result.reason is None)
    return result.reason


@pytest.mark.parametrize("way", WAYS)
def test_failed_loads_are_rejected_with_their_cause(db, way):
    create_loans(db, way=way)
    # Without counter-examples, jsm would find no hypothesis in such rows, which is an error.
    train(db, way=way, options="max_counter_examples => 150" if way == "jsm" else "")
    assert "the active version's" in objection(db, lambda: shuffle(db, target_of(way)))
    for value in ["NULL", "CASE WHEN age > 19 THEN 60 ELSE debt END"]:
        assert 'column "debt"' in objection(db, f"UPDATE loans SET debt = {value}")
    assert "where it had 2000" in objection(db, "DELETE FROM loans WHERE random() > 0.03")
    refill = """
        DELETE FROM loans WHERE random() > 0.05;
        INSERT INTO loans SELECT l.* FROM loans l, generate_series(1, 19)"""
    # The two columns of jsm often agree by chance, so its copies cannot be told.
    assert way == "jsm" or "distinct rows" in objection(db, refill)


@pytest.mark.parametrize("way", ["weighted", "quantity"])
def test_a_clearly_worse_version_is_rejected_until_it_is_activated(db, way):
    create_loans(db, rows=6000, way=way)
    train(db, way=way)
    assert "the active version's" in objection(db, lambda: shuffle(db, "income"))
    target = target_of(way)
    other = f"(SELECT array_agg({target}) FROM loans)"
    db.execute(f"UPDATE loans SET {target} = {other}[1 + 5999 * random()] WHERE random() < 0.4")
    for _ in range(12):
        reason = retrain(db).reason
    assert reason.endswith("To accept it: SELECT vkf_activate('public.m', 13)")
    db.execute(reason.split(": ")[-1])
    assert retrain(db).activated


def test_lost_classes_are_rejected_although_the_score_rises(db):
    create_loans(db)
    db.execute("ALTER TABLE loans ALTER bad TYPE text USING bad::text || (age > 40)::text")
    train(db)
    reason = objection(db, "DELETE FROM loans WHERE bad LIKE 'true%'", "min_score => 0.6")
    assert re.search(r'class "truefalse" went from [\d.]+% to 0% of the rows', reason)


def test_copies_do_not_hide_shuffled_labels(db):
    create_loans(db)
    train(db)
    shuffle(db, "bad")
    assert "the active version's auc" in objection(
        db, "INSERT INTO loans SELECT l.* FROM loans l, generate_series(1, 9)"
    )


@pytest.mark.parametrize("way", WAYS)
def test_other_rows_of_the_same_world_go_live(db, way):
    create_loans(db, rows=600, way=way)
    train(db, way=way)
    for night in range(1, 9):
        db.execute("DROP TABLE loans")
        create_loans(db, rows=600 + 10 * night, way=way, seed=night)
        assert retrain(db).reason is None


def test_a_rare_event_goes_live(db):
    create_loans(db, rows=10_000, offset=3)
    assert train(db).accuracy > 0.95
    assert retrain(db, "max_drop => 0.02").activated


@pytest.mark.parametrize("options", ["", "validation => 'last_month'"])
def test_a_changed_world_waits_for_a_person(db, options):
    create_loans(db, rows=4000)
    db.execute("CREATE VIEW last_month AS TABLE loans OFFSET 3000")
    before = train(db, options=options).score
    db.execute("UPDATE loans SET bad = random() < CASE WHEN age > 48 THEN 0.7 ELSE 0.3 END")
    result = retrain(db)
    assert not result.activated and result.score < before - 0.05
    db.execute("SELECT vkf_activate('m', 2); DELETE FROM loans WHERE age = 18")
    assert retrain(db).activated


def test_separate_validation_rows_judge_both_versions(db):
    create_loans(db)
    create_loans(db, "later", seed=1)
    train(db, options="validation => 'later'")
    before = score_on(db, "later")
    reason = objection(db, "UPDATE loans SET bad = debt > 50", "max_drop => 0.02")
    assert f"auc fell from {before:.4f}" in reason and "validation rows" in reason


@pytest.mark.parametrize("options", ["", "'f1', min_score => 0.5", "'auc', max_drop => 0.02"])
def test_an_undefined_metric_is_named(db, options):
    create_loans(db)
    create_loans(db, "later", 200, seed=1)
    train(db, options="validation => 'later'")
    assert "undefined, since the" in objection(db, "DELETE FROM later WHERE bad", options)
    assert "undefined, since there are no" in objection(db, "TRUNCATE later", options)


def test_a_column_that_looked_like_an_identifier_comes_back(db):
    db.execute("""
        CREATE TABLE loans AS SELECT i AS id, mod(i, 2) AS x, 'city ' || i AS city, i < 8 AS bad
        FROM generate_series(1, 20) i""")
    train(db)
    assert db.column("SELECT column_name FROM vkf_importance('m')") == ["x"]
    db.execute("""
        INSERT INTO loans SELECT i, mod(i, 3), 'city ' || mod(i, 20), mod(i, 20) < 8
        FROM generate_series(21, 2000) i""")
    assert retrain(db).accuracy > 0.99
    db.execute("SELECT vkf_activate('m', 2)")
    assert db.column("SELECT column_name FROM vkf_importance('m')") == ["city", "x"]


def test_copies_that_come_and_go_are_no_change(db):
    create_loans(db, "once")
    db.execute("CREATE TABLE loans AS TABLE once")
    train(db)
    for times in [6, 1]:
        db.execute(f"""
            TRUNCATE loans;
            INSERT INTO loans SELECT once.* FROM once, generate_series(1, {times})""")
        assert retrain(db).reason is None


def test_shuffled_labels_of_whole_customers_are_rejected(db):
    create_loans(db, "customers", 600)
    db.execute("""
        ALTER TABLE customers ADD customer_id serial;
        CREATE VIEW loans AS SELECT * FROM customers, generate_series(1, 8) visit""")
    train(db)
    assert "the active version's" in objection(db, lambda: shuffle(db, "bad", "customers"))


@pytest.mark.parametrize(
    ("way", "change", "cause"),
    [
        ("weighted", "SET bad = NOT bad", 'class "(true|false)" went from|version\'s auc'),
        ("weighted", "SET age = NULL WHERE bad", r'"age" had NULL in 0% of the rows and now in \d'),
        ("weighted", "SET age = bad::integer", 'column "age"'),
        (
            "weighted",
            "SET debt = debt * 100",
            '"debt" ranged from 0 to 100 and now from 0 to 10,000',
        ),
        ("weighted", "SET debt = -debt WHERE age < 38", 'column "debt" ranged'),
        ("weighted", "SET debt = income, income = debt", 'column "(debt|income)"'),
        ("quantity", "SET loss = loss * 100", 'target "loss" ranged from'),
        ("quantity", "SET loss = loss + 15", 'target\'s mean is|target "loss"'),
        ("quantity", "SET loss = loss * 1000 WHERE age = 18", "target's mean is"),
        ("quantity", "SET age = loss", 'column "age"'),
    ],
)
def test_a_reason_says_what_changed(db, way, change, cause):
    create_loans(db, rows=4000, way=way)
    train(db, way=way)
    assert re.search(cause, objection(db, f"UPDATE loans {change}"))


def test_labels_and_classes_that_are_spelled_anew(db):
    create_loans(db)
    db.execute("""
        ALTER TABLE loans ALTER bad TYPE text USING CASE WHEN bad THEN 'Yes' ELSE 'No' END,
            ALTER debt TYPE text USING CASE WHEN debt > 50 THEN 'High' ELSE 'Low' END""")
    train(db)
    reason = objection(db, "UPDATE loans SET bad = lower(bad) WHERE age = 18 AND tenure < 5")
    assert re.search('class "(yes|no)" is new', reason)
    reason = objection(db, "UPDATE loans SET debt = upper(debt) WHERE age < 38")
    assert re.search('"debt" had rare or new values such as "(HIGH|LOW)" in 0% ', reason)


def test_a_column_may_change_its_type_if_its_values_stay(db):
    create_loans(db)
    train(db)
    for kind in ["integer", "numeric", "real", "text"]:
        db.execute(f"ALTER TABLE loans ALTER debt TYPE {kind}")
        assert retrain(db).reason is None
    reason = objection(db, "UPDATE loans SET debt = 'class ' || left(debt, 1)")
    assert 'column "debt" was text on the scale "interval" and is now' in reason


def test_time_that_moves_on_is_no_change(db):
    create_loans(db)
    db.execute(
        "ALTER TABLE loans ADD due date; UPDATE loans SET due = date '2026-01-01' + debt::int"
    )
    train(db, options="exclude => '{debt}'")
    for _ in range(3):
        db.execute("UPDATE loans SET due = due + 1")
        assert retrain(db).reason is None
    for default in ["1970-01-01", "2027-01-01"]:
        assert 'column "due"' in objection(db, f"UPDATE loans SET due = '{default}'")
    assert 'column "due" had NULL' in objection(db, "UPDATE loans SET due = NULL WHERE age < 38")


def test_an_edited_version_still_guards(db):
    create_loans(db)
    train(db)
    db.execute("UPDATE m SET weight = weight / 2 WHERE id > 0")
    assert "the active version's" in objection(db, lambda: shuffle(db, "bad"))
    assert retrain(db).activated


DAYS = """
    CREATE TABLE loans AS
    SELECT date '2026-01-01' + i / 150 AS day, mod(i * 37, 100) AS debt, 1.0 AS size,
        jsonb_build_object('kind', mod(i, 3), 'synced', 'first') AS extra,
        {} AS {} FROM generate_series(1, 9000) i"""
TARGETS = {
    "weighted": "random() < mod(i * 37, 100) / 200.0 + mod(i, 3) / 5.0",
    "quantity": "mod(i * 37, 100) + 30 * mod(i, 3) + 50 * random()",
}


@pytest.mark.parametrize(
    ("way", "options", "outcome"),
    [
        ("weighted", "", "false"),
        ("weighted", "order_by => 'day'", "true"),
        ("quantity", "", "0"),
        ("quantity", "order_by => 'day'", "loss * 100"),
    ],
)
def test_the_latest_rows_are_checked_by_themselves(db, way, options, outcome):
    db.execute("SELECT setseed(0); " + DAYS.format(TARGETS[way], target_of(way)))
    train(db, way=way, options=options)
    more = """
        INSERT INTO loans SELECT day + 61, debt, size, extra, {} FROM loans
        WHERE day < '2026-01-03'"""
    assert objection(db, more.format(target_of(way))) is None
    assert 'come last by "day"' in objection(db, more.format(outcome))


def test_weights_count_and_an_unread_json_key_does_not(db):
    db.execute("SELECT setseed(0); " + DAYS.format(TARGETS["weighted"], "bad"))
    train(db, options="weights => 'size'")
    assert objection(db, """UPDATE loans SET extra = extra || '{"synced": "second"}'""") is None
    assert objection(db, "UPDATE loans SET extra = extra - 'kind'")
    assert "weights are so uneven" in objection(db, "UPDATE loans SET size = 100 WHERE debt = 7")
