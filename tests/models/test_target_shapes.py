"""Targets of many shapes and scales: exposure, intervals, and each segment's right constant."""

import math
import random

import pytest

from support import expect_error
from support.agreement import check_new_rows
from support.worlds import CHANCE

SHAPES = {
    "even": "1 + luck",
    "skewed": "exp(1.5 * luck)",
    "often zero": "CASE WHEN chance(i, 'zero') < 0.3 THEN 0 ELSE 1 + luck END",
    "whole": "floor(3 + 4 * luck)",
}
SIZES = [[1, 2, 4, 8], [1, 5, 50, 1000], [1, 1, 1, 1e4], [1e6, 1e3, 1, 1], [3, 3, 3, 3]]
WEIGHTS = ["1", "0.5 + chance(i, 'weight')", "1 / size ^ 2"]
LOSSES = ["loss => 'squared'", "loss => 'poisson'", "loss => 'tweedie'", "quantile => 0.5"]


@pytest.mark.parametrize("seed", range(48))
def test_each_segment_gets_its_own_mean_or_median(db, seed):
    pick, loss = random.Random(seed).choice, LOSSES[seed % len(LOSSES)]
    shape, sizes, weight = pick([*SHAPES]), pick(SIZES), pick(WEIGHTS)
    unit, kind = pick([1e-30, 1, 1e30]), pick(["k", "'k' || k"])
    is_median = "quantile" in loss
    # A median ignores wild values, and a mean those of rows without weight.
    wild, share, wild_weight = pick([("0", 0, 1), ("1e9", 0.15, 1 if is_median else 1e-30)])
    shape = "skewed" if is_median and shape == "whole" else shape
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS
        SELECT {kind} AS kind, chance(i, 'other') AS other,
            {unit}::float8 * CASE WHEN is_wild THEN {wild} ELSE size * ({SHAPES[shape]}) END AS y,
            ({weight})::float8 * CASE WHEN is_wild THEN {wild_weight} ELSE 1 END AS w
        FROM generate_series({seed} * 10000, {seed} * 10000 + 5999) i,
            LATERAL (SELECT width_bucket(mod(i, 20), '{{0, 11, 16, 19}}'::integer[]) AS k) a,
            LATERAL (SELECT (ARRAY{sizes}::float8[])[k] AS size, chance(i, 'luck') AS luck,
                chance(i, 'wild') < {share} AS is_wild) b;
        SELECT vkf_train('m', 't', 'y', weights => 'w', {loss})""")
    right = "percentile_cont(0.5) WITHIN GROUP (ORDER BY y)" if is_median else "sum(w * y) / sum(w)"
    found = db.rows(f"""
        SELECT {right}, avg(p), min(p) FROM t, vkf_predict_value('m', t.*) p GROUP BY kind""")
    # The median of the smallest segment has a standard error of 5%.
    tolerance = 0.15 if is_median else 0.12
    for expected, predicted, least in found:
        assert predicted == pytest.approx(expected, rel=tolerance, abs=0), (shape, sizes)
        assert least >= 0


def test_a_target_that_is_never_negative_is_never_predicted_so(db):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS SELECT a, b, greatest(0, 50 * (a + b - 1) + 9 * chance(i, 'luck')) AS y
        FROM generate_series(1, 3000) i, LATERAL (SELECT chance(i, 'a') a, chance(i, 'b') b) x;
        SELECT vkf_train('m', 't', 'y')""")
    expression = db.value("SELECT vkf_to_sql('m')")
    found = f"SELECT min(p), bool_and(p = {expression}) FROM t, vkf_predict_value('m', t.*) p"
    assert db.row(found) == (0, True)
    db.execute("UPDATE t SET y = y - 1; SELECT vkf_train('m', 't', 'y')")
    assert db.value("SELECT min(vkf_predict_value('m', t.*)) FROM t") < -0.5


