"""Labels that training never met, and the option `unseen`."""

import pytest

from support import expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_listed_rules,
    check_model,
    check_new_rows,
    train,
)

# Nine rows in ten are safe, and the others have one of several risky labels.
METHODS = {
    "few": "CASE WHEN i % 10 > 0 THEN 'card' ELSE 'voucher ' || i / 10 % 5 END",
    "many": "CASE WHEN i % 10 > 0 THEN 'card' ELSE 'voucher ' || i / 10 % 60 END",
    "with a slip": """CASE WHEN i = 1 THEN 'crad' WHEN i % 10 > 0 THEN 'card'
        ELSE 'voucher ' || i / 10 % 5 END""",
    "many with a slip": """CASE WHEN i = 1 THEN 'crad' WHEN i % 10 > 0 THEN 'card'
        ELSE 'voucher ' || i / 10 % 25 END""",
    "with NULL": "CASE WHEN i % 20 = 0 THEN NULL WHEN i % 10 > 0 THEN 'card' ELSE 'voucher' END",
}
NEW = ["Card", "card ", "", "card", "voucher 1"]


def create(db, method=METHODS["few"], target="u(i, 'y') < risk"):
    db.execute(f"""
        {UNIFORM};
        CREATE TABLE t AS SELECT {method} AS method, round(500 * u(i, 'a')) AS amount, {target} AS y
        FROM generate_series(1, 5000) i,
            LATERAL (SELECT CASE WHEN i % 10 > 0 THEN 0.02 ELSE 0.9 END AS risk) r""")


def risk(db, method):
    row = "(SELECT %s::text AS method, 80 AS amount) r"
    return db.value(f"SELECT vkf_predict_proba('m', r, true) FROM {row}", [method])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", ["", "max_conditions => 1", "max_rules => 3"])
def test_a_new_label_is_scored_as_an_ordinary_one(db, method, options):
    create(db, METHODS[method])
    assert train(db, options=options).score > 0.86
    assert risk(db, "Card") == risk(db, "card") < 0.06


def test_where_rare_labels_are_usual_a_new_one_is_scored_as_they_are(db):
    create(db, "CASE WHEN i % 10 > 0 THEN 'card' ELSE 'voucher ' || i END")
    train(db)
    assert risk(db, "voucher 0") == risk(db, "voucher 10") > 0.7


@pytest.mark.parametrize("method", METHODS)
def test_plain_sql_agrees_on_new_labels(db, method):
    create(db, METHODS[method], "risk + u(i, 'a') * risk")
    train(db)
    add_new_rows(db, "method", NEW)
    check_model(db)


@pytest.mark.parametrize("method", METHODS)
def test_null_is_predicted_on_request(db, method):
    create(db, METHODS[method], "risk + u(i, 'a') * risk")
    train(db, options="unseen => 'null'")
    add_new_rows(db, "method", NEW)
    db.execute("INSERT INTO new SELECT * FROM t WHERE y > 0.5 LIMIT 5")
    refused = "SELECT method FROM new WHERE vkf_predict_value('m', new.*) IS NULL"
    unmet = "SELECT method FROM new WHERE method IS NOT NULL EXCEPT SELECT method FROM t"
    assert sorted(db.column(refused)) == sorted(db.column(unmet)) != []
    check_listed_rules(db)
    check_new_rows(db, "new")


@pytest.mark.parametrize(
    "call",
    [
        "vkf_predict('m', n.*) FROM new n",
        "vkf_predict_proba('m', to_jsonb(n)) FROM new n",
        "vkf_predict_with((SELECT vkf_export('m')), n.*) FROM new n",
        "count(*) FROM new n, vkf_explain('m', n.*)",
        "count(*) FROM new n, vkf_reasons('m', n.*)",
    ],
)
def test_an_error_names_the_column_and_the_value(db, call):
    create(db)
    train(db, options="unseen => 'error'")
    add_new_rows(db, "method", ["card"])
    db.execute(f"SELECT {call}")
    add_new_rows(db, "method", ["Card"])
    with expect_error("22023", 'never met the value "Card" in column "method"'):
        db.execute(f"SELECT {call}")


def test_the_option_works_in_every_way_of_training(db):
    create(db)
    context, option = "(SELECT vkf_context_agg(t.*, 'y') FROM t)", "unseen => 'null'"
    row = """'{"method": "Card", "amount": 80}'"""
    train(db, options=option)
    assert db.value("SELECT activated FROM vkf_retrain('m')")
    db.execute(f"SELECT vkf_train_context('c', {context}, {option})")
    db.execute(f"SELECT vkf_train('k', 't', 'y', method => 'classic', hypotheses => 20, {option})")
    predictions = [f"vkf_predict('{model}', {row})" for model in "mck"]
    predictions.append(f"vkf_predict_with(vkf_fit({context}, {option}), {row})")
    assert db.row(f"SELECT {', '.join(predictions)}") == (None,) * 4
    assert db.value("SELECT min(auc) FROM vkf_cross_validate('t', 'y', unseen => 'error')") > 0.85
    with expect_error("22023", '"typical", "error" or "null"'):
        train(db, options="unseen => 'skip'")


