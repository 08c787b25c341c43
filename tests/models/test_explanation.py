"""Explanations add up, and metrics match values that are worked out here."""

import collections
import math

import pytest

from support import expect_error


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute("""
        SELECT setseed(0.2);
        CREATE TABLE t AS
        SELECT *, CASE WHEN a + random() * 6 > 9 THEN 'yes' ELSE 'no' END AS two,
               (ARRAY['p', 'q', 'r',
                   'r'])[1 + (a + (b = 'x')::int * 3 + random() * 4)::int / 5] AS three
        FROM (SELECT i AS id, i % 10 AS a, (ARRAY['x', 'y', 'z'])[1 + i % 3] AS b, i % 7 AS noise
              FROM generate_series(1, 1500) i) s;
        SELECT vkf_train(target, 't', target, features => '{a,b,noise}')
        FROM unnest('{two,three}'::text[]) target;
        SELECT vkf_train('exact', 't', 'two', features => '{a,b}', method => 'jsm',
            max_counter_examples => 40)
    """)
    return module_db


@pytest.mark.parametrize("model", ["two", "three"])
def test_the_weights_of_an_explanation_give_the_probabilities(db, model):
    rows = db.rows(f"""
        SELECT vkf_predict_proba('{model}', t.*) AS chances, vkf_predict('{model}', t.*) AS class,
            (SELECT jsonb_agg(e) FROM vkf_explain('{model}', t.*) e) AS parts
        FROM t WHERE id <= 60
    """)
    for chances, predicted, parts in rows:
        scores = collections.Counter()
        for part in parts:
            scores[part["class"]] += part["weight"]
        total = sum(map(math.exp, scores.values()))
        assert {name: math.exp(score) / total for name, score in scores.items()} == pytest.approx(
            chances, abs=1e-12
        )
        assert predicted == max(chances, key=chances.get)
        strengths = [abs(part["weight"]) for part in parts]
        assert strengths == sorted(strengths, reverse=True)


@pytest.mark.parametrize("model", ["three", "exact"])
def test_an_explanation_lists_the_rules_that_hold(db, model):
    explained = db.rows(
        f"SELECT e.* FROM t, vkf_explain('{model}', t.*) e WHERE t.id = 9 AND e.id IS NOT NULL"
    )
    rules = db.rows(f"SELECT id, rule FROM vkf_rules('{model}')")
    holding = {id: rule for id, rule in rules if db.value(f"SELECT {rule} FROM t WHERE id = 9")}
    assert holding
    assert {row.id: row.rule for row in explained} == holding
    for row in explained:
        assert row.columns == [
            name for name in ("a", "b", "noise") if name in row.rule.replace("(", " ").split()
        ]


def test_reasons_name_the_class_the_column_and_its_value(db):
    reasons = db.rows(
        "SELECT r.* FROM t, vkf_reasons('two', t.*, 'yes', top => NULL) r WHERE id = 9"
    )
    assert reasons[0][:3] == ("yes", "a", "9")
    against = db.rows(
        """SELECT * FROM vkf_reasons('two', '{"a": 9, "b": "x", "noise": 2}', 'no', NULL)"""
    )
    opposite = ("no", "a", "9", pytest.approx(-reasons[0].contribution), reasons[0].reason)
    assert opposite in map(tuple, against)
    assert (
        db.value("SELECT r.class FROM t, vkf_reasons('exact', t.*, top => 1) r WHERE id = 9")
        == "yes"
    )


@pytest.mark.parametrize("model", ["two", "exact"])
def test_importance_finds_the_column_that_matters(db, model):
    shares = db.rows(f"SELECT * FROM vkf_importance('{model}')")
    assert sum(share for _, share in shares) == pytest.approx(1)
    assert shares[0].column_name == "a"
    assert shares[0].importance > 0.6


def one_against_the_rest(rows, name):
    found = [actual == name for actual, predicted, _ in rows if predicted == name]
    positives = [chances[name] for actual, _, chances in rows if actual == name]
    negatives = [chances[name] for actual, _, chances in rows if actual != name]
    assert set(positives) & set(negatives), "the test needs ties"
    precision, recall = sum(found) / len(found), sum(found) / len(positives)
    wins = sum((p > n) + (p == n) / 2 for p in positives for n in negatives)
    precisions = [
        sum(p >= cut for p in positives) / sum(p >= cut for p in positives + negatives)
        for cut in positives
    ]
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall),
        "auc": wins / len(positives) / len(negatives),
        "average_precision": sum(precisions) / len(positives),
    }


