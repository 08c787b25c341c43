"""Small sources and models for the tests of a model's life."""

import psycopg

# Such a model also has a scorecard.
ADDITIVE = ", max_conditions => 1"
# The arguments that a function of a model needs, by their names.
ARGUMENTS = {
    "model": "'{model}'",
    "row": "(SELECT c FROM {source} c ORDER BY id LIMIT 1)",
    "source": "'{source}'",
    "class": "'true'",
    "version": "1",
}


def create_customers(db, name="customers", rows=600):
    """Young monthly customers and old ones churn, but for one in 23."""
    db.execute(f"""
        CREATE TABLE {name} (id integer PRIMARY KEY, age integer, plan text, churned boolean);
        INSERT INTO {name}
        SELECT i, age, plan, (age < 35 AND plan = 'monthly' OR age >= 65) <> (mod(i, 23) = 0)
        FROM generate_series(1, {rows}) i, LATERAL (
            SELECT 18 + mod(i * 37, 61), (ARRAY['monthly', 'yearly', 'trial'])[1 + mod(i, 3)]
        ) AS v (age, plan)""")


def train_churn(db, options=""):
    create_customers(db)
    return db.row(f"SELECT * FROM vkf_train('churn', 'customers', 'churned'{options})")


def probabilities(db, model="churn", source="customers"):
    """Equal models give equal lists."""
    return db.column(f"SELECT vkf_predict_proba('{model}', c.*) FROM {source} c ORDER BY id")


def create_tagged(db, tag="one"):
    """Makes `train_tagged(tag)`, which trains the model "tagged" to answer with that tag."""
    db.execute("""
        CREATE TABLE tags (tag text);
        INSERT INTO tags VALUES (NULL);
        CREATE VIEW tagged_rows AS
        SELECT (i <= 8)::int AS x, CASE WHEN i <= 8 THEN tag ELSE '~' END AS label
        FROM tags, generate_series(1, 60) i;
        CREATE FUNCTION train_tagged(text) RETURNS integer LANGUAGE sql AS $$
            UPDATE tags SET tag = $1;
            SELECT version FROM vkf_train('tagged', 'tagged_rows', 'label', method => 'jsm')
        $$""")
    train_tagged(db, tag)


def train_tagged(db, tag):
    return db.value("SELECT train_tagged(%s)", [tag])


TAG = "vkf_predict('tagged', jsonb '{\"x\": 1}')"


def current_tag(db):
    return db.value(f"SELECT {TAG}")


def model_queries(db, model="churn", source="customers"):
    """A query for each function that reads a model of classes, so that none can be forgotten."""
    functions = db.rows("""
        SELECT proname AS name, proargnames[1:pronargs - pronargdefaults] AS required
        FROM pg_proc
        WHERE proname ~ '^vkf_' AND proargnames[1] = 'model' AND provolatile <> 'v'
            AND proargtypes[0] = 'regclass'::regtype
            AND proname NOT IN ('vkf_predict_value', 'vkf_predict_interval')
        ORDER BY oid""")
    assert len(functions) >= 11
    calls = [f"{it.name}({', '.join(ARGUMENTS[name] for name in it.required)})" for it in functions]
    return [f"SELECT {call}::text".format(model=model, source=source) for call in calls]


def answerable_queries(db, model="churn", source="customers"):
    """All of them, but for those that the model has no answer to, such as a scorecard."""
    queries = model_queries(db, model, source)
    for query in queries.copy():
        try:
            with db.connection.transaction():
                db.execute(query)
        except (psycopg.errors.WrongObjectType, psycopg.errors.FeatureNotSupported) as error:
            if "vkf_scorecard" not in query and "gives no" not in str(error):
                raise
            queries.remove(query)
    return queries


def answers(db, model="churn", source="customers"):
    return {query: db.column(query) for query in answerable_queries(db, model, source)}
