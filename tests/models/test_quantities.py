"""Models of a quantity: what is taken for one, and every function on such a model."""

import json
import math

import pytest

from support import expect_error

PRICE = "100 + 3 * area + CASE WHEN town = 'b' AND rooms > 2 THEN 80 ELSE 0 END"


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(f"""
        SELECT setseed(0.25);
        CREATE TABLE all_homes AS
        SELECT *, {PRICE} AS truth, {PRICE} + 20 * (random() + random() - 1) AS price
        FROM (
            SELECT i, round(20 + 100 * random())::integer AS area,
                (1 + 4 * random())::integer AS rooms, chr(97 + mod(i, 3)) AS town
            FROM generate_series(1, 8000) i
        ) h;
        CREATE TABLE homes AS SELECT area, rooms, town, price FROM all_homes WHERE i <= 4000;
        CREATE TABLE fresh AS SELECT * FROM all_homes WHERE i > 4000;
        SELECT vkf_train('mean', 'homes', 'price');
        SELECT vkf_train('high', 'homes', 'price', quantile => 0.9);
        SELECT vkf_train('rate', 'homes', 'price', loss => 'poisson')""")
    return module_db


@pytest.fixture(autouse=True)
def undone(db):
    db.notices.clear()
    with db.connection.transaction(force_rollback=True):
        yield


def train(db, target, options="", rows="homes"):
    db.execute(f"""
        DROP VIEW IF EXISTS v;
        CREATE VIEW v AS SELECT area, rooms, town, {target} AS y FROM {rows}""")
    return db.row(f"SELECT * FROM vkf_train('m', 'v', 'y'{options and ', '}{options})")


def error_of(db, prediction):
    return db.value(f"SELECT sqrt(avg(({prediction} - truth) ^ 2)) FROM fresh f")


MODELS = pytest.mark.parametrize("model", ["mean", "high", "rate"])


@pytest.mark.parametrize("model", ["mean", "rate"])
def test_the_mean_is_found(db, model):
    assert error_of(db, f"vkf_predict_value('{model}', f.*)") < 4


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_covers_its_share(db, quantile):
    train(db, "price", f"quantile => {quantile}")
    below = db.value("SELECT avg((price <= vkf_predict_value('m', f.*))::int)::float8 FROM fresh f")
    assert below == pytest.approx(quantile, abs=0.04)