POLICIES = f"""
    {CHANCE};
    CREATE TABLE t AS
    SELECT is_young, years, CASE WHEN chance(i, 'claim') < years * (0.1 + 0.2 * is_young::integer)
        THEN 500 + 1000 * chance(i, 'size') ELSE 0 END AS y
    FROM generate_series(1, 30000) i, LATERAL (SELECT mod(i, 3) = 0 AS is_young) a,
        LATERAL (SELECT 0.05 + chance(i, 'years') / (1 + is_young::integer) AS span) b,
        LATERAL (SELECT round(span::numeric, 2) AS years) c"""


@pytest.mark.parametrize("loss", ["'poisson'", "'tweedie'", "'tweedie', power => 1.1"])
def test_an_exposure_multiplies_the_rate(db, loss):
    db.execute(f"""
        {POLICIES};
        SELECT vkf_train('m', 't', 'y', features => '{{is_young}}',
            exposure => 'years', loss => {loss})""")
    rate = "SELECT vkf_predict_value('m', jsonb_build_object('is_young', %s, 'years', %s::float8))"
    for call in ["SELECT 1", "SELECT vkf_retrain('m')", "SELECT vkf_retrain('m', refit => true)"]:
        db.execute(call)
        assert [db.value(rate, [it, 1]) for it in (False, True)] == pytest.approx([100, 300], 0.1)
        assert db.value(rate, [True, 2.5]) == 2.5 * db.value(rate, [True, 1])
    assert not any("years" in it for it in db.column("SELECT rule FROM vkf_rules('m')"))
    expression = db.value("SELECT vkf_to_sql('m')")
    total = (
        f"SELECT sum(p) / sum(y), bool_and(p = {expression}) FROM t, vkf_predict_value('m', t.*) p"
    )
    assert db.row(total) == (pytest.approx(1, 1e-3), True)


EXPOSED = "features => '{is_young}', exposure => 'years', loss => 'poisson'"


@pytest.mark.parametrize("kind", ["numeric", "real", "text"])
def test_a_row_without_an_exposure_gets_no_prediction(db, kind):
    db.execute(f"""
        {POLICIES};
        ALTER TABLE t ALTER years TYPE {kind};
        CREATE TABLE known AS TABLE t LIMIT 500;
        CREATE TABLE unknown AS TABLE t LIMIT 2;
        UPDATE unknown SET years = CASE WHEN ctid = '(0, 1)' THEN 'NaN'::{kind} END;
        CREATE TABLE mixed AS TABLE unknown UNION ALL TABLE known""")
    score = db.value(
        f"SELECT score FROM vkf_train('m', 't', 'y', {EXPOSED}, validation => 'mixed')"
    )
    expression = db.value("SELECT vkf_to_sql('m')")
    answers = f"""
        SELECT vkf_predict_value('m', u.*), vkf_predict_value('m', to_jsonb(u)),
            vkf_predict_value_with(vkf_export('m'), u.*), vkf_predict_interval('m', u.*),
            {expression}, (SELECT max(weight) FROM vkf_explain('m', u.*)),
            (SELECT max(column_name) FROM vkf_reasons('m', u.*))
        FROM unknown u"""
    assert db.rows(answers) == [(None,) * 7] * 2
    check_new_rows(db, "mixed")
    metrics = db.row("SELECT * FROM vkf_evaluate('m', 'mixed')")
    assert metrics == db.row("SELECT * FROM vkf_evaluate('m', 'known')") and metrics.rows == 500
    assert math.isfinite(score) and db.value("SELECT rows FROM vkf_compare('m', 'mixed')") == 500
    drift = "SELECT null_share FROM vkf_drift('m', 'mixed') WHERE column_name = 'y'"
    assert db.value(drift) == pytest.approx(2 / 502)


