"""A model as one value: vkf_export, vkf_import, vkf_fit and vkf_predict_with."""

import pytest

from support import create_database, expect_error
from support.models import create_customers, probabilities, train_churn

EXPORT = "SELECT vkf_export('churn')::text"
PREDICT = "SELECT vkf_predict('churn', c.*) FROM customers c ORDER BY id"
PREDICT_WITH = "SELECT vkf_predict_with(%s::jsonb, c.*) FROM customers c ORDER BY id"
FIT = "SELECT vkf_fit(vkf_context_agg(c.*, 'churned'){})::text FROM customers c"


@pytest.mark.parametrize(
    "options",
    [
        "",
        ", method => 'classic', hypotheses => 99, max_counter_examples => 5",
        ", method => 'jsm', max_counter_examples => 5",
    ],
)
def test_a_model_moves_to_another_database(db, options):
    create_customers(db)
    db.execute(f"SELECT vkf_train('churn', 'customers', 'churned'{options})")
    exported, rules = db.value(EXPORT), "SELECT r::text FROM vkf_rules('churn') r"
    assert db.value(FIT.format(options)) == exported
    with create_database(db.cluster) as other:
        create_customers(other)
        assert other.column(PREDICT_WITH, [exported]) == db.column(PREDICT)
        other.execute("SELECT vkf_import('churn', %s)", [exported])
        assert other.column(PREDICT) == db.column(PREDICT)
        assert (other.column(rules), other.value(EXPORT)) == (db.column(rules), exported)


def test_an_import_forgets_the_source_and_keeps_edits(db):
    train_churn(db)
    db.execute("UPDATE churn SET weight = weight / 3 WHERE id = 1; DELETE FROM churn WHERE id = 2")
    assert "customers" not in db.value(EXPORT)
    db.execute("SELECT vkf_import('copy', vkf_export('churn'))")
    assert probabilities(db, "copy") == probabilities(db)
    assert db.row("SELECT source, edited FROM vkf_versions('copy')") == (None, True)
    with expect_error("55000", "no source"):
        db.execute("SELECT vkf_retrain('copy')")
    staged = db.row("SELECT * FROM vkf_import('churn', vkf_export('copy'), activate => false)")
    assert (staged.version, staged.activated) == (2, False)


@pytest.mark.parametrize(
    "value",
    ["'[]'", "'{}'", "e - 'hypotheses'", "e - 'checksum'", "jsonb_set(e, '{hypotheses,0,2}', '5')"],
)
def test_a_changed_value_is_refused(db, value):
    train_churn(db)
    for call in [f"vkf_import('copy', {value})", f"vkf_predict_with({value}, c.*)"]:
        with expect_error("22023", "exported model is damaged"):
            db.execute(f"SELECT {call} FROM vkf_export('churn') e, customers c")
    assert db.value("SELECT to_regclass('copy')") is None


@pytest.mark.parametrize("storage", ["", "MATERIALIZED"])
def test_a_model_per_group(db, storage):
    """The groups' models differ only in a letter that is not ASCII."""
    db.execute(f"""
        CREATE TABLE grouped AS
        SELECT name, mod(i, 2) AS x, name || mod(i, 2) AS label
        FROM generate_series(1, 40) i, unnest('{{α, β, γ}}'::text[]) name;
        CREATE {storage} VIEW fitted AS
        SELECT name, vkf_fit(vkf_context_agg(g.*, 'label', '{{"name": "ignore"}}')) AS model
        FROM grouped g GROUP BY name""")
    query = """
        SELECT count(*) FROM grouped g JOIN fitted USING (name)
        WHERE vkf_predict_with(model, g.*) = label"""
    assert db.value(query) == 120


@pytest.mark.parametrize("method", ["weighted", "classic"])
def test_a_group_without_two_classes_has_no_model(db, method):
    models = db.rows(f"""
        SELECT vkf_predict_with(
            vkf_fit(vkf_context_agg(g.*, 'y'), '{method}', features => '{{x}}'), '{{"x": 1}}')
        FROM (SELECT part, mod(i, 2) AS x, (ARRAY[mod(i, 2), 7, NULL, 7])[part] AS y
            FROM generate_series(1, 4) part, generate_series(1, 40) i WHERE part < 4 OR i = 1) g
        GROUP BY part ORDER BY part""")
    assert models == [("1",), (None,), (None,), (None,)]
    one_class = 'target "y" has only one class'
    assert db.notices == [one_class, "there are no rows to train on", one_class]


def test_an_export_that_cannot_fit_a_jsonb_is_refused(db):
    db.execute("""
        CREATE TABLE wide AS
        SELECT ARRAY(SELECT i / 3 * 110 + j FROM generate_series(0, 109) j) AS items,
            mod(i / 3, 2) AS label
        FROM generate_series(0, 6899) i;
        SET vkf.max_memory = '2GB'""")
    with expect_error("54000", "256 MB"):
        db.execute("""
            SELECT vkf_fit(vkf_context_agg(w.*, 'label'), 'jsm')
            FROM wide w""")
