"""A backend's memory stays flat, whatever it repeats."""

from statistics import median

import pytest

from support import expect_error
from support.models import ADDITIVE, create_customers, model_queries, train_churn
from support.processes import ENDLESS_VIEW, status


def growth(db, work, warm_up=lambda: None):
    """In kB, of the server's allocations and Rust's alike."""
    warm_up()
    before = status(db, "RssAnon")
    work()
    return status(db, "RssAnon") - before


def repeat(db, statement, times):
    """Runs it as a statement of its own each time, and commits now and then."""
    db.execute(f"""
        DO $$ DECLARE answer text; BEGIN FOR i IN 1..{times} LOOP
            {statement};
            IF mod(i, 100) = 0 THEN COMMIT; END IF;
        END LOOP; END $$""")


@pytest.mark.parametrize(
    ("statement", "times"),
    [
        ("PERFORM vkf_predict('churn', c.*) FROM customers c WHERE id = 1 + mod(i, 600)", 100_000),
        ("answer := vkf_predict_proba('churn', jsonb_build_object('age', i, 'plan', i))", 100_000),
        ("BEGIN answer := vkf_predict('churn', '{}'); EXCEPTION WHEN OTHERS THEN END", 20_000),
        ("PERFORM vkf_predict_with(model, c.*) FROM exported, customers c WHERE id = 1", 20_000),
        ("PERFORM vkf_context_agg(c.*, 'churned') FROM customers c WHERE id < 5", 20_000),
    ],
    ids=["row", "json", "failing", "exported", "aggregate"],
)
def test_statements_that_predict(db, statement, times):
    train_churn(db)
    db.execute("CREATE TABLE exported AS SELECT vkf_export('churn') AS model")
    assert (
        growth(db, lambda: repeat(db, statement, times), lambda: repeat(db, statement, 500)) < 512
    )


def test_every_function_that_reads_a_model(db):
    train_churn(db, ADDITIVE)
    statements = "; ".join(it.replace("SELECT", "PERFORM", 1) for it in model_queries(db))
    assert (
        growth(db, lambda: repeat(db, statements, 500), lambda: repeat(db, statements, 100)) < 1024
    )


def test_one_statement_over_many_rows(db):
    train_churn(db)
    query = """
        SELECT count(vkf_predict_proba('churn', r.*)), count(vkf_encode('churn', to_json(r))),
            sum((SELECT count(*) FROM vkf_explain('churn', r.*)))
        FROM (SELECT i AS age, 'p' || i AS plan
            FROM (SELECT generate_series(1, %s)) s (i) OFFSET 0) r"""
    db.execute(query, [1000])
    before = status(db, "VmHWM")
    db.execute(query, [100_000])
    assert status(db, "VmHWM") - before < 2048


def test_trainings_that_succeed_fail_and_are_cancelled(db):
    train_churn(db)
    db.execute(f"""{ENDLESS_VIEW};
        CREATE VIEW failing AS SELECT age / (500 - id) AS age, plan, churned FROM customers""")

    def train(rounds):
        for _ in range(rounds):
            db.execute("SELECT vkf_retrain('churn', max_drop => 0.1, keep => 2)")
            db.execute("SELECT vkf_predict('churn', c.*) FROM customers c LIMIT 1")
            with expect_error("22012"):
                db.execute("SELECT vkf_train('m', 'failing', 'churned')")
            with expect_error("23514"):
                db.execute("SELECT vkf_retrain('churn', min_score => 1, on_reject => 'error')")
            for call in [
                "'endless', 'churned', max_rows => 5000, exclude => '{id}'",
                "'customers', 'churned', method => 'classic', hypotheses => 1e9::bigint,"
                " max_counter_examples => 600",
            ]:
                with expect_error("57014"):
                    db.execute(f"SET LOCAL statement_timeout = 20; SELECT vkf_train('m', {call})")

    # The threads' free lists jump by a megabyte now and then, while a leak shows in every stretch.
    train(10)
    assert median(growth(db, lambda: train(10)) for _ in range(7)) < 512


def test_a_large_training_gives_its_memory_back(db):
    db.execute("SET vkf.max_threads = 2; SET vkf.max_memory = '128MB'")
    train_churn(db)
    create_customers(db, "many", 1_000_000)
    # Only a call that took a while is worth the effort.
    db.execute("CREATE VIEW slow AS SELECT many.* FROM pg_sleep(0.2), many")
    train = "SELECT vkf_train('m', 'slow', 'churned', features => '{id, age, plan}')"
    # A 32nd of the budget may stay at the ends of the threads' arenas, which glibc cannot trim.
    # Caches and free lists of small blocks take up to 6 MB more.
    kept = 10 << 10
    assert growth(db, lambda: [db.execute(train) for _ in range(2)]) < kept
    assert status(db, "VmHWM") - status(db, "VmRSS") > 2 * kept


def test_the_cache_of_models_is_bounded(db):
    create_customers(db, rows=100)
    db.execute("SET vkf.max_memory = '16MB'; SET jit = off")

    def fit(first, last):
        db.execute(f"""
            SELECT count(vkf_predict_with(
                vkf_fit(context, 'jsm', max_counter_examples => 99, seed => s), '{{}}', 'null'))
            FROM (SELECT vkf_context_agg(c.*, 'churned') AS context FROM customers c) AS one,
                generate_series({first}, {last}) s""")

    assert growth(db, lambda: fit(1000, 3000), lambda: fit(1, 500)) < 2048