VISITS = f"""
    {CHANCE};
    CREATE TABLE t AS
    SELECT is_young, years, i AS moment, 1 + mod(i, 2) AS w,
        round(years * (4 + 2 * is_young::integer) * (0.7 + 0.6 * chance(i, 'luck'))) AS y
    FROM generate_series(1, 4000) i, LATERAL (SELECT chance(i, 'young') < 0.5 AS is_young) a,
        LATERAL (SELECT round(100 ^ chance(i, 'years')) AS years) b"""
WITHOUT_EFFECT = "UPDATE t SET is_young = chance(moment, 'other') < 0.5"


def test_d2_compares_with_the_overall_rate_times_the_exposure(db):
    db.execute(VISITS)
    score = db.value(f"SELECT score FROM vkf_train('m', 't', 'y', {EXPOSED}, weights => 'w')")
    deviance = "sum(w * (y * ln(y / {0}) - y + {0}))".format
    expected = db.value(f"""
        SELECT 1 - {deviance("p")} / {deviance("(rate * years)")}
        FROM t, vkf_predict_value('m', t.*) p,
            (SELECT sum(w * y) / sum(w * years) AS rate FROM t) overall""")
    assert db.value("SELECT d2 FROM vkf_evaluate('m', 't')") == pytest.approx(expected)
    assert db.value("SELECT score FROM vkf_compare('m', 't')") == pytest.approx(expected)
    assert score == pytest.approx(expected, abs=0.05) and 0.4 < expected < 0.7


@pytest.mark.parametrize("options", ["", ", order_by => 'moment'", ", group_by => 'moment'"])
def test_the_exposure_alone_scores_as_guessing_does(db, options):
    db.execute(f"{VISITS}; {WITHOUT_EFFECT}")
    trained = db.row(f"SELECT * FROM vkf_train('m', 't', 'y', {EXPOSED}{options})")
    assert (trained.score, trained.baseline) == (pytest.approx(0, abs=0.02), 0)
    assert "found no rule, so the model predicts the same rate for every row" in db.notices
    folds = db.column(f"SELECT d2 FROM vkf_cross_validate('t', 'y', 2, {EXPOSED}{options})")
    assert folds == pytest.approx([0, 0], abs=0.02)


def test_the_guard_sees_past_the_exposure(db):
    db.execute(f"{VISITS}; SELECT vkf_train('m', 't', 'y', {EXPOSED})")
    db.execute("UPDATE t SET y = y + 1 WHERE mod(moment, 50) = 0")
    assert db.value("SELECT activated FROM vkf_retrain('m')")
    db.execute(WITHOUT_EFFECT)
    assert "d2 on these rows is -0." in db.value("SELECT reason FROM vkf_retrain('m')")
    db.execute(f"SELECT vkf_train('m', 't', 'y', {EXPOSED})")
    assert db.value("SELECT activated FROM vkf_retrain('m')")
    assert not db.value("SELECT activated FROM vkf_retrain('m', min_score => 0.1)")


def test_a_new_label_is_an_error_also_without_an_exposure(db):
    db.execute(f"""
        {POLICIES};
        ALTER TABLE t ALTER is_young TYPE text;
        SELECT vkf_train('m', 't', 'y', {EXPOSED}, unseen => 'error')""")
    with expect_error("22023", "never met"):
        db.execute("""SELECT vkf_predict_value('m', '{"is_young": "no", "years": null}')""")


@pytest.mark.parametrize(
    ("code", "change", "options"),
    [
        ("22023", "", "exposure => 'years'"),
        ("22023", "", "loss => 'poisson', power => 1.5"),
        ("22023", "", "loss => 'tweedie', power => 1"),
        ("22003", "", "loss => 'tweedie', power => 2"),
        ("42804", "", "loss => 'poisson', exposure => 'is_young'"),
        ("22003", "years = 0", "loss => 'poisson', exposure => 'years'"),
        ("22004", "years = NULL", "loss => 'poisson', exposure => 'years'"),
    ],
)
def test_bad_exposures_and_powers(db, code, change, options):
    db.execute(POLICIES + (change and f"; UPDATE t SET {change} WHERE years = 0.5"))
    with expect_error(code, "exposure|power"):
        db.execute(f"SELECT vkf_train('m', 't', 'y', {options})")


