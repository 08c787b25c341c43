"""Slopes: those that are asked for, trends in time, and those on smooth columns."""

import json
import math

import pytest

from support import expect_error
from support.loans import has_notice
from support.worlds import CHANCE

SLOPES = "SELECT * FROM vkf_rules('m') WHERE rule LIKE '%coalesce(%'"
# For a type: a value from the number `x`, and the slope's units in one of `x`.
TYPES = {
    "integer": ("x::integer", 1),
    "real": ("(x / 7)::real", 1 / 7),
    "float8": ("x * 1e-9::float8", 1e-9),
    "numeric": ("round(x::numeric / 3, 4) - 100", 1 / 3),
    "money": ("x::numeric::money", 1),
    "text": ("round(x)::text", 1),
    "date": ("date '2026-01-01' + x::integer", 1),
    "timestamp": ("timestamp '2026-01-01' + x * interval '1 hour'", 1 / 24),
    "timestamptz": ("timestamptz '2026-01-01 00:00Z' + x * interval '1 day'", 1),
    "time": ("time '01:00' + x * interval '1 minute'", 1 / 60),
}
TARGETS = {
    "squared": ("100 + 2 * x + 40 * (kind = 'a')::integer + 20 * luck", "", 2),
    "median": ("100 + 2 * x + 40 * (kind = 'a')::integer + 20 * luck", ", quantile => 0.5", 2),
    "poisson": ("exp(x / 100 + (kind = 'a')::integer) * (1 + luck)", ", loss => 'poisson'", 0.01),
    "tweedie": ("exp(x / 100 + (kind = 'a')::integer) * (1 + luck)", ", loss => 'tweedie'", 0.01),
    "classes": ("luck < 1 / (1 + exp(3 - x / 25 - (kind = 'a')::integer))", "", 0.04),
}


