"""A model is an ordinary table: versions, hand edits, damage, and what DDL does to it."""

import pytest

from support import expect_error
from support.models import (
    answers,
    create_customers,
    create_tagged,
    current_tag,
    model_queries,
    probabilities,
    train_churn,
    train_tagged,
)

TRAIN = "SELECT * FROM vkf_train(%s, 'customers', 'churned')"


def test_versions_can_be_staged_tried_and_rolled_back(db):
    create_tagged(db)
    db.execute("UPDATE tags SET tag = 'two'")
    staged = db.row("SELECT * FROM vkf_train('tagged', 'tagged_rows', 'label', activate => false)")
    assert (staged.version, staged.activated, current_tag(db)) == (2, False, "one")
    each = """SELECT vkf_predict('tagged', '{"x": 1}', version => v) FROM generate_series(1, 2) v"""
    assert db.column(each) == ["one", "two"]
    for version, tag in [(2, "two"), (1, "one"), (1, "one")]:
        assert db.value("SELECT vkf_activate('tagged', %s)", [version]) == version
        assert current_tag(db) == tag
        assert db.value("SELECT version FROM vkf_versions('tagged') WHERE active") == version
    for call in ["vkf_activate('tagged', 3)", "vkf_rules('tagged', version => 3)"]:
        with expect_error("42704", "no version 3"):
            db.execute(f"SELECT {call}")


def test_the_history_describes_each_version(db):
    create_customers(db)
    db.execute("UPDATE customers SET churned = NULL WHERE id <= 10")
    trained = db.row(TRAIN, ["churn"])
    row = db.row(
        "SELECT *, trained_at > now() - interval '1h' AS is_new FROM vkf_versions('churn')"
    )
    assert (row.source, row.target, row.method) == ("public.customers", "churned", "weighted")
    assert (row.rows_seen, row.rows_skipped, row.rows_used) == (600, 10, 590)
    assert (row.hypotheses, row.accuracy) == (trained.hypotheses, trained.accuracy)
    assert row.is_new and row.active and not row.edited and 0 < row.accepted <= row.draws
    listed = db.row("SELECT model::text, owner, version, hypotheses FROM vkf_models")
    assert listed == ("churn", "postgres", 1, trained.hypotheses)


def test_a_long_history_is_listed_in_one_scan(db):
    create_tagged(db)
    db.execute("SELECT train_tagged(i::text) FROM generate_series(2, 50) i")
    fetched = "SELECT pg_stat_get_xact_blocks_fetched('tagged'::regclass)"
    pages = db.value("SELECT pg_relation_size('tagged') / 8192")
    with db.connection.transaction():
        before = db.value(fetched)
        assert db.column("SELECT version FROM vkf_versions('tagged')") == list(range(1, 51))
        # Each version then reads its header twice, and the pages of its hypotheses.
        assert pages <= db.value(fetched) - before <= 2 * pages + 3 * 50


def test_an_empty_model_table_is_filled(db):
    create_customers(db)
    db.execute("CREATE TABLE churn OF vkf_hypothesis (PRIMARY KEY (version, id))")
    assert db.row("SELECT model::text, version FROM vkf_models") == ("churn", None)
    with expect_error("55000", "no active version"):
        probabilities(db)
    assert db.row(TRAIN, ["churn"]).version == 1


def test_other_relations_and_temporary_models_are_refused(db):
    train_churn(db)
    db.execute("""
        CREATE TABLE copy (LIKE churn);
        CREATE VIEW a_view AS TABLE churn;
        CREATE TABLE parted OF vkf_hypothesis PARTITION BY LIST (version);
        CREATE TEMP TABLE passing OF vkf_hypothesis""")
    for name in ["customers", "customers_pkey", "copy", "a_view", "parted"]:
        for query in [TRAIN, "SELECT vkf_rules(%s)", "SELECT vkf_retrain(%s)"]:
            with expect_error("42809", "not a vkf_pg model"):
                db.execute(query, [name])
    for name in ["passing", "pg_temp.new"]:
        with expect_error("0A000", "temporary"):
            db.execute(TRAIN, [name])
    assert db.column("SELECT model::text FROM vkf_models") == ["churn"]