def test_a_column_with_too_many_labels_to_check_is_named(db):
    create(db, "'shop ' || i % 1000")
    train(db, options="unseen => 'error'")
    assert 'option "unseen" does not apply to "method"' in db.notices
    assert risk(db, "shop x") is not None


def test_labels_in_json_are_checked_too(db):
    create(db, f"jsonb_build_object('kind', {METHODS['few']})")
    train(db, options="unseen => 'error'")
    with expect_error("22023", 'at the path "kind"'):
        db.execute("""SELECT vkf_predict('m', '{"method": {"kind": "Card"}, "amount": 1}')""")


# For a column of text: its value from the number `n`, a new text that it can read, and two that it
# cannot.
TEXTS = {
    "numbers": ("n::text", " 1900.5", ["1,900", "$1900"]),
    "amounts": ("n || ',50 €'", "1.900,25", ["1,900.25", "12 $"]),
    "dates": ("(date '2024-01-01' + n)::text", "2031-01-01", ["01/02/2024", "2024-02-30"]),
    "padded": ("n::char(8)", "1900", ["1,900", "N/A"]),
}
MISSING = ["", " ", "NaN", "n/a", " n/a ", "it's \\ 1"]


def create_texts(db, value, target="n"):
    db.execute(f"""
        CREATE TABLE t AS SELECT {value} AS held, i % 7 AS other, {target} + i % 7 / 9.0 AS y
        FROM generate_series(1, 3000) i, LATERAL (SELECT i % 500 AS n) a;
        UPDATE t SET held = 'n/a' WHERE held IN (SELECT min(held) FROM t);
        UPDATE t SET held = 'it''s \\ 1' WHERE ctid = '(0, 9)'""")


@pytest.mark.parametrize("target", ["n", "0"], ids=["with rules", "without rules"])
@pytest.mark.parametrize("kind", TEXTS)
def test_a_text_that_cannot_be_read_gets_null_on_request(db, kind, target):
    value, readable, unreadable = TEXTS[kind]
    create_texts(db, value, target)
    train(db, options="unseen => 'null', max_rules => 8, task => 'regression'")
    add_new_rows(db, "held", [readable, *unreadable, *MISSING])
    db.execute("UPDATE new SET y = 1")
    refused = "SELECT held::text FROM new WHERE vkf_predict_value('m', new.*) IS NULL"
    for call in ["SELECT 1", "SELECT vkf_retrain('m', refit => true)", "SELECT vkf_retrain('m')"]:
        db.execute(call)
        assert db.column(refused) == unreadable
    check_new_rows(db, "new")
    assert db.value("SELECT rows FROM vkf_evaluate('m', 'new')") == len(MISSING) + 2
    drift = "SELECT null_share FROM vkf_drift('m', 'new') WHERE column_name = 'y'"
    assert db.value(drift) == pytest.approx(2 / (len(MISSING) + 4))


def test_a_text_that_cannot_be_read_is_an_error_on_request(db):
    create_texts(db, "n::text")
    train(db, options="unseen => 'error', max_rules => 8")
    add_new_rows(db, "held", ["1900", *MISSING])
    check_new_rows(db, "new")
    db.execute("INSERT INTO new VALUES ('1,900', 1, 1)")
    calls = ["vkf_predict_value('m', n.*)", "vkf_predict_value('m', to_jsonb(n))"]
    for call in [*calls, "vkf_explain('m', n.*)", "vkf_evaluate('m', 'new')"]:
        with expect_error("22023", 'never met the value "1,900" in column "held"'):
            db.execute(f"SELECT {call} FROM new n")
    expression = db.value("SELECT vkf_to_sql('m')")
    with expect_error("22P02", "never met this value of held: 1,900"):
        db.execute(f"SELECT {expression} FROM new")


def test_a_text_that_cannot_be_read_is_missing_by_default(db):
    create_texts(db, "n::text")
    train(db, options="max_rules => 8")
    add_new_rows(db, "held", ["1,900"])
    unreadable, null = db.column("SELECT vkf_predict_value('m', new.*) FROM new")
    assert unreadable == null is not None
    assert "n/a" not in db.value("SELECT vkf_export('m')::text")


def test_a_column_with_too_many_unreadable_texts_is_named(db):
    create_texts(db, "CASE WHEN n < 300 THEN 'code ' ELSE '' END || n")
    train(db, options="""unseen => 'error', scales => '{"held": "interval"}', max_rules => 8""")
    assert 'option "unseen" does not apply to "held"' in db.notices
    assert db.value("""SELECT vkf_predict_value('m', '{"held": "x", "other": 1}')""") is not None
