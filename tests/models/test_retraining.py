"""vkf_retrain: what it remembers, its guards and its retention."""

import random

import pytest

from support import create_database, expect_error, wait_for
from support.models import create_customers, create_tagged, current_tag, probabilities, train_churn

SHUFFLE_LABELS = "UPDATE customers SET churned = md5(id::text || %s) < '6'"


def retrain(db, options=""):
    return db.row(f"SELECT * FROM vkf_retrain('churn'{options and ', '}{options})")


def history(db):
    return db.rows("SELECT version, active FROM vkf_versions('churn')")


@pytest.mark.parametrize(
    "options",
    [
        "seed => 0",
        "max_rules => 2, class_weight => 'balanced', seed => 7, max_rows => 400",
        "effort => 'high'",
        """monotone => '{"age": -1}', max_conditions => 1""",
        """exclude => '{plan}', scales => '{"age": {"cuts": [30, 65]}}'""",
        "method => 'classic', hypotheses => 50, max_counter_examples => 5, positive => 'true'",
        "method => 'jsm', max_counter_examples => 5, min_support => 3",
        "validation => 'later'",
    ],
)
def test_unchanged_rows_give_the_same_model(db, options):
    create_customers(db)
    create_customers(db, "later", 100)
    db.execute(f"SELECT vkf_train('churn', 'customers', 'churned', {options})")
    assert retrain(db)[1:4] == (2, True, None)
    assert db.value("SELECT vkf_export('churn', 1) = vkf_export('churn', 2)")


def test_new_rows_are_used_and_new_columns_are_not(db):
    train_churn(db)
    db.execute("""
        INSERT INTO customers SELECT id + 1000, age, plan, churned FROM customers;
        ALTER TABLE customers ADD leak boolean;
        UPDATE customers SET leak = churned""")
    assert retrain(db).rows_used == 1200
    assert "leak" not in db.column("SELECT column_name FROM vkf_attributes('churn')")


def test_options_are_those_of_the_active_version(db):
    train_churn(db)
    db.execute("SELECT vkf_train('churn', 'customers', 'churned', seed => 5, activate => false)")
    retrain(db)
    assert db.column("SELECT options -> 'seed' FROM vkf_versions('churn')") == [0, 5, 0]


def test_the_source_is_found_by_its_qualified_name(db):
    train_churn(db)
    db.execute("ALTER TABLE customers RENAME TO former")
    with expect_error("42P01", r'"public.customers" does not exist(.|\n)*vkf_train'):
        retrain(db)
    create_customers(db, rows=300)
    db.execute("CREATE SCHEMA other; SET search_path = other, public")
    create_customers(db, "other.customers", 100)
    assert retrain(db).rows_used == 300


@pytest.mark.parametrize("change", ["DROP age", "RENAME age TO years", "DROP churned"])
def test_a_lost_column_is_an_error(db, change):
    train_churn(db)
    db.execute(f"ALTER TABLE customers {change}")
    with expect_error("42703", rf'"{change.split()[1]}" of relation "customers"(.|\n)*vkf_train'):
        retrain(db)
    assert history(db) == [(1, True)]


def test_a_rejected_version_is_recorded_and_can_be_activated(db):
    train_churn(db)
    before = probabilities(db)
    db.execute("UPDATE customers SET churned = NOT churned WHERE mod(id, 5) = 0")
    result = retrain(db, "min_score => 0.9")
    assert not result.activated and "below min_score 0.9" in result.reason
    assert db.notices[-1] == 'new version of model "churn" was rejected'
    assert db.column("SELECT reason FROM vkf_versions('churn')") == [None, result.reason]
    assert probabilities(db) == before
    db.execute("SELECT vkf_activate('churn', 2)")
    assert probabilities(db) != before


def test_on_reject_error_fails_and_stores_nothing(db):
    train_churn(db)
    with expect_error("23514", "rejected(.|\n)*below min_score"):
        retrain(db, "min_score => 1, on_reject => 'error'")
    assert history(db) == [(1, True)]


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1", "auc", "average_precision"])
def test_a_good_version_passes_and_noise_does_not(db, metric):
    train_churn(db)
    assert retrain(db, f"'{metric}', min_score => 0.7, max_drop => 0").activated
    for salt in "abcde":
        db.execute(SHUFFLE_LABELS, [salt])
        assert not retrain(db, f"'{metric}', max_drop => 0.05").activated


def test_guessing_the_majority_does_not_pass(db):
    train_churn(db)
    db.execute("UPDATE customers SET churned = md5(id::text) < '08'")
    result = retrain(db, "min_score => 0.6")
    assert result.accuracy > 0.9 and not result.activated


def test_max_drop_scores_both_versions_on_the_validation_rows(db):
    create_customers(db)
    create_customers(db, "later", 2000)
    db.execute("SELECT vkf_train('churn', 'customers', 'churned', validation => 'later')")
    db.execute("UPDATE later SET churned = NOT churned WHERE mod(id, 7) = 0")
    assert retrain(db, "max_drop => 0").activated, "harder rows are harder for both"
    db.execute("UPDATE customers SET churned = false WHERE age < 35")
    reason = retrain(db, "'balanced_accuracy', max_drop => 0.02").reason
    score = "SELECT balanced_accuracy FROM vkf_evaluate('churn', 'later', version => %s)"
    assert f"fell from {db.value(score, [2]):.4f} to {db.value(score, [3]):.4f}" in reason


def test_guards_of_methods_without_probabilities(db):
    create_tagged(db)
    assert db.value("SELECT activated FROM vkf_retrain('tagged', min_score => 1, max_drop => 0)")
    with expect_error("22023", "for this model"):
        db.execute("SELECT vkf_retrain('tagged', 'auc', 0.5)")


