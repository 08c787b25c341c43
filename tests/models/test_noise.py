"""Only what is real gets a rule, and the reported score holds where little is."""

from itertools import pairwise
from statistics import fmean, stdev

import pytest

from support.loans import has_notice

CHANCE = """
    CREATE FUNCTION chance(i bigint, salt text) RETURNS float8
    RETURN (hashtextextended(salt, i) >> 11) / 2 ^ 53 + 0.5"""
POISSON = "loss => 'poisson', weights => 'years', features => '{age, worth, body}'"


@pytest.fixture
def db(db):
    db.execute(CHANCE)
    return db


def create_policies(db, decline, seed=0):
    """Claims per year, whose rate falls by `decline` from one of six ages to the next."""
    db.execute(f"""
        DROP TABLE IF EXISTS policies;
        CREATE TABLE policies AS
        SELECT 'a' || age AS age, round(5 * chance(i, 'worth')::numeric, 2) AS worth,
            'b' || floor(12 * chance(i, 'body')) AS body, years, rate,
            (chance(i, 'claim {seed}') < rate * years)::integer / years AS claims
        FROM generate_series(1, 30000) i,
            LATERAL (SELECT floor(6 * chance(i, 'age')) AS age,
                0.2 + 0.8 * chance(i, 'y') AS years) a,
            LATERAL (SELECT 0.2 * exp(-{decline} * age) AS rate) r""")


def train_policies(db, options=""):
    return db.row(f"SELECT * FROM vkf_train('m', 'policies', 'claims', {POISSON} {options})")


def importance(db):
    return dict(db.rows("SELECT column_name, importance FROM vkf_importance('m')"))


def test_the_only_real_column_has_the_importance(db):
    db.execute("""
        CREATE TABLE accounts AS
        SELECT chance(i, 'a') AS a, chance(i, 'b') AS b, chance(i, 'c') AS c, flag,
            chance(i, 'y') < CASE WHEN flag THEN 0.6 ELSE 0.3 END AS closed
        FROM generate_series(1, 3000) i, LATERAL (SELECT chance(i, 'flag') < 0.1 AS flag) f""")
    db.execute("SELECT vkf_train('m', 'accounts', 'closed')")
    assert importance(db)["flag"] > 0.9