@pytest.mark.parametrize(
    ("model", "options", "positives", "threshold"),
    [
        ("two", "", ["yes"], None),
        ("two", ", positive => 'no'", ["no"], None),
        ("two", ", threshold => 0.2", ["yes"], 0.2),
        ("three", "", ["p", "q", "r"], None),
        ("three", ", positive => 'q'", ["q"], None),
    ],
)
def test_metrics(db, model, options, positives, threshold):
    rows = db.rows(
        f"SELECT {model}, vkf_predict('{model}', t.*), vkf_predict_proba('{model}', t.*) FROM t"
    )
    if threshold:
        rows = [
            (actual, "yes" if chances["yes"] >= threshold else "no", chances)
            for actual, _, chances in rows
        ]
    per_class = [one_against_the_rest(rows, name) for name in positives]
    recalls = [one_against_the_rest(rows, name)["recall"] for name in rows[0][2]]
    expected = (
        {name: sum(it[name] for it in per_class) / len(per_class) for name in per_class[0]}
        | {
            "rows": len(rows),
            "accuracy": sum(actual == predicted for actual, predicted, _ in rows) / len(rows),
            "balanced_accuracy": sum(recalls) / len(recalls),
            "log_loss": -sum(math.log(chances[actual]) for actual, _, chances in rows) / len(rows),
            "undetermined": 0,
            "contradictory": 0,
        }
        | dict.fromkeys(["rmse", "mae", "r2", "d2", "deviance", "pinball_loss", "coverage"])
    )
    assert db.row(
        f"SELECT * FROM vkf_evaluate('{model}', 't'{options})"
    )._asdict() == pytest.approx(expected)


@pytest.mark.parametrize(("model", "target"), [("three", "three"), ("exact", "two")])
def test_confusion_counts_the_predictions(db, model, target):
    db.execute(f"""
        DROP VIEW IF EXISTS later;
        CREATE VIEW later AS SELECT a, b, noise, CASE id WHEN 1 THEN 'new' WHEN 2 THEN NULL
            ELSE {target} END AS {target} FROM t
    """)
    expected = db.rows(
        f"SELECT {target}, vkf_predict('{model}', l.*), count(*), count(*) FROM later l "
        f"WHERE {target} IS NOT NULL GROUP BY 1, 2"
    )
    assert set(map(tuple, expected)) == set(
        map(tuple, db.rows(f"SELECT * FROM vkf_confusion('{model}', 'later')"))
    )


def test_cross_validation_measures_every_row_once(db):
    folds = db.rows(
        "SELECT * FROM vkf_cross_validate('t', 'two', 4, features => '{a,b}', max_rules => 3)"
    )
    assert [(row.fold, row.rows) for row in folds] == [(1, 375), (2, 375), (3, 375), (4, 375)]
    assert all(0.75 < row.accuracy < 0.95 and row.rules <= 3 for row in folds)
    memorised = (
        "SELECT avg(accuracy) FROM vkf_cross_validate('t', 'b', method => 'jsm', "
        "features => '{id}', scales => '{\"id\": \"nominal\"}')"
    )
    assert db.value(memorised) == 0


def test_drift(db):
    assert [tuple(row)[1:] for row in db.rows("SELECT * FROM vkf_drift('two', 't')")] == [
        (0, 0, 0)
    ] * 4
    db.execute("""
        CREATE VIEW moved AS
        SELECT a + 5 AS a, CASE id % 6 WHEN 0 THEN 'y' WHEN 5 THEN 'y'
            ELSE b END AS b, nullif(noise, 0) AS noise FROM t
    """)
    a, b, noise, _ = db.rows("SELECT * FROM vkf_drift('two', 'moved')")
    assert (a.unseen_share, a.psi > 1) == (0.5, True)
    assert b.psi == pytest.approx(
        2 * (1 / 6 - 1 / 3) * math.log(0.5) + (2 / 3 - 1 / 3) * math.log(2)
    )
    assert noise.null_share == pytest.approx(214 / 1500)
    db.execute("CREATE VIEW renamed AS SELECT a, replace(b, 'x', 'w') AS b, noise FROM t")
    assert db.value(
        "SELECT unseen_share FROM vkf_drift('two', 'renamed') WHERE column_name = 'b'"
    ) == pytest.approx(1 / 3)


def test_drift_of_numbers_in_json(db):
    db.execute("""
        CREATE VIEW documents AS SELECT jsonb_build_object('a', a) AS document, two FROM t;
        CREATE VIEW grown AS SELECT jsonb_build_object('a', 99) AS document FROM t;
        SELECT vkf_train('json', 'documents', 'two')
    """)
    drift = db.row("SELECT * FROM vkf_drift('json', 'grown') LIMIT 1")
    assert (drift.psi > 1, drift.unseen_share) == (True, 1)


def test_a_target_of_another_type_is_refused(db):
    db.execute("CREATE VIEW coded AS SELECT a, b, noise, two = 'yes' AS two FROM t")
    for call in [
        "vkf_evaluate('two', 'coded')",
        "vkf_train('two', 't', 'two', features => '{a}', validation => 'coded')",
    ]:
        with expect_error("42804", '"false", "true", and the classes are "no", "yes"'):
            db.execute(f"SELECT {call}")


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("vkf_evaluate('two', 't', threshold => 2)", "22023", "threshold"),
        ("vkf_evaluate('three', 't', threshold => 0.5)", "22023", "positive"),
        ("vkf_evaluate('exact', 't', threshold => 0.5)", "0A000", "no probabilities"),
        ("vkf_evaluate('two', 't', 'maybe')", "22023", "maybe"),
        ("vkf_evaluate('two', 'pg_class')", "42703", '"a"'),
        ("vkf_cross_validate('t', 'two', 1)", "22023", "folds"),
        ("vkf_reasons('two', '{}', top => 0)", "22023", "top"),
    ],
)
def test_bad_input(db, call, sqlstate, message):
    with expect_error(sqlstate, message):
        db.execute(f"SELECT * FROM {call}")
