"""What a training finds in related tables, and what it says of it."""

import pytest

from support import expect_error
from support.shops import CHANCE, RELATED, create_features, create_shop, derived
from throwaway import datasets

NOISE = ", ".join(
    f"chance(i, {n}) AS number_{n}, 'label ' || floor(8 * chance(i, {n + 1})) AS label_{n}"
    for n in range(20, 40, 2)
)


def create_payments(db, outcome, customers=3000):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE payments AS
        SELECT mod(i, {customers}) AS customer_id,
            timestamp '2024-01-01' + chance(i, 1) * interval '120 days' AS paid_at,
            CASE WHEN chance(i, 2) < 0.4 THEN 'refund' ELSE 'sale' END AS kind,
            (ARRAY['books', 'games', 'shoes', 'tools'])[1 + floor(4 * chance(i, 3))] AS category,
            round(100 * chance(i, 4)) AS amount, {NOISE}
        FROM generate_series(1, 40 * {customers}) i;
        CREATE TABLE examples AS
        SELECT customer_id, cutoff, {outcome} AS y
        FROM payments, (VALUES (timestamp '2024-03-15'), ('2024-04-25')) c (cutoff)
        WHERE paid_at < cutoff GROUP BY 1, 2""")


PAYMENTS = """related => '{payments}', as_of => 'cutoff',
    links => '{"payments.customer_id": "examples.customer_id"}'"""


@pytest.mark.parametrize(
    ("planted", "rule"),
    [
        (
            "count(*) FILTER (WHERE kind = 'refund' AND category = 'shoes'"
            " AND paid_at >= cutoff - '30 days'::interval) > 2",
            '"payments: count with kind = refund, category = shoes in 30 days" >= 3',
        ),
        (
            "coalesce(sum(amount) FILTER (WHERE paid_at >= cutoff - '7 days'::interval), 0) >= 200",
            '"payments: sum of amount in 7 days" >= 200',
        ),
        (
            "(array_agg(amount ORDER BY paid_at DESC) FILTER (WHERE category = 'games'))[1] >= 70",
            '"payments: last amount with category = games" >= 70',
        ),
    ],
)
def test_a_planted_rule_is_found_among_noise(db, planted, rule):
    create_payments(
        db, f"({planted}) <> (chance(customer_id, extract(month FROM cutoff)::int) < 0.02)"
    )
    db.execute(f"SELECT vkf_train('m', 'examples', 'y', {PAYMENTS}, max_rules => 3)")
    strongest = "SELECT rule FROM vkf_rules('m') ORDER BY abs(weight) * sqrt(support) DESC LIMIT 1"
    assert db.value(strongest) in (rule, rule.replace(">=", "<"))
    assert len(derived(db)) <= 3


def test_noise_gives_no_rules(db):
    create_payments(db, "chance(customer_id, 0) < 0.5", customers=400)
    trained = db.row(f"SELECT * FROM vkf_train('m', 'examples', 'y', {PAYMENTS})")
    assert trained.hypotheses == 0 and trained.score < 0.56


def test_luck_in_the_choice_of_columns_does_not_raise_the_score(db):
    """The count tells an AUC of 0.75 at the most, and twenty columns of noise tell nothing."""
    create_payments(db, "chance(customer_id, 0) < 0.25 + 0.5 * mod(customer_id, 2)", customers=500)
    db.execute("""
        DELETE FROM examples WHERE cutoff < '2024-04-01';
        DELETE FROM payments WHERE mod(customer_id, 2) = 0 AND category <> 'books'""")
    train = f"SELECT score FROM vkf_train('m', 'examples', 'y', {PAYMENTS})"
    folds = f"SELECT avg(auc) FROM vkf_cross_validate('examples', 'y', {PAYMENTS})"
    assert 0.65 < db.value(train) < 0.78 and 0.65 < db.value(folds) < 0.78


def test_several_classes(db):
    counted = "count(*) FILTER (WHERE category = '{}')".format
    outcome = f"""
        CASE WHEN {counted("books")} > 9 THEN 'reader'
            WHEN {counted("games")} > 8 THEN 'player' ELSE 'other' END"""
    create_payments(db, outcome, customers=600)
    db.execute(f"SELECT vkf_train('m', 'examples', 'y', {PAYMENTS})")
    assert sorted(derived(db)) == [
        f"payments: count with category = {it}" for it in ["books", "games"]
    ]
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'examples')") == 1


def test_past_the_memory_budget_entities_are_sampled_whole(db):
    create_payments(db, "count(*) > 30", customers=4000)
    db.execute("SET vkf.max_memory = '16MB'")
    trained = db.row(f"SELECT * FROM vkf_train('m', 'examples', 'y', {PAYMENTS})")
    assert 500 < trained.rows_used < trained.rows_seen and trained.rows_used % 2 == 0
    assert any("training on a sample" in it for it in db.notices)
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'examples')") == 1

    db.execute("SET vkf.max_memory = '2MB'")
    with expect_error("53400", r"index on payments \(customer_id\)"):
        db.execute("SELECT vkf_predict('m', e.*) FROM examples e")
    db.execute("CREATE INDEX ON payments (customer_id); ANALYZE")
    assert db.value("SELECT bool_and(vkf_predict('m', e.*) = y::text) FROM examples e")


def test_few_entities_whose_events_do_not_fit_together_are_read_one_by_one(db):
    create_payments(db, "count(*) > 30", customers=200)
    db.execute(f"""
        SELECT vkf_train('m', 'examples', 'y', {PAYMENTS});
        DELETE FROM examples WHERE customer_id > 9;
        TRUNCATE payments;
        INSERT INTO payments (customer_id, paid_at)
        SELECT mod(i, 10), '2024-01-01' FROM generate_series(1, 150000) i;
        ANALYZE;
        SET vkf.max_memory = '2MB'""")
    assert db.value("SELECT bool_and(vkf_predict('m', e.*) = 'true') FROM examples e")


def test_one_entity_with_very_many_events(db):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE payments AS
        SELECT 1 AS customer_id, timestamp '2024-01-01'
            + (i / 3e5) ^ 2 * interval '90 days' AS paid_at,
            mod(i, 1000)::text AS kind
        FROM generate_series(1, 300000) i;
        CREATE TABLE examples AS
        SELECT 1 AS customer_id, paid_at AS cutoff, paid_at > '2024-01-20' AS y FROM payments
        WHERE kind < '13'""")
    db.execute(f"SELECT vkf_train('m', 'examples', 'y', {PAYMENTS})")
    create_features(db)
    by_key = "SELECT vkf_predict_proba('m', e.*, true) FROM examples e ORDER BY cutoff DESC"
    in_sql = """
        SELECT vkf_predict_proba('m', e.*, true) FROM features e
        WHERE cutoff = (SELECT max(cutoff) FROM examples)"""
    assert db.column(by_key)[0] == db.value(in_sql)


def test_cross_validation_walks_forward(db):
    create_shop(db)
    folds = db.rows(f"SELECT rows, auc FROM vkf_cross_validate('examples', 'lapses', 3, {RELATED})")
    # A fold measures a third of the customers, whom its training has not seen.
    assert len(folds) == 3 and all(it.auc > 0.75 and it.rows < 300 for it in folds)


def test_molecules(db):
    try:
        datasets.load_related(db.cluster, "molecules", db.name)
    except datasets.MissingDataError as missing:
        pytest.skip(str(missing))
    folds = "vkf_cross_validate('molecules', 'mutagenic', 10, related => '{atoms, bonds}')"
    assert db.value(f"SELECT avg(accuracy) FROM {folds}") > 0.83