def test_bad_policies_are_refused(db):
    train_churn(db)
    policies = ["metric => 'accuracy'", "min_score => 90", "max_drop => -1", "max_drop => 'NaN'"]
    for policy in [*policies, "on_reject => 'ignore'", "keep => 0"]:
        with expect_error("22023", policy.split()[0]):
            retrain(db, policy)


def test_retention_keeps_the_newest_versions_and_the_active_one(db):
    train_churn(db)
    for _ in range(11):
        retrain(db)
    assert [row.version for row in history(db)] == list(range(3, 13))
    retrain(db, "keep => NULL")
    assert len(history(db)) == 11
    for _ in range(3):
        retrain(db, "keep => 2, min_score => 1")
    assert history(db) == [(12, False), (13, True), (15, False), (16, False)]
    retrain(db, "keep => 1")
    assert db.column("SELECT DISTINCT version FROM churn ORDER BY 1") == [13, 16, 17]


@pytest.mark.parametrize(
    "second_version",
    [
        "SELECT vkf_retrain('churn'); DELETE FROM churn WHERE version = 2 AND id = 1",
        "SELECT vkf_retrain('churn'); UPDATE churn SET weight = 9 WHERE version = 2 AND id = 1",
        "SELECT vkf_retrain('churn'); UPDATE churn SET support = 0 WHERE version = 2 AND id = 1",
        "SELECT vkf_import('churn', vkf_export('churn'))",
        "SELECT vkf_train_context('churn', vkf_context_agg(c.*, 'churned')) FROM customers c",
        "SELECT vkf_train('churn', 'customers', 'churned', activate => false)",
    ],
)
def test_retention_spares_a_version_that_cannot_be_made_again(db, second_version):
    train_churn(db)
    db.execute(f"{second_version}; SELECT vkf_activate('churn', 1)")
    for _ in range(3):
        retrain(db, "keep => 1")
    assert history(db) == [(2, False), (4, False), (5, True)]
    db.execute("DELETE FROM churn WHERE version = 2")
    assert history(db) == [(4, False), (5, True)]


@pytest.mark.parametrize("seed", range(3))
def test_retention_spares_the_version_that_was_last_in_production(db, seed):
    train_churn(db)
    rng, active, last, accepted = random.Random(seed), 1, 1, {1}
    for _ in range(60):
        before, keep = {row.version for row in history(db)}, rng.randint(1, 3)
        chosen = rng.choice(sorted(before))
        match rng.choice(["good", "bad", "bad", "switch"]):
            case "switch":
                db.execute("SELECT vkf_activate('churn', %s)", [chosen])
                keep = len(before)
            case night:
                guard = f"keep => {keep}, min_score => {int(night == 'bad')}"
                new = db.row(f"SELECT * FROM vkf_retrain('churn', {guard})")
                before.add(new.version)
                chosen = new.version if new.activated else active
        last, active = (last, active) if chosen == active else (active, chosen)
        accepted.add(active)
        newest = sorted(before & accepted)[-keep:] + sorted(before - accepted)[-keep:]
        assert {row.version for row in history(db)} == {active, last, *newest}


@pytest.mark.parametrize(
    "edit",
    ["DELETE FROM churn", "UPDATE churn SET weight = 9", "UPDATE churn SET premise = ~premise"],
)
def test_discarding_hand_edits_gives_a_warning(db, edit):
    train_churn(db)
    before = probabilities(db)
    db.execute(f"{edit} WHERE id = 1")
    db.notices.clear()
    retrain(db)
    retrain(db)
    assert db.notices == ['hand edits of model "churn" do not carry over to the new version']
    assert probabilities(db) == before


def test_pg_cron_retrains_a_model_in_another_database(cron_db):
    with create_database(cron_db.cluster) as shop:
        create_tagged(shop)
    job = "SELECT vkf_retrain(model) FROM vkf_models WHERE source IS NOT NULL"
    cron_db.execute("SELECT cron.schedule_in_database('all', '@reboot', %s, %s)", [job, shop.name])
    cron_db.cluster.restart()
    with shop.connect() as reader:
        wait_for(lambda: reader.value("SELECT version FROM vkf_models") == 2)


def test_pg_cron_retrains_and_shows_a_rejection(cron_db):
    create_tagged(cron_db)
    train_churn(cron_db)
    # The first job waits for a reader, which by then has the old version cached.
    cron_db.execute("""
        UPDATE tags SET tag = 'two';
        CREATE TABLE readers ();
        SELECT cron.schedule('good', '@reboot', $job$DO $$ BEGIN
            WHILE NOT EXISTS (SELECT FROM readers) LOOP PERFORM pg_sleep(0.02); END LOOP;
            PERFORM vkf_activate(model, version) FROM vkf_retrain('tagged');
        END $$$job$);
        SELECT cron.schedule('bad', '@reboot',
            $$SELECT vkf_retrain('churn', min_score => 1, on_reject => 'error')$$)""")
    cron_db.cluster.restart()
    reader = cron_db.connect()
    assert current_tag(reader) == "one"
    reader.execute("INSERT INTO readers DEFAULT VALUES")
    finished = "SELECT * FROM cron.job_run_details WHERE end_time IS NOT NULL ORDER BY jobid"
    wait_for(lambda: len(reader.rows(finished)) == 2)
    assert current_tag(reader) == "two"
    good, bad = reader.rows(finished)
    assert (good.status, bad.status) == ("succeeded", "failed")
    assert "below min_score" in bad.return_message
