"""Every kind of relation as a source, odd names, and the extension in a schema of its own."""

import pytest

from support import create_database
from support.mixed import CONTEXT_CALLS
from support.models import answers, create_customers, probabilities, train_churn

COLUMNS = "age integer, plan text, churned boolean"
CONTEXT = "SELECT vkf_context_agg(r.*, 'churned') FROM customers r WHERE id <= 5"
ROWS = "SELECT age, plan, churned FROM customers ORDER BY id"
SOURCES = {
    "view": f"CREATE VIEW source AS {ROWS}",
    "materialized": f"CREATE MATERIALIZED VIEW source AS {ROWS}",
    "temporary": f"CREATE TEMP TABLE source AS {ROWS}",
    "unlogged": f"CREATE UNLOGGED TABLE source AS {ROWS}",
    "inherited": f"""
        CREATE TABLE source ({COLUMNS});
        CREATE TABLE child (extra text) INHERITS (source);
        INSERT INTO child {ROWS}""",
    "partitioned": f"""
        CREATE TABLE source (id integer PRIMARY KEY, {COLUMNS}) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF source FOR VALUES FROM (0) TO (300);
        CREATE TABLE late (churned boolean, plan text, age integer, id integer NOT NULL);
        ALTER TABLE source ATTACH PARTITION late DEFAULT;
        INSERT INTO source TABLE customers""",
    "foreign": f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{{host}}', dbname '{{db}}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER itself;
        CREATE FOREIGN TABLE source ({COLUMNS}) SERVER itself OPTIONS (table_name 'customers')""",
    "altered": """
        CREATE TABLE source AS
        SELECT 'x' AS gone, age AS years, id, plan, churned FROM customers ORDER BY id;
        ALTER TABLE source DROP gone, DROP id;
        ALTER TABLE source RENAME years TO age""",
}


@pytest.mark.parametrize("definition", SOURCES.values(), ids=SOURCES)
def test_the_same_rows_give_the_same_model(db, definition):
    train_churn(db)
    db.execute(definition.format(host=db.cluster.directory, db=db.name))
    db.execute("SELECT vkf_train('m', 'source', 'churned')")
    db.execute("SELECT vkf_retrain('m', max_drop => 0, on_reject => 'error')")
    assert db.value("SELECT vkf_export('m') = vkf_export('churn')")
    assert db.value("SELECT vkf_evaluate('m', 'source') = vkf_evaluate('churn', 'customers')")
    predictions = "SELECT vkf_predict_proba('m', s.*) FROM source s"
    assert db.column(predictions) == probabilities(db)


@pytest.mark.parametrize("name", ["Mixed Case", 'a"b', "a.b'; --", "select", "表", "n" * 63])
def test_names_that_need_quoting(db, name):
    quoted = db.value("SELECT quote_ident(%s)", [name])
    source, model = f'{quoted}."the source"', f"{quoted}.{quoted}"
    db.execute(f"CREATE SCHEMA {quoted}")
    create_customers(db, source)
    db.execute(
        f'ALTER TABLE {source} RENAME age TO {quoted}; ALTER TABLE {source} RENAME churned TO "?"'
    )
    db.execute("SELECT vkf_train(%s, %s, '?')", [model, source])
    assert db.value("SELECT version FROM vkf_retrain(%s, max_drop => 0, keep => 1)", [model]) == 2
    db.execute("SELECT vkf_activate(%s, 2)", [model])
    assert db.row("SELECT model::text, source FROM vkf_models") == (model, source)
    rule = db.row(
        "SELECT rule, support + counter_examples AS n FROM vkf_rules(%s) LIMIT 1", [model]
    )
    assert db.value(f"SELECT count(*) FROM {source} WHERE {rule.rule}") == rule.n


def test_the_extension_in_a_schema_off_the_search_path(db):
    train_churn(db)
    with create_database(db.cluster, extension=False) as other:
        other.execute('CREATE SCHEMA "M L"; CREATE EXTENSION vkf_pg SCHEMA "M L"')
        create_customers(other)
        other.execute("""
            SELECT "M L".vkf_train('churn', 'customers', 'churned');
            SELECT "M L".vkf_retrain(model, max_drop => 0) FROM "M L".vkf_models;
            SELECT "M L".vkf_import('churn', "M L".vkf_fit("M L".vkf_context_agg(c.*, 'churned')))
            FROM customers c;
            SELECT "M L".vkf_activate('churn', 1);
            TABLE "M L".vkf_progress""")
        for query, expected in answers(db).items():
            found = other.column(query.replace("SELECT vkf_", 'SELECT "M L".vkf_'))
            assert found == expected or "vkf_versions" in query or "vkf_report" in query
        for call in CONTEXT_CALLS:
            query = f"SELECT {call}::text FROM ({CONTEXT}) AS contexts (c)"
            assert other.column(query.replace("vkf_", '"M L".vkf_')) == db.column(query)
        plan = """EXPLAIN VERBOSE SELECT "M L".vkf_predict('churn', c.*) FROM customers c"""
        assert '"M L".vkf_columns' in other.column(plan)[1]