def create(db, value="x", target="squared", options=""):
    """Trains on values of `x` below 120. The table `beyond` has some up to 400, and NULL."""
    formula, loss, _ = TARGETS[target]
    rows = f"""
        SELECT {value} AS v, kind, {formula} AS y FROM generate_series(1, 4000) i, LATERAL (
            SELECT {{}} AS x, chr(97 + mod(i, 3)) AS kind, chance(i, 'luck') AS luck) t"""
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS {rows.format("floor(120 * chance(i, 'x'))")};
        CREATE TABLE beyond AS {rows.format("nullif(floor(400 * chance(i, 'x')), 7)")};
        SELECT vkf_train('m', 't', 'y', linear => '{{v}}'{loss}{options})""")


def check_sql(db, source, is_class=False):
    """Plain SQL gives the same, whatever the settings, and so does a row as JSON."""
    expression = db.value("SELECT vkf_to_sql('m')")
    function = "vkf_predict" if is_class else "vkf_predict_value"
    db.execute("SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'German'")
    differs = f"SELECT count(*) FROM {source} r WHERE {function}('m', r.*) IS DISTINCT FROM "
    assert db.value(differs + expression.replace("%", "%%"), []) == 0
    db.execute("RESET ALL")
    assert db.value(differs + f"{function}_with((SELECT vkf_export('m')), r.*)") == 0


@pytest.mark.parametrize("kind", TYPES)
def test_a_slope_of_any_type_goes_on_beyond_the_rows(db, kind):
    value, unit = TYPES[kind]
    create(db, value, options=", task => 'regression'")
    (slope,) = db.rows(SLOPES)
    assert (slope.id, slope.support) == (1, 4000) and slope.weight * unit == pytest.approx(2, 0.02)
    errors = "SELECT max(abs(y - vkf_predict_value('m', b.*))) FROM beyond b"
    assert db.value(errors) < 20
    check_sql(db, "beyond")
    parts = f"""
        SELECT max(abs(weight - {slope.weight!r} * ({slope.rule}))) FROM beyond b,
            LATERAL (SELECT weight FROM vkf_explain('m', b.*) WHERE id = 1) e"""
    assert db.value(parts) < 1e-6


@pytest.mark.parametrize("target", TARGETS)
def test_a_slope_is_a_part_of_every_explanation(db, target):
    create(db, target=target, options=", max_conditions => 1")
    (slope,) = db.rows(SLOPES)
    assert slope.weight == pytest.approx(TARGETS[target][2], 0.1)
    check_sql(db, "beyond", target == "classes")
    assert dict(db.rows("SELECT * FROM vkf_importance('m')"))["v"] > 0.35
    assert "more in" in db.value("SELECT vkf_report('m')")
    assert db.row("SELECT column_name, effect FROM vkf_effects('m') WHERE share IS NULL") == (
        "v",
        slope.weight,
    )
    chance = "vkf_predict_proba('m', b.*, true)"
    explained, of_class = "vkf_predict_value('m', b.*)", ""
    if target == "classes":
        explained, of_class = f"ln({chance} / (1 - {chance}))", ", 'true'"
        exact = db.value("SELECT vkf_to_sql('m', class => 'true')")
        assert db.value(f"SELECT max(abs({chance} - {exact})) FROM beyond b") < 1e-12
        lines = db.rows("SELECT rule, points FROM vkf_scorecard('m')")
        points = " + ".join(
            f"{it.points} * ({it.rule})::integer" for it in lines if "1e" not in it.rule
        )
        points += "".join(f" + {it.points} * ({it.rule})" for it in lines if "1e" in it.rule)
        exact = f"600 - 20 / ln(2) * ({explained} + ln(50))"
        assert db.value(f"SELECT max(abs({points} - ({exact}))) FROM t b") < 2
    reasons = f"vkf_reasons('m', b.*{of_class}, top => NULL)"
    rest = f"SELECT {explained} - (SELECT sum(contribution) FROM {reasons}) AS rest FROM beyond b"
    assert db.value(f"SELECT max(rest) - min(rest) FROM ({rest} LIMIT 300) r") < 1e-6
    top = """SELECT column_name, reason FROM vkf_reasons('m', '{"v": 300, "kind": "b"}') LIMIT 1"""
    assert db.row(top) == ("v", "v >= 60")


def test_wild_values_give_the_same_in_plain_sql(db):
    create(db)
    db.execute("""
        CREATE TABLE wild AS SELECT v, 'a' AS kind
        FROM unnest('{NaN, Infinity, -Infinity, 1e308, -1e308, 1e-300, NULL}'::float8[]) v""")
    check_sql(db, "wild")


def test_a_slope_can_be_edited_deleted_and_refitted(db):
    create(db, options=""", monotone => '{"v": 1}'""")
    gain = """SELECT vkf_predict_value('m', '{"v": 1100, "kind": "a"}')
        - vkf_predict_value('m', '{"v": 1000, "kind": "a"}')"""
    rule = db.rows(SLOPES)[0].rule
    db.execute("UPDATE m SET weight = -0.125 WHERE id = 1")
    assert db.value(gain) == pytest.approx(-12.5) or db.value(gain) == 0
    assert db.value("SELECT options -> 'monotone' FROM vkf_versions('m')") is None
    check_sql(db, "beyond")
    db.execute("UPDATE t SET y = y + v")
    refit = "SELECT vkf_activate(model, version) FROM vkf_retrain('m', refit => true)"
    db.execute(refit)
    assert db.value(gain) == pytest.approx(300, 0.02) and db.rows(SLOPES)[0].rule == rule
    db.execute(f"DELETE FROM m WHERE version = 2 AND id = 1; {refit}")
    assert db.value(gain) == 0 and not db.rows(SLOPES)


def test_a_monotone_effect_may_level_off(db):
    db.execute("""
        CREATE TABLE levelling AS SELECT x, z, least(x, 900) + z + hashint4(i) % 5 AS y
        FROM generate_series(1, 20000) i, LATERAL (
            SELECT i % 1000 + i / 2e4::float8, hashint4(-i) % 100 + i / 2e4::float8) v (x, z);
        SELECT vkf_train('rising', 'levelling', 'y', monotone => '{"x": 1}')""")
    error = "abs(vkf_predict_value('rising', l.*) - least(x, 900) - z)"
    assert db.value(f"SELECT max({error}) FROM levelling l") < 25


def test_a_slope_keeps_to_monotone_and_counts_in_max_rules(db):
    create(db, options=""", monotone => '{"v": -1}', max_rules => 3""")
    assert db.rows(SLOPES)[0].weight == 0
    assert db.value("SELECT count(*) FROM vkf_rules('m')") <= 3


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("42804", "'y', linear => '{kind}'"),
        ("42804", "'y', linear => '{v}', exclude => '{v}'"),
        ("42703", "'y', linear => '{w}'"),
        ("22023", "'kind', linear => '{v}'"),
        ("22023", "'y', linear => '{v}', max_rules => 1"),
        ("22023", "'kind', linear => '{v}', method => 'jsm'"),
    ],
)
def test_what_cannot_have_a_slope(db, code, options):
    create(db)
    with expect_error(code, 'linear|"w"'):
        db.execute(f"SELECT vkf_train('m', 't', {options})")


def test_contexts_and_cross_validation_take_slopes(db):
    create(db)
    db.execute("""
        SELECT vkf_train_context('c', vkf_context_agg(t.*, 'y'), linear => '{v}') FROM t""")
    assert db.value("SELECT r2 FROM vkf_evaluate('c', 'beyond')") > 0.9
    folds = "SELECT min(r2) FROM vkf_cross_validate('t', 'y', linear => '{v}', max_rules => 2)"
    assert db.value(folds) > 0.98


def create_days(db, level, options="order_by => 'day'"):
    db.execute(f"""
        {CHANCE};
        CREATE VIEW days AS
        SELECT date '2021-01-01' + d AS day, promo,
            200 + {level} + 15 * promo::integer + 20 * chance(i, 'noise') AS sold
        FROM generate_series(0, 5999) i,
            LATERAL (SELECT i / 5 AS d, chance(i, 'p') < 0.2 AS promo) t;
        CREATE TABLE earlier AS SELECT * FROM days WHERE day < '2024-01-01';
        CREATE TABLE later AS SELECT * FROM days WHERE day >= '2024-01-01';
        SELECT vkf_train('m', 'earlier', 'sold', {options})""")


@pytest.mark.parametrize("options", ["order_by => 'day'", "seed => 0"])
@pytest.mark.parametrize(
    ("level", "has_trend"),
    [
        ("0.3 * d", True),
        ("0.05 * d + 15 * sin(d / 58.13)", True),
        ("0", False),
        ("15 * sin(d / 58.13)", False),
        ("40 * (d > 400)::integer", False),
    ],
)
def test_a_trend_is_continued_where_there_is_one(db, level, has_trend, options):
    create_days(db, level, options)
    assert len(db.rows(SLOPES)) == has_trend == has_notice(db, '"day" has a slope')
    assert db.value("SELECT rmse FROM vkf_evaluate('m', 'later')") < 1.15 * 20 / math.sqrt(12)
    assert not has_notice(db, "all but determines") or not has_trend
    check_sql(db, "later")


def test_a_chosen_trend_ends_and_a_retraining_moves_its_end(db):
    create_days(db, "0.3 * d")
    at = "SELECT vkf_predict_value('m', %s::jsonb)"

    def sold(year):
        return db.value(at, [json.dumps({"day": f"{year}-06-01", "promo": False})])

    assert sold(2026) > sold(2025) + 100 and sold(2500) == pytest.approx(sold(2030), abs=5)
    for call in ["vkf_retrain('m', refit => true)", "vkf_retrain('m')"]:
        far = sold(2500)
        db.execute("""
            INSERT INTO earlier SELECT * FROM later WHERE day <= (SELECT max(day) + 20 FROM earlier)
            EXCEPT TABLE earlier""")
        assert db.value(f"SELECT reason FROM {call}") is None
        assert sold(2500) > far + 5


def test_no_slope_is_chosen_if_the_list_is_empty_and_the_latest_level_holds(db):
    create_days(db, "0.3 * d", "order_by => 'day', linear => '{}'")
    assert not db.rows(SLOPES)
    assert db.value("SELECT mae FROM vkf_evaluate('m', 'later')") < 30


def test_the_score_in_time_order_is_that_of_several_periods(db):
    create_days(db, "0.3 * d")
    assert has_notice(db, "mean of 3 forecasts")
    reported = db.value("SELECT score FROM vkf_versions('m')")
    assert 0.85 < reported < 0.95 and "mean of several periods" in db.value(
        "SELECT vkf_report('m')"
    )


def test_a_column_that_only_follows_the_time_is_used_if_it_helps(db):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS
        SELECT d, is_holiday, round(1000 * chance(d, 'ads')) AS ads,
            100 + 30 * is_holiday::integer + 20 * chance(d, 'luck') + chance(i, 'noise') AS y
        FROM generate_series(0, 3999) i, LATERAL (SELECT i / 100 AS d) a,
            LATERAL (SELECT mod(d, 4) = 0 AS is_holiday) b;
        SELECT vkf_train('m', 't', 'y', order_by => 'd')""")
    assert has_notice(db, '"ads" gets no rules') and not has_notice(db, '"is_holiday" gets no')