def create_priced(db, target, options=""):
    rows = f"""
        SELECT x, kind, {target} AS y FROM generate_series({{}}) i, LATERAL (
            SELECT chance(i, 'x') AS x, mod(i, 3) AS kind, -ln(chance(i, 'luck')) AS luck) a"""
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS {rows.format("1, 20000")};
        CREATE TABLE fresh AS {rows.format("30001, 40000")};
        SELECT vkf_train('m', 't', 'y', task => 'regression'{options})""")


@pytest.mark.parametrize("options", ["", ", loss => 'poisson'", ", quantile => 0.8"])
def test_intervals_cover_nest_and_follow_the_size_of_the_error(db, options):
    create_priced(db, "(10 + 200 * x ^ 2) * (1 + kind) * (1 + luck)", options)
    for level in [0.5, 0.9, 0.99]:
        thirds = db.column(f"""
            SELECT avg((y BETWEEN low AND high)::integer)::float8 FROM (
                SELECT *, ntile(3) OVER (ORDER BY prediction) AS third
                FROM fresh f, vkf_predict_interval('m', f.*, {level})) i GROUP BY third""")
        assert thirds == pytest.approx([level] * 3, abs=0.02 + (1 - level) / 6)
    assert db.value("""
        SELECT bool_and(0 <= b.low AND b.low <= a.low AND a.high <= b.high
            AND a.prediction = vkf_predict_value('m', f.*))
        FROM fresh f, unnest('{0.001, 0.3, 0.9, 0.9995}'::float8[]) level,
            vkf_predict_interval('m', f.*, level) a,
            vkf_predict_interval('m', f.*, level + 0.0004) b""")


def test_relative_errors_stay_so_in_every_segment_and_beyond_the_rows(db):
    width = "(high - low) / prediction"
    create_priced(db, "1000 ^ kind * (1 + x) * (1 + luck / 20)")
    widths = f"SELECT min({width}), max({width}) FROM fresh f, vkf_predict_interval('m', f.*)"
    assert db.row(widths) == pytest.approx((0.14, 0.14), 0.5)
    db.execute("UPDATE t SET y = y / (1 + x) * exp(3 * x)")
    db.execute("SELECT vkf_train('m', 't', 'y', loss => 'tweedie', linear => '{x}')")
    far = f"""SELECT {width} FROM vkf_predict_interval('m', '{{"x": 2, "kind": 2}}')"""
    assert db.value(far) == pytest.approx(0.14, 0.3)


def test_intervals_stay_within_what_the_target_can_be(db):
    create_priced(db, "least(5, greatest(1, round(6 * x + luck - 1)))")
    ends = "SELECT min(low), max(high) FROM fresh f, vkf_predict_interval('m', f.*, 0.999)"
    assert db.row(ends) == (1, 5)
    with expect_error("22023", "level"):
        db.execute("SELECT vkf_predict_interval('m', f.*, 1) FROM fresh f")
    db.execute("SELECT vkf_train('m', 't', 'kind')")
    with expect_error("42809", "not a quantity"):
        db.execute("SELECT vkf_predict_interval('m', f.*) FROM fresh f")


def test_rows_later_than_a_noticed_time_get_wider_intervals(db):
    db.execute(f"""
        {CHANCE};
        CREATE TABLE t AS
        SELECT date '2026-01-01' + i / 100 AS day,
            100 * chance(i / 1000, 'month') + chance(i, 'luck') AS y
        FROM generate_series(0, 19999) i;
        SELECT vkf_train('m', 't', 'y')""")
    width = "SELECT high - low FROM vkf_predict_interval('m', jsonb_build_object('day', %s::text))"
    assert db.value(width, ["2026-03-05"]) < 3 and db.value(width, ["2026-09-01"]) > 20
