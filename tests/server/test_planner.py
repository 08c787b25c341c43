"""The rewrite of row arguments happens where it should, and has no side effect."""

import pytest

from support import expect_error
from support.models import train_churn

CALL = "vkf_predict('churn', c.*)"


@pytest.fixture(autouse=True)
def model(db):
    train_churn(db)


def plan(db, query):
    return "\n".join(db.column(f"EXPLAIN (VERBOSE) {query}"))


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT {CALL} FROM customers c",
        f"SELECT {CALL}, count(*) FROM customers c GROUP BY 1",
        f"SELECT count({CALL}) FROM customers c LEFT JOIN customers d USING (id)",
        f"SELECT {CALL} FROM (SELECT age + 1 AS age, plan FROM customers) c",
        f"SELECT FROM churn WHERE EXISTS (SELECT FROM customers c WHERE {CALL} = class)",
        f"UPDATE customers c SET plan = {CALL}",
        f"INSERT INTO customers SELECT -id, age, {CALL} FROM customers c",
        "SELECT vkf_predict_with((SELECT vkf_export('churn')), c.*) FROM customers c",
    ],
)
def test_common_queries_pass_columns(db, query):
    assert "vkf_columns" in plan(db, query)


def test_wide_rows_meet_no_new_limit(db):
    for name in "ab":
        padding = ", ".join(f"0 AS p{number}" for number in range(900))
        db.execute(f"CREATE TABLE {name} AS SELECT *, {padding} FROM customers LIMIT 9")
    query = """
        SELECT vkf_predict('churn', {}), vkf_predict('churn', {})
        FROM a JOIN b USING (id) ORDER BY a.age + b.age, id"""
    assert db.rows(query.format("a", "b")) == db.rows(query.format("to_jsonb(a)", "to_jsonb(b)"))
    assert "vkf_columns" in plan(db, "SELECT vkf_predict('churn', a.*) FROM a ORDER BY age")


def test_a_prepared_plan_survives_the_loss_of_a_right_that_it_used(db, new_role):
    user = db.connect(new_role())
    db.execute("GRANT SELECT ON churn, customers TO PUBLIC")
    user.execute(f"PREPARE p AS SELECT count({CALL}) FROM customers c")
    assert user.value("EXECUTE p") == 600
    db.execute("REVOKE EXECUTE ON FUNCTION vkf_columns, vkf_row_support FROM PUBLIC")
    assert user.value("EXECUTE p") == 600


def test_a_prepared_plan_follows_the_names_of_a_constructors_type(db):
    db.execute("""
        CREATE TYPE pair AS (age integer, other integer, plan text);
        PREPARE p AS SELECT vkf_predict('churn', ROW(id, 50, plan)::pair)
        FROM customers WHERE id = 21""")
    assert db.value("EXECUTE p") == "true"
    db.execute("ALTER TYPE pair RENAME ATTRIBUTE age TO was")
    db.execute("ALTER TYPE pair RENAME ATTRIBUTE other TO age")
    assert db.value("EXECUTE p") == "false"


def test_an_index_slows_only_the_queries_on_its_table(db):
    db.execute("SELECT vkf_train('churn', 'customers', 'churned', max_rules => 2)")
    export = db.value("SELECT vkf_export('churn')::text")
    call = f"vkf_predict_with($m${export}$m$, others.*)"
    db.execute(f"CREATE TABLE others AS TABLE customers; CREATE INDEX ON others ({call})")
    db.execute("SET enable_seqscan = off")
    assert "Index Cond" in plan(db, f"SELECT FROM others WHERE {call} = 'true'")
    assert "vkf_columns" in plan(db, f"SELECT {call} FROM customers others")


@pytest.fixture
def wrappers(db):
    """SQL functions that the planner inlines, and whose bodies leave no dependency."""
    db.execute("SELECT vkf_train('churn', 'customers', 'churned', max_rules => 2)")
    export = db.value("SELECT vkf_export('churn')::text")
    db.execute(f"""
        CREATE TYPE pair AS (age integer, plan text);
        CREATE FUNCTION of_row(customers) RETURNS text IMMUTABLE LANGUAGE sql AS
            $f$ SELECT public.vkf_predict_with($m${export}$m$, $1) $f$;
        CREATE FUNCTION of_pair(integer, text) RETURNS text IMMUTABLE LANGUAGE sql AS
            $f$ SELECT public.vkf_predict_with($m${export}$m$, ROW($1, $2)::public.pair) $f$;
        CREATE OPERATOR ### (LEFTARG = integer, RIGHTARG = text, FUNCTION = of_pair);
        SET enable_seqscan = off""")


@pytest.mark.parametrize("call", ["of_row(customers)", "of_pair(age, plan)", "(age ### plan)"])
@pytest.mark.parametrize("index", ["({})", "(age) WHERE {} = 'true'"])
def test_an_index_is_found_behind_a_wrapper(db, wrappers, call, index):
    query = f"SELECT FROM customers WHERE {call} = 'true'"
    db.execute("""
        CREATE FUNCTION opaque(integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS
            $$ BEGIN RETURN $1; END $$;
        CREATE INDEX ON customers (opaque(id), lower(plan))""")
    assert "vkf_columns" in plan(db, query)
    db.execute(f"CREATE INDEX wanted ON customers {index.format(call)}")
    assert "wanted" in plan(db, query) and "Filter" not in plan(db, query)