@MODELS
def test_a_rule_selects_its_support_and_has_no_class(db, model):
    rules = db.rows(f"""
        SELECT rule, support, counter_examples, class, weight FROM vkf_rules('{model}')
        WHERE bit_count(premise) > 0""")
    assert min(it.weight for it in rules) < 0 < max(it.weight for it in rules)
    for rule, support, counter_examples, name, _ in rules[:: len(rules) // 40 + 1]:
        assert (counter_examples, name) == (0, None)
        assert db.value(f"SELECT count(*) FROM homes WHERE {rule}") == support, rule
    assert db.value(f"SELECT bool_and(premise & intent = premise) FROM vkf_rules('{model}')")


@MODELS
@pytest.mark.parametrize("edit", ["weight", "weight / 3"])
def test_sql_json_and_exports_predict_the_same(db, model, edit):
    db.execute(f"UPDATE {model} SET weight = {edit} WHERE id BETWEEN 1 AND 5")
    db.execute(f"SELECT vkf_import('copy', vkf_export('{model}'))")
    others = [
        db.value(f"SELECT vkf_to_sql('{model}')"),
        f"vkf_predict_value('{model}', to_jsonb(f))",
        f"vkf_predict_value_with((SELECT vkf_export('{model}')), f.*)",
        "vkf_predict_value('copy', f.*)",
    ]
    assert db.value(f"""
        SELECT bool_and(vkf_predict_value('{model}', f.*) = ALL (ARRAY[{", ".join(others)}]))
        FROM (TABLE fresh LIMIT 500) f""")


@MODELS
def test_an_explanation_adds_up_to_the_prediction(db, model):
    total = "exp(sum(weight))" if model == "rate" else "sum(weight)"
    for explained, predicted in db.rows(f"""
        SELECT (SELECT {total} FROM vkf_explain('{model}', f.*)), vkf_predict_value('{model}', f.*)
        FROM fresh f LIMIT 20"""):
        assert explained == pytest.approx(predicted, rel=1e-9)
    assert db.column(f"SELECT column_name FROM vkf_importance('{model}')")[0] == "area"
    reasons = db.rows(f"""
        SELECT class, column_name, contribution
        FROM vkf_reasons('{model}', jsonb '{{"area": 120, "rooms": 1, "town": "a"}}')""")
    assert reasons[0][:2] == (None, "area") and reasons[0].contribution > 0


def test_metrics_are_those_of_their_definitions(db):
    def by_hand(model, expressions):
        return db.row(f"""
            SELECT {expressions}
            FROM (SELECT price y, vkf_predict_value('{model}', f.*) p FROM fresh f) s""")

    def reported(model, columns):
        return pytest.approx(db.row(f"SELECT {columns} FROM vkf_evaluate('{model}', 'fresh')"))

    squared = "sqrt(avg((y - p) ^ 2)), avg(abs(y - p)), 1 - avg((y - p) ^ 2) / var_pop(y)"
    assert by_hand("mean", squared) == reported("mean", "rmse, mae, r2")
    assert by_hand("rate", "2 * avg(y * ln(y / p) - y + p)") == reported("rate", "deviance")
    pinball = "avg(greatest(0.9 * (y - p), 0.1 * (p - y))), avg((y <= p)::int)::float8"
    assert by_hand("high", pinball) == reported("high", "pinball_loss, coverage")


def test_training_and_cross_validation_report_what_new_rows_give(db):
    real = db.row("SELECT * FROM vkf_evaluate('mean', 'fresh')")
    version = db.row("SELECT * FROM vkf_versions('mean')")
    assert (version.metric, version.baseline, version.accuracy) == ("r2", 0, None)
    assert version.score == version.r2 == pytest.approx(real.r2, abs=0.003)
    folds = db.column("SELECT rmse FROM vkf_cross_validate('homes', 'price', 3)")
    assert folds == pytest.approx([real.rmse] * 3, rel=0.15)
    assert db.value("SELECT max(psi) FROM vkf_drift('mean', 'fresh')") < 0.05


@MODELS
def test_the_report_speaks_of_errors(db, model):
    page = db.value(f"SELECT vkf_report('{model}')")
    assert "Typical error" in page and "Calibration" in page and "outcome" not in page


@pytest.mark.parametrize(
    ("factor", "offset"), [("1e-9", "0"), ("1e12", "0"), ("1", "1.8e9"), ("-1e-3", "1e6")]
)
def test_the_unit_and_the_offset_do_not_matter(db, factor, offset):
    train(db, f"price * {factor} + {offset}")
    found = error_of(db, f"(vkf_predict_value('m', f.*) - {offset}) / {factor}")
    assert found == pytest.approx(error_of(db, "vkf_predict_value('mean', f.*)"), rel=0.25)


@pytest.mark.parametrize("wild", ["999999999", "-1e30"])
def test_a_wild_value_is_named_and_stays_as_it_is(db, wild):
    target = f"CASE WHEN row_number() OVER () = 7 THEN {wild} ELSE price END"
    train(db, target)
    assert 'target "y" has wild values in 1 of 4000 rows' in db.notices
    mean = "SELECT avg(vkf_predict_value('m', v.*)) / avg(y) FROM v"
    assert db.value(mean) == pytest.approx(1, abs=0.05)
    train(db, target, "quantile => 0.5")
    assert error_of(db, "vkf_predict_value('m', f.*)") < 5


def every(rows):
    return f"mod(row_number() OVER (), {rows})"


@pytest.mark.parametrize(
    ("target", "wild", "placeholder", "rows"),
    [
        (f"CASE WHEN {every(100)} = 0 THEN 999999 ELSE price END", 40, 999999, 40),
        (f"CASE WHEN {every(4)} = 0 THEN -9999 ELSE price END", 1000, -9999, 1000),
        (f"CASE WHEN {every(4)} > 0 THEN 999999 ELSE price END", 3000, 999999, 3000),
        (f"CASE WHEN {every(50)} = 0 THEN 999 ELSE rooms END", 80, 999, 80),
        (f"CASE {every(10)} WHEN 0 THEN 999999 WHEN 1 THEN price ELSE 0 END", 400, 999999, 400),
        (
            f"CASE WHEN {every(4000)} = 1 THEN 1e9 WHEN {every(20)} = 0 THEN 99999 ELSE price END",
            201,
            99999,
            200,
        ),
    ],
)
def test_a_placeholder_is_named_in_any_number_of_rows(db, target, wild, placeholder, rows):
    details = []
    db.connection.add_notice_handler(collect := lambda it: details.append(it.message_detail))
    assert train(db, target, "task => 'regression', max_rules => 2").rows_used == 4000
    db.connection.remove_notice_handler(collect)
    assert f'target "y" has wild values in {wild} of 4000 rows' in db.notices
    assert f"The value {placeholder} is in {rows} rows." in str(details)


SHARE = "(row_number() OVER () / 4001.0)"


@pytest.mark.parametrize(
    "target",
    [
        f"round({SHARE} ^ -1.5)",
        f"least(round({SHARE} ^ -2), 10000)",
        f"CASE WHEN {every(20)} = 0 THEN round({SHARE} ^ -1) ELSE 0 END",
        f"CASE WHEN {every(20)} = 0 THEN 1e6 + price ELSE 0 END",
        f"CASE WHEN {every(20)} > 0 THEN 1e6 + price ELSE 0 END",
        f"CASE WHEN {every(20)} = 0 THEN 1000 * area ELSE price END",
        f"CASE WHEN {every(20)} = 0 THEN 5000 ELSE 0 END",
        f"(ARRAY[0, 0, 0, 5, 10, 20, 50, 999])[1 + {every(8)}]",
    ],
)
def test_heavy_tails_and_many_zeros_are_not_wild(db, target):
    train(db, target, "task => 'regression', max_rules => 2")
    assert not [it for it in db.notices if "wild" in it]


def test_a_value_past_the_limit_is_refused(db):
    with expect_error("22003", 'target "y" has the value'):
        train(db, "CASE WHEN row_number() OVER () = 7 THEN 1e300 ELSE price END")


def test_large_losses_count_in_full(db):
    claims = "CASE WHEN random() < 0.004 THEN 20000 + 40000 * random() ELSE 400 * random() END"
    db.execute(f"CREATE TABLE claims AS SELECT area, rooms, {claims} AS paid FROM homes")
    predicted = "SELECT avg(vkf_predict_value('c', c.*)), avg(paid) FROM claims c"
    for loss in ["squared", "poisson"]:
        db.execute("SELECT vkf_train('c', 'claims', 'paid', loss => %s)", [loss])
        prediction, mean = db.row(predicted)
        assert prediction == pytest.approx(mean, rel=0.05)
    db.execute("SELECT vkf_train('c', 'claims', 'paid', quantile => 0.999)")
    assert db.row(predicted)[0] > 20000


@pytest.mark.parametrize("type", ["float8", "real", "numeric"])
def test_rows_without_a_value_are_skipped(db, type):
    row = train(db, f"(CASE rooms WHEN 1 THEN NULL WHEN 2 THEN 'NaN' ELSE price END)::{type}")
    assert row.rows_used == db.value("SELECT count(*) FROM homes WHERE rooms > 2")
    assert db.value("SELECT rows FROM vkf_evaluate('m', 'v')") == row.rows_used


@pytest.mark.parametrize("place", [1, 3000])
def test_an_infinite_value_is_named(db, place):
    with expect_error("22003", 'target "y" has the value -Infinity'):
        train(db, f"CASE WHEN row_number() OVER () = {place} THEN '-inf' ELSE price END")


@pytest.mark.parametrize("options", ["", "loss => 'poisson'", "quantile => 0.5"])
@pytest.mark.parametrize(("rows", "value"), [(1, 5), (50, 0), (50, 2.5)])
def test_a_constant_is_predicted(db, options, rows, value):
    options = options or "task => 'regression'"
    assert train(db, value, options, f"(TABLE homes LIMIT {rows}) h").hypotheses == 0
    found = db.value("SELECT vkf_predict_value('m', f.*) FROM fresh f LIMIT 1")
    assert found == pytest.approx(value, abs=1e-3)


def test_noise_gives_no_rule(db):
    assert train(db, "random()").hypotheses == 0


@pytest.mark.parametrize(
    ("target", "options", "metric", "notice"),
    [
        ("rooms * 10", "", "auc", False),
        ("rooms * 10.0", "", "auc", False),
        ("rooms * 0.84::float8", "", "auc", True),
        ("rooms / 4.0", "task => 'classification'", "auc", False),
        ("area / 2", "", "auc", True),
        ("area / 2", "task => 'classification'", "auc", False),
        ("area / 2", "task => 'regression'", "r2", False),
        ("area / 2", "loss => 'poisson'", "d2", False),
        ("area / 2.0", "", "r2", False),
        ("round(price)", "", "r2", False),
        ("price::text", "task => 'regression'", "r2", False),
        ("(price * 1000)::integer", "", "r2", False),
    ],
)
def test_the_task_follows_the_values(db, target, options, metric, notice):
    assert train(db, target, options).metric == metric
    assert any("for classes" in it for it in db.notices) == notice


def test_many_whole_numbers_are_ambiguous_unless_they_are_a_foreign_key(db):
    db.execute("""
        CREATE TABLE codes AS SELECT generate_series(20, 120) AS code;
        CREATE TABLE coded AS SELECT area, area AS code FROM homes""")
    with expect_error("22023", "task => 'regression'"), db.connection.transaction():
        db.execute("SELECT vkf_train('m', 'coded', 'code')")
    db.execute("""
        ALTER TABLE codes ADD PRIMARY KEY (code);
        ALTER TABLE coded ADD FOREIGN KEY (code) REFERENCES codes""")
    assert db.value("SELECT metric FROM vkf_train('m', 'coded', 'code', max_rules => 300)") == "auc"


@pytest.mark.parametrize(
    ("target", "options", "code", "text"),
    [
        ("price", "task => 'ranking'", "22023", "regression"),
        ("price", "loss => 'huber'", "22023", "poisson"),
        ("price", "quantile => 1", "22023", "below 1"),
        ("price", "quantile => 'NaN'", "22023", "below 1"),
        ("price", "quantile => 0.5, loss => 'squared'", "22023", "do not go together"),
        ("price", "task => 'regression', method => 'jsm'", "22023", "do not go together"),
        ("price", "quantile => 0.5, class_weight => 'balanced'", "22023", "do not go together"),
        ("price", "class_weight => 'balanced'", "22023", "continuous"),
        ("price - 300", "loss => 'poisson'", "22003", "not negative"),
        ("town", "task => 'regression'", "42804", "does not hold numbers"),
        ("current_date + area", "task => 'regression'", "42804", "epoch"),
    ],
)
def test_options_that_make_no_sense_are_errors(db, target, options, code, text):
    with expect_error(code, text):
        train(db, target, options)


@pytest.mark.parametrize(
    "call",
    [
        "vkf_predict('mean', f.*)",
        "vkf_predict_with(vkf_export('mean'), f.*)",
        "vkf_predict_proba('mean', f.*)",
        "vkf_predict_proba('mean', f.*, '')",
        "vkf_reasons('mean', f.*, '')",
        "vkf_confusion('mean', 'fresh')",
        "vkf_evaluate('mean', 'fresh', '')",
        "vkf_evaluate('mean', 'fresh', threshold => 0.5)",
    ],
)
def test_functions_of_classes_point_to_the_right_one(db, call):
    with expect_error("42809", "vkf_predict_value"):
        db.execute(f"SELECT {call} FROM fresh f LIMIT 1")


def test_a_model_of_classes_gives_no_value(db):
    train(db, "price > 300")
    with expect_error("42809", r"vkf_predict\(\)"):
        db.execute("SELECT vkf_predict_value('m', f.*) FROM fresh f")


@pytest.mark.parametrize("options", ["max_rules => 5", "max_rules => 40", "min_support => 900"])
def test_limits_hold(db, options):
    name, limit = options.split(" => ")
    row = train(db, "price", options)
    least = db.value("SELECT min(support) FROM vkf_rules('m')")
    assert row.hypotheses <= int(limit) if name == "max_rules" else least >= int(limit)
    assert row.score > 0.85


def test_a_context_gives_the_model_of_its_rows(db):
    fitted = db.value("SELECT vkf_fit(vkf_context_agg(h.*, 'price')) FROM homes h")
    prediction = f"vkf_predict_value_with($m${json.dumps(fitted)}$m$, f.*)"
    assert error_of(db, f"{prediction} - vkf_predict_value('mean', f.*) + truth") == pytest.approx(
        0
    )


def test_a_retraining_keeps_its_task_and_is_guarded(db):
    db.execute("CREATE TABLE own AS TABLE homes; SELECT vkf_train('m', 'own', 'price')")
    db.execute("UPDATE own SET price = round(price / 100)")
    row = db.row("SELECT * FROM vkf_retrain('m', min_score => 0.8)")
    assert (row.metric, row.activated) == ("r2", False) and 'target "price"' in row.reason
    db.execute("UPDATE own SET price = random()")
    row = db.row("SELECT * FROM vkf_retrain('m', min_score => 0.8)")
    assert not row.activated and "r2" in row.reason and not math.isnan(row.score)
    with expect_error("22023", '"r2", "d2"'):
        db.execute("SELECT vkf_retrain('m', 'auc')")


def test_high_effort_fits_a_smooth_target_more_closely(db):
    db.execute("""
        CREATE TABLE waves AS
        SELECT i, x, y, sin(9 * x) * cos(7 * y) + x * y AS height
        FROM (SELECT i, random() AS x, random() AS y FROM generate_series(1, 4000) i) points;
        CREATE VIEW known AS SELECT x, y, height FROM waves WHERE i <= 2000;
        CREATE VIEW unknown AS SELECT * FROM waves WHERE i > 2000""")
    errors = []
    for effort in ["normal", "high"]:
        db.execute(f"SELECT vkf_train('wave', 'known', 'height', effort => '{effort}')")
        errors.append(db.value("SELECT rmse FROM vkf_evaluate('wave', 'unknown')"))
    assert errors[1] < 0.97 * errors[0] < 0.1


def train_on(db, target, options="", rows=3000):
    """The training's row, and the metrics on other rows, for a `target` of uniform `x` and `z`."""
    db.execute("SELECT setseed(0.5)")
    for table in ["seen", "unseen"]:
        db.execute(f"""
            CREATE TABLE {table} AS SELECT x, z, ({target})::float8 AS y
            FROM (SELECT i, random() AS x, random() AS z FROM generate_series(1, {rows}) i) u""")
    options = ", ".join(filter(None, ["task => 'regression'", options]))
    row = db.row(f"SELECT * FROM vkf_train('u', 'seen', 'y', {options})")
    return row, db.row("SELECT * FROM vkf_evaluate('u', 'unseen')")


@pytest.mark.parametrize(
    ("target", "quantile", "floor"),
    [
        ("CASE WHEN x > 0.7 THEN 100 + 10 * z ELSE 0 END", 0.5, 0.93),
        ("CASE WHEN x > 0.7 THEN -100 - 10 * z ELSE 0 END", 0.5, 0.93),
        ("CASE WHEN x > 0.96 THEN 100 + 10 * z ELSE 0 END", 0.5, 0.8),
        ("CASE WHEN x > 0.96 THEN 100 + 10 * z ELSE 0 END", 0.9, 0.8),
        ("10 * floor(5 * x)", 0.9, 0.9),
        ("10 * floor(5 * x)", 0.01, 0.7),
        ("exp(5 * x) * (1 + random())", 0.01, 0.4),
        ("3 * x + z + random()", 0.99, 0.5),
    ],
)
def test_quantiles_are_learned_at_ties_and_in_tails(db, target, quantile, floor):
    assert train_on(db, target, f"quantile => {quantile}")[1].d2 > floor


@pytest.mark.parametrize("outlier", [999999, 999999999, -1e30])
def test_a_median_ignores_many_outliers(db, outlier):
    train_on(db, f"CASE WHEN i <= 60 THEN {outlier} ELSE 3 * x + random() END", "quantile => 0.5")
    assert (
        db.value("SELECT avg(abs(vkf_predict_value('u', t.*) - 3 * x - 0.5)) FROM unseen t") < 0.12
    )


@pytest.mark.parametrize("segment", ["x > 0.996", "x > 0.94 AND z < 0.06"])
def test_a_far_segment_that_a_rule_describes_is_not_capped(db, segment):
    _, metrics = train_on(db, f"CASE WHEN {segment} THEN 1000 ELSE 0 END + x + random() / 10")
    assert metrics.r2 > 0.4
    assert not any("capping" in notice for notice in db.notices)


def test_far_values_that_no_rule_describes_are_capped(db):
    train_on(db, "CASE WHEN i <= 12 THEN 1000 ELSE 0 END + x + random() / 10")
    assert any("in 12 of 3000 rows" in notice for notice in db.notices)


@pytest.mark.parametrize("offset", [1e2, 1e4, 1e5])
def test_poisson_stores_the_model_that_it_measured(db, offset):
    row, metrics = train_on(db, f"{offset} + 3 * x + random()", "loss => 'poisson'")
    assert metrics.d2 > max(row.score - 0.03, 0.8)