@pytest.mark.parametrize(
    ("effect", "is_straight"),
    [
        ("2 * x", True),
        ("x / 30", False),
        ("100 * (x > 60)::integer", False),
        ("exp(x / 20)", False),
    ],
)
def test_only_a_strong_straight_effect_gets_a_slope_by_itself(db, effect, is_straight):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS SELECT x, {effect} + 20 * chance(i, 'luck') AS y
        FROM generate_series(1, 3000) i, LATERAL (SELECT 120 * chance(i, 'x') AS x) a;
        SELECT vkf_train('m', 't', 'y')""")
    assert len(db.rows(SLOPES)) == is_straight
    far = """SELECT vkf_predict_value('m', '{"x": 900}') - vkf_predict_value('m', '{"x": 130}')"""
    assert db.value(far) == 0


@pytest.mark.parametrize("days", [40, 90, 180])
def test_a_recent_shift_is_carried_forward(db, days):
    create_days(db, f"50 * (d >= {1095 - days})::integer")
    assert db.value("SELECT mae FROM vkf_evaluate('m', 'later')") < 8


@pytest.mark.parametrize("days", [25, 45, 180, 185])
@pytest.mark.parametrize("season", [0, 15])
def test_no_month_takes_a_shift_back_in_january(db, days, season):
    create_days(db, f"50 * (d >= {1095 - days})::integer + {season} * sin(d / 58.13)")
    bias = "SELECT avg(vkf_predict_value('m', l.*) - sold) FROM later l WHERE day < '2024-02-01'"
    assert abs(db.value(bias)) < 10


def test_a_trend_that_has_turned_is_no_season(db):
    create_days(db, "0.2 * (800 - abs(d - 800))")
    steps = """
        SELECT max(p) - min(p) FROM days d, vkf_predict_value('m', d.*) p
        WHERE NOT promo AND day BETWEEN '2023-12-28' AND '2024-01-04'"""
    assert db.value(steps) < 8


def test_rows_without_a_time_hide_no_trend(db):
    create_days(db, "0.3 * d")
    db.execute("UPDATE earlier SET day = NULL WHERE chance((1000 * sold)::integer, 'null') < 0.1")
    assert db.value("SELECT score FROM vkf_train('m', 'earlier', 'sold', order_by => 'day')") > 0.8


@pytest.mark.parametrize("every", [4000, 40])
@pytest.mark.parametrize("is_slip", [True, False])
def test_a_wild_value_bounds_a_slope_only_if_the_target_does_not_follow(db, every, is_slip):
    create(db)
    db.execute(f"""
        INSERT INTO t SELECT 999999, 'b', {200 if is_slip else 2000108} + i % 7
        FROM generate_series(1, 4000, {every}) i;
        SELECT vkf_train('m', 't', 'y', linear => '{{v}}')""")
    assert has_notice(db, '"v" has a slope from') == is_slip
    far = """SELECT vkf_predict_value('m', '{"v": 200, "kind": "b"}')"""
    assert db.value(far) == pytest.approx(510, 0.1)