def test_rules_that_cancel_have_no_importance(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT a, b, abs(a - 1) + 5 * b::integer + chance(i, 'y') AS y
        FROM generate_series(1, 3000) i,
            LATERAL (SELECT mod(i, 3) AS a, chance(i, 'b') < 0.5 AS b) f;
        SELECT vkf_train('m', 't', 'y', features => '{a, b}')""")
    assert importance(db)["a"] == pytest.approx(0.15, abs=0.03)
    # Of these two rules exactly one fires on any row.
    rules = dict(db.rows("SELECT rule, id FROM vkf_rules('m')"))
    pair = [rules["b"], rules["NOT b"]]
    db.execute("DELETE FROM m WHERE id <> ALL (%s) AND id > 0", [[*pair, rules["a = 1"]]])
    db.execute("UPDATE m SET weight = 50 WHERE id = ANY (%s)", [pair])
    assert importance(db) == pytest.approx({"a": 1, "b": 0}, abs=1e-6)


def test_a_scorecard_has_no_points_for_noise(db):
    db.execute("""
        CREATE TABLE loans AS
        SELECT round(20 + 100 * chance(i, 'income')) AS income, chance(i, 'a') AS a,
            chance(i, 'b') AS b, chance(i, 'y') < 1 / (1 + exp(1.2 + chance(i, 'income'))) AS bad
        FROM generate_series(1, 10000) i;
        SELECT vkf_train('m', 'loans', 'bad', max_conditions => 1)""")
    lines = db.rows("""
        SELECT column_name, points FROM vkf_scorecard('m')
        WHERE column_name IS NOT NULL AND rule !~ 'NULL'""")
    assert {it.column_name for it in lines} == {"income"}
    points = [it.points for it in lines]
    assert 2 <= len(points) <= 8
    assert points == sorted(points)


@pytest.mark.parametrize("limit", ["NULL", "12"])
def test_a_scorecard_turns_only_where_the_effect_does(db, limit):
    def turns(column):
        points = db.rows(f"""
            SELECT points FROM vkf_scorecard('m')
            WHERE column_name = '{column}' AND rule !~ 'NULL'""")
        steps = [b > a for (a,), (b,) in pairwise(points) if a != b]
        assert steps
        return sum(a != b for a, b in pairwise(steps))

    counts = []
    for seed in range(8):
        db.execute(f"""
            DROP TABLE IF EXISTS loans;
            CREATE TABLE loans AS
            SELECT debt, age,
                chance(i, 'y{seed}') < 1 / (1 + exp(2 - debt - 6 * (age - 0.5) ^ 2)) AS bad
            FROM generate_series(1, 5000) i, chance(i, 'debt') debt, chance(i, 'age') age;
            SELECT vkf_train('m', 'loans', 'bad', max_conditions => 1, max_rules => {limit})""")
        counts.append((turns("debt"), turns("age")))
    assert counts.count((0, 1)) >= 7


def test_a_weak_effect_is_found_with_any_seed_in_a_few_rules(db):
    create_policies(db, decline=0.09)
    for seed in range(8):
        assert 1 <= train_policies(db, f", seed => {seed}").hypotheses <= 25
        assert importance(db)["age"] > 0.7


def test_the_reported_score_of_a_weak_effect_holds(db):
    gaps = []
    for seed in range(10):
        create_policies(db, decline=0.09, seed=seed)
        reported = train_policies(db).score
        # The share of the deviance that the model would remove from endless new rows.
        true = db.value("""
            SELECT sum(years * (rate * ln(p / mean) - p + mean))
                / sum(years * claims * ln(greatest(claims, 1e-9) / mean))
            FROM (SELECT *, vkf_predict_value('m', t.*) AS p FROM policies t) t,
                (SELECT sum(claims * years) / sum(years) AS mean FROM policies) m""")
        gaps.append(reported - true)
    assert fmean(gaps) < 2 * stdev(gaps) / len(gaps) ** 0.5


def test_pure_noise_gets_no_rules_and_a_notice(db):
    create_policies(db, decline=0)
    assert train_policies(db).hypotheses == 0
    assert has_notice(db, "found no rule")


@pytest.mark.parametrize("method", ["weighted", "classic", "jsm"])
def test_the_order_of_columns_does_not_change_the_model(db, method):
    db.execute("""
        CREATE TABLE one AS
        SELECT a, b, c, chance(i, 'y') < 1 / (1 + exp(3 - 6 * a - 2 * sin(6 * b))) AS y
        FROM generate_series(1, 400) i, chance(i, 'a') a, chance(i, 'b') b,
            concat('c', floor(4 * chance(i, 'c'))) c;
        CREATE VIEW other AS SELECT y, c, b, a FROM one""")
    for source in ["one", "other"]:
        db.execute(f"SELECT vkf_train('m_{source}', '{source}', 'y', method => '{method}')")
    first, second = (
        db.rows(f"""
            SELECT (SELECT array_agg(weight ORDER BY weight) FROM vkf_explain('{model}', t.*))
            FROM one t ORDER BY a""")
        for model in ["m_one", "m_other"]
    )
    assert first == second
    assert len({str(it) for it in first}) > 3


def test_a_key_that_explains_every_row_leaves_the_real_columns_their_rules(db):
    db.execute("""
        CREATE TABLE visits AS
        SELECT customer_id, debt, visit, chance(customer_id, 'y') < debt AS bad
        FROM generate_series(1, 1200) customer_id, chance(customer_id, 'debt') exact,
            round(exact::numeric, 1) debt, generate_series(1, 8) visit;
        CREATE TABLE known AS SELECT * FROM visits WHERE customer_id <= 600;
        DELETE FROM visits WHERE customer_id <= 600""")
    assert db.value("SELECT score FROM vkf_train('m', 'known', 'bad')") > 0.75
    assert db.value("SELECT auc FROM vkf_evaluate('m', 'visits')") > 0.8


def test_a_random_number_excuses_no_error_of_an_exact_model(db):
    db.execute("""
        CREATE TABLE parts AS
        SELECT a, b, c, chance(i, 'noise') AS noise, a OR (b AND c) AS faulty
        FROM generate_series(1, 20000) i,
            LATERAL (SELECT chance(i, 'a') < 0.5 AS a, chance(i, 'b') < 0.05 AS b,
                chance(i, 'c') < 0.05 AS c) f;
        SELECT vkf_train('m', 'parts', 'faulty')""")
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'parts')") == 1