def test_keys_are_found_behind_a_wrapper(db, wrappers):
    db.execute("""
        CREATE TABLE once (age integer, plan text);
        CREATE UNIQUE INDEX ON once (of_pair(age, plan));
        INSERT INTO once SELECT age, plan FROM customers
        ON CONFLICT (of_pair(age, plan)) DO NOTHING;
        CREATE TABLE split (LIKE once) PARTITION BY LIST (plan);
        CREATE TABLE indexed PARTITION OF split FOR VALUES IN ('trial');
        CREATE INDEX wanted ON indexed (of_pair(age, plan))""")
    query = "SELECT FROM split WHERE of_pair(age, plan) = 'true'"
    assert "wanted" in plan(db, query)
    db.execute("""
        DROP TABLE indexed;
        CREATE TABLE rest PARTITION OF split DEFAULT PARTITION BY LIST (of_pair(age, plan));
        CREATE TABLE leaving PARTITION OF rest FOR VALUES IN ('true');
        CREATE TABLE staying PARTITION OF rest DEFAULT""")
    assert "leaving" in plan(db, query) and "staying" not in plan(db, query)


def test_columns_that_are_called_for_by_hand_are_an_empty_record(db):
    call = "vkf_columns('{age,plan}', age, plan)"
    assert db.column(f"SELECT DISTINCT {call}::text FROM customers") == ["()"]
    with expect_error("42703"):
        db.execute(
            f"SELECT vkf_predict('churn', r) FROM (SELECT {call} FROM customers OFFSET 0) s (r)"
        )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT vkf_predict_with(e, c.*) FROM exports, customers c",
        "SELECT vkf_predict_with(e || '{}', c.*) FROM exports, customers c",
        "SELECT vkf_predict_with((SELECT e || '{}'), c.*) FROM exports, customers c",
        """SELECT (SELECT count(vkf_predict_with((SELECT e || '{}'), c.*)) FROM customers c)
           FROM exports""",
        """SELECT (WITH w AS MATERIALIZED (SELECT e || '{}')
               SELECT count(vkf_predict_with((TABLE w), c.*)) FROM customers c) FROM exports""",
        """DO $$ DECLARE m jsonb; c customers; t text; BEGIN
           FOR m IN SELECT e || '{}' FROM exports LOOP
               t := vkf_predict_with(m, jsonb '{"age": 1, "plan": "a"}');
           END LOOP; END $$""",
    ],
)
def test_every_export_is_checked(db, query):
    db.execute("CREATE TABLE exports AS SELECT vkf_export('churn') AS e")
    db.execute(query)
    db.execute(
        "INSERT INTO exports SELECT replace(e::text, 'monthly', 'nightly')::jsonb FROM exports"
    )
    with expect_error("22023", "checksum"):
        db.execute(query)


@pytest.mark.parametrize(
    "rest",
    ["GROUP BY ROLLUP (churned)", f"WHERE id NOT IN ({', '.join(map(str, range(-2000, 0)))})"],
    ids=["grouping sets", "long list"],
)
def test_a_fixed_export_is_checked_once_in_any_query(db, rest):
    db.execute("""
        CREATE TABLE noise AS
        SELECT i AS id, hashint4(i) % 50 AS a, hashint4(-i) % 50 AS b, hashint8(i * 7) % 50 AS c,
            hashint4(i * 3) > 0 AS churned
        FROM generate_series(1, 3000) i;
        SELECT vkf_train('big', 'noise', 'churned', 'classic', '{a,b,c}', hypotheses => 3000,
            scales => '{"*": "interval"}');
        SET jit = off""")
    query = """
        EXPLAIN (ANALYZE, FORMAT JSON)
        SELECT count(vkf_predict_with((SELECT vkf_export('big')), n.*))
        FROM noise n, generate_series(1, 4) {}"""
    plain, other = (
        min(db.value(query.format(it))[0]["Execution Time"] for _ in range(3)) for it in ["", rest]
    )
    assert other < 3 * plain


@pytest.mark.parametrize("key", ["vkf_predict_with($1, c)", "$1, c", "c, $1"])
def test_a_fixed_export_may_be_grouped_by(db, key):
    db.execute("""
        CREATE FUNCTION unmarked(jsonb, customers) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
            $$ BEGIN RETURN vkf_predict_with($1, $2); END $$;
        SET plan_cache_mode = force_generic_plan""")
    query = f"""
        SELECT vkf_predict_with($1, c), count(*) FROM customers c GROUP BY ROLLUP ({key})
        HAVING vkf_predict_with($1, c) IS DISTINCT FROM 'false' ORDER BY 1, 2"""
    db.execute(f"PREPARE marked (jsonb) AS {query}")
    db.execute(f"PREPARE unmarked (jsonb) AS {query.replace('vkf_predict_with', 'unmarked')}")
    export = "(vkf_export('churn'))"
    assert db.rows(f"EXECUTE marked {export}") == db.rows(f"EXECUTE unmarked {export}")


def test_a_model_that_depends_on_the_action_of_a_merge(installation, db):
    if installation.major < 17:
        pytest.skip("needs merge_action()")
    db.execute("""
        CREATE TABLE models AS
        SELECT action, vkf_fit(vkf_context_agg(s.*, 'y'), features => '{age}') AS model
        FROM (SELECT action, mod(i, 100) AS age, (mod(i, 100) < 50) = (action = 'UPDATE') AS y
            FROM generate_series(1, 1000) i, unnest('{UPDATE,INSERT}'::text[]) action) s
        GROUP BY 1;
        CREATE TABLE merged (id integer PRIMARY KEY, age integer);
        INSERT INTO merged VALUES (1, 5)""")
    rows = db.rows("""
        MERGE INTO merged t USING (VALUES (1), (2)) s (id) ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET age = 5 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 5)
        RETURNING merge_action(), (SELECT vkf_predict_with(
            (SELECT model FROM models WHERE action = merge_action()), t.*))""")
    assert sorted(rows) == [("INSERT", "false"), ("UPDATE", "true")]
