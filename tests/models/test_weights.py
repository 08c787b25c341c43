"""Row weights, for classes and for a quantity."""

import pytest

from support import expect_error

TARGETS = pytest.mark.parametrize("target", ["y", "y > 0.9"])


@pytest.fixture
def db(db):
    """Rows of weight 3 have higher targets, which no column shows."""
    db.execute("""
        SELECT setseed(0.5);
        CREATE TABLE t AS
        SELECT a, b, a + 0.15 * w + 0.3 * random() AS y, w
        FROM (
            SELECT round(random()::numeric, 1)::float8 a, (3 * random())::integer b,
                1 + 2 * mod(i, 2) AS w
            FROM generate_series(1, 6000) i
        ) s""")
    return db


def predictions(db, target, rows, options=""):
    db.execute(f"""
        DROP VIEW IF EXISTS v;
        CREATE VIEW v AS SELECT a, b, {target} AS y, w FROM {rows};
        SELECT vkf_train('m', 'v', 'y', features => '{{a, b}}' {options})""")
    call = "vkf_predict_value('m', t.*)" if target == "y" else "vkf_predict_proba('m', t.*, true)"
    return db.column(f"SELECT avg({call}) FROM t GROUP BY a ORDER BY a")


@TARGETS
def test_a_weight_acts_like_copies(db, target):
    weighted = predictions(db, target, "t", ", weights => 'w'")
    truth = db.column(f"""
        SELECT sum(w * ({target}){"::int" * (target != "y")}) / sum(w)::float8
        FROM t GROUP BY a ORDER BY a""")
    assert weighted == pytest.approx(truth, abs=0.03)
    assert predictions(db, target, "t") != pytest.approx(truth, abs=0.06)


@TARGETS
def test_weight_zero_is_no_row_and_the_unit_does_not_matter(db, target):
    without = predictions(db, target, "t WHERE b > 0", ", weights => 'w'")
    rows = "(SELECT a, b, y, CASE WHEN b > 0 THEN w * 2 ^ 40 ELSE 0 END AS w FROM t) s"
    assert predictions(db, target, rows, ", weights => 'w'") == without


def test_metrics_use_weights_and_support_counts_rows(db):
    row = db.row("SELECT * FROM vkf_train('m', 't', 'y', weights => 'w')")
    assert "w" not in db.column("SELECT column_name FROM vkf_importance('m')")
    rule, support = db.row("SELECT rule, support FROM vkf_rules('m') LIMIT 1")
    assert db.value(f"SELECT count(*) FROM t WHERE {rule}") == support
    db.execute("CREATE VIEW copies AS SELECT a, b, y FROM t, generate_series(1, w)")
    weighted, copied = (
        db.row(f"SELECT * FROM vkf_evaluate('m', '{it}')") for it in ["t", "copies"]
    )
    assert (weighted.rmse, weighted.r2) == pytest.approx((copied.rmse, copied.r2))
    assert row.score == pytest.approx(weighted.r2, abs=0.02)


def test_metrics_of_classes_use_weights(db):
    db.execute("""
        CREATE VIEW v AS SELECT a, b, y > 0.9 AS y, w FROM t;
        CREATE VIEW copies AS SELECT a, b, y FROM v, generate_series(1, w);
        SELECT vkf_train('m', 'v', 'y', weights => 'w')""")
    query = (
        "SELECT accuracy, precision, auc, average_precision, log_loss FROM vkf_evaluate('m', %s)"
    )
    assert db.row(query, ["v"]) == pytest.approx(db.row(query, ["copies"]))


def test_contexts_cross_validation_and_retraining_take_weights(db):
    db.execute("""
        SELECT vkf_train('m', 't', 'y', weights => 'w');
        SELECT vkf_retrain('m');
        SELECT vkf_train_context('m', vkf_context_agg(t.*, 'y'), weights => 'w') FROM t""")
    rules = "SELECT rule, weight FROM vkf_rules('m', %s::integer)"
    assert db.rows(rules, [1]) == db.rows(rules, [2]) == db.rows(rules, [3])
    folds = db.value("SELECT avg(rmse) FROM vkf_cross_validate('t', 'y', weights => 'w')")
    assert folds == pytest.approx(db.value("SELECT rmse FROM vkf_evaluate('m', 't')"), rel=0.03)


@pytest.mark.parametrize(
    ("weight", "code"), [("-1", "22003"), ("'inf'", "22003"), ("'NaN'", "22003"), ("NULL", "22004")]
)
def test_a_bad_weight_is_an_error(db, weight, code):
    db.execute(f"ALTER TABLE t ALTER w TYPE float8; INSERT INTO t VALUES (0, 0, 0.5, {weight})")
    for call in ["vkf_train('m', 't', 'y',", "vkf_fit((SELECT vkf_context_agg(t.*, 'y') FROM t),"]:
        with expect_error(code, 'weights "w"'):
            db.execute(f"SELECT {call} weights => 'w')")


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        ("weights => 'nothing'", "42703", "nothing"),
        ("weights => 'y'", "22023", "cannot be weights"),
        ("weights => 'w', features => '{a, w}'", "22023", "cannot be a feature"),
        ("weights => 'name'", "42804", "not numbers"),
        ("weights => 'w', method => 'jsm'", "22023", "does not apply"),
    ],
)
def test_bad_columns_are_errors(db, options, code, text):
    db.execute("ALTER TABLE t ADD name text")
    with expect_error(code, text):
        db.execute(f"SELECT vkf_train('m', 't', 'y', {options})")


def test_a_table_of_counts_is_learned_as_the_rows_that_it_counts(db):
    db.execute("""
        CREATE TABLE counts AS
        SELECT 'town ' || i AS town, y, CASE WHEN y = (mod(i, 3) = 0) THEN 900 ELSE 100 END AS n
        FROM generate_series(1, 12) i, unnest('{true, false}'::boolean[]) y;
        SELECT vkf_train('of_counts', 'counts', 'y', weights => 'n')""")
    miss = "abs(vkf_predict_proba('of_counts', c.*, true) - n / 1000.0)"
    assert db.value(f"SELECT max({miss}) FROM counts c WHERE y") < 0.03
    assert db.value("SELECT max(support) FROM vkf_rules('of_counts')") <= 12