def test_edits_take_effect_at_once_and_show(db):
    train_churn(db)
    reader, before = db.connect(), probabilities(db)
    edited = "SELECT edited FROM vkf_models"
    assert probabilities(reader) == before
    db.execute("UPDATE churn SET weight = weight * 2")
    doubled = probabilities(reader)
    assert doubled != before and reader.value(edited)
    db.execute("UPDATE churn SET weight = weight / 2")
    assert probabilities(reader) == before and not reader.value(edited)
    db.execute("DELETE FROM churn WHERE id > 0")
    priors = probabilities(reader)
    assert priors == priors[:1] * 600 and reader.value(edited)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE churn SET premise = ~premise WHERE id = 1",
        "UPDATE churn SET intent = intent || B'0' WHERE id = 1",
        "UPDATE churn SET class = (NOT class::boolean)::text WHERE id = 1",
        "UPDATE churn SET support = support + 1 WHERE id = 1",
        "UPDATE churn SET weight = 'NaN' WHERE id = 1",
        "UPDATE churn SET weight = NULL WHERE id = 1",
        "UPDATE churn SET id = -2147483648 WHERE id = 1",
        "ALTER TABLE churn DROP CONSTRAINT churn_pkey; INSERT INTO churn TABLE churn",
        "UPDATE churn SET header = NULL",
        "UPDATE churn SET header = jsonb_set(header, '{model,classes,0,prior}', '3')",
        "UPDATE churn SET header = replace(header::text, '\"age\"', '\"agé\"')::jsonb",
    ],
)
def test_other_edits_give_an_error(db, damage):
    train_churn(db)
    before = probabilities(db)
    db.execute(damage)
    for query in model_queries(db):
        if "vkf_versions" not in query:
            with expect_error("22000", 'model "churn" is damaged'):
                db.execute(query)
    assert "is damaged" in db.value("SELECT reason FROM vkf_versions('churn')")
    assert db.row("SELECT version, hypotheses FROM vkf_models") == (1, None)
    db.execute(TRAIN, ["churn"])
    with expect_error("22000"):
        db.execute("SELECT vkf_activate('churn', 1)")
    assert probabilities(db) == before


def test_several_active_versions_are_an_error_until_one_is_chosen(db):
    create_tagged(db)
    train_tagged(db, "two")
    db.execute("UPDATE tagged SET active = true")
    with expect_error("22000", "Several versions are active"):
        current_tag(db)
    db.execute("SELECT vkf_activate('tagged', 1)")
    assert current_tag(db) == "one"


def test_a_later_format_asks_for_an_upgrade(db):
    train_churn(db)
    db.execute("""UPDATE churn SET header = '{"format": 99}' WHERE id = 0""")
    with expect_error("0A000", "unknown format 99(.|\n)*Upgrade"):
        probabilities(db)


@pytest.mark.parametrize(
    "command",
    ["VACUUM FULL churn", "VACUUM FREEZE churn", "CLUSTER churn USING churn_pkey"]
    + ["ALTER TABLE churn SET UNLOGGED", "ALTER TABLE churn DROP CONSTRAINT churn_pkey"],
)
def test_maintenance_changes_nothing(db, command):
    train_churn(db)
    before = answers(db)
    db.execute(command)
    assert answers(db) == before
    db.execute("UPDATE churn SET weight = 0")
    assert answers(db) != before


def test_a_view_follows_its_model_and_protects_it(db):
    train_churn(db)
    db.execute("CREATE VIEW scored AS SELECT id, vkf_predict('churn', c.*) FROM customers c")
    before = db.rows("TABLE scored")
    db.execute("""
        CREATE SCHEMA models;
        ALTER TABLE churn RENAME TO renamed;
        ALTER TABLE renamed SET SCHEMA models;
        SELECT vkf_retrain('models.renamed')""")
    assert db.rows("TABLE scored") == before
    with expect_error("2BP01", "view scored"):
        db.execute("DROP TABLE models.renamed")
    db.execute("DROP VIEW scored")
    with expect_error("2BP01", "table models.renamed"):
        db.execute("DROP EXTENSION vkf_pg")
    db.execute("DROP TABLE models.renamed; DROP EXTENSION vkf_pg; CREATE EXTENSION vkf_pg")
    assert db.row(TRAIN, ["churn"]).version == 1


def test_read_only_transactions_read_and_do_not_write(db):
    train_churn(db)
    before = answers(db)
    db.execute("SET default_transaction_read_only = on")
    assert answers(db) == before
    for call in ["vkf_retrain('churn')", "vkf_train('new', 'customers', 'churned')"]:
        with expect_error("25006"):
            db.execute(f"SELECT {call}")


def test_what_happens_when_the_table_is_created_may_fail_or_train(db):
    create_customers(db)
    db.execute("""
        CREATE FUNCTION on_create() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF to_regclass('refused') IS NOT NULL THEN RAISE 'not this one'; END IF;
            IF to_regclass('inner_model') IS NULL THEN
                PERFORM vkf_train('inner_model', 'customers', 'churned');
            END IF;
        END $$;
        CREATE EVENT TRIGGER on_create ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
        EXECUTE FUNCTION on_create()""")
    with expect_error("P0001", "not this one"):
        db.execute(TRAIN, ["refused"])
    assert db.row(TRAIN, ["churn"]).hypotheses > 0
    assert probabilities(db) == probabilities(db, "inner_model")
