"""The forms that a row can take, and what prediction does with each."""

import pytest

from support import expect_error


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute("""
        CREATE TYPE plan AS ENUM ('monthly', 'yearly');
        CREATE TABLE customers AS
        SELECT i AS id, 18 + i % 50 AS age, (ARRAY['monthly', 'yearly'])[1 + i / 50 % 2] AS plan,
               18 + i % 50 < 30 AND i / 50 % 2 = 0 AS churned
        FROM generate_series(1, 1000) i;
        SELECT vkf_train('m', 'customers', 'churned')
    """)
    return module_db


def predict(db, columns, options=""):
    return db.value(f"SELECT vkf_predict('m', r{options}) FROM (SELECT {columns}) r")


@pytest.mark.parametrize(
    ("row", "source"),
    [
        ("c.*", "customers c"),
        ("c", "(SELECT plan, churned, 1 AS extra, age FROM customers) c"),
        ("c", "(SELECT * FROM customers OFFSET 0) c"),
        ("c", "(SELECT * FROM customers UNION ALL SELECT 0, 20, 'monthly', true) c"),
        ("c", "(SELECT age + 0 AS age, plan::plan, churned FROM customers) c"),
        ("c", "(SELECT age::numeric + 0.9 AS age, plan::varchar(9), churned FROM customers) c"),
        ("c", "(SELECT age::real, plan::char(9), churned FROM customers) c"),
        ("c", "(SELECT age::bigint, plan::name, churned FROM customers) c"),
        ("to_jsonb(c)", "customers c"),
        ("to_json(c)", "customers c"),
        ("jsonb_build_object('age', age::text, 'plan', plan)", "customers c"),
        ("ROW(id, age, plan, churned)::customers", "customers c"),
    ],
)
def test_every_form_of_a_row_predicts_alike(db, row, source):
    assert db.value(f"SELECT bool_and(vkf_predict('m', {row}) = churned::text) FROM {source}")
    assert (
        db.value(f"SELECT count(*) FROM {source} WHERE vkf_predict('m', {row}) <> churned::text")
        == 0
    )


def test_a_bare_literal_is_json(db):
    row = """'{"age": 20, "plan": "monthly", "other": [1]}'"""
    assert db.value(f"SELECT vkf_predict('m', {row})") == "true"
    chances = db.value(f"SELECT vkf_predict_proba('m', {row})")
    assert sum(chances.values()) == pytest.approx(1)
    assert db.value(f"SELECT vkf_predict_proba('m', {row}, 'true')") == pytest.approx(
        chances["true"]
    )
    assert chances["true"] > 0.9


def test_a_class_can_be_a_boolean_or_an_integer(db):
    db.execute("""
        CREATE VIEW numbered AS SELECT age, plan, churned::int FROM customers;
        SELECT vkf_train('numbers', 'numbered', 'churned')
    """)
    calls = ["'m', c, true", "'m', c, class => true", "'numbers', c, 1", "'numbers', c, '1'"]
    for call in calls:
        assert db.value(f"SELECT vkf_predict_proba({call}) FROM customers c WHERE id = 1") > 0.9
    chances = db.value(
        "SELECT vkf_predict_proba('numbers', c, version => 1) FROM customers c LIMIT 1"
    )
    assert list(chances) == ["0", "1"]


def test_null_gives_null(db):
    for call in ["'m', NULL", "'m', NULL::customers", "'m', 'null'", "NULL, '{}'"]:
        assert db.value(f"SELECT vkf_predict({call})") is None
    assert predict(db, "NULL AS age, NULL AS plan") in ("true", "false")


@pytest.mark.parametrize(
    "source",
    [
        "generate_series(0, 1) i LEFT JOIN customers c ON c.id = i",
        "generate_series(0, 1) i LEFT JOIN (SELECT id, age, plan FROM customers) c ON c.id = i",
        "customers c RIGHT JOIN generate_series(0, 1) i ON c.id = i",
        "generate_series(0, 1) i FULL JOIN customers c ON c.id = i WHERE i IS NOT NULL",
    ],
)
@pytest.mark.parametrize("call", ["vkf_predict('m', c.*)", "(SELECT vkf_predict('m', c.*))"])
def test_the_null_row_of_an_outer_join_gives_null(db, source, call):
    assert db.column(f"SELECT {call} FROM {source} ORDER BY i") == [None, "true"]


def test_rows_can_be_grouped(db):
    source = "FROM customers c WHERE id = 1"
    assert db.column(f"SELECT vkf_predict('m', c.*) {source} GROUP BY c.*") == ["true"]
    assert db.column(f"SELECT vkf_predict('m', c.*) {source} GROUP BY ROLLUP (c.*) ORDER BY 1") == [
        "true",
        None,
    ]
    assert db.column(f"SELECT vkf_predict('m', c.*) {source} GROUP BY 1") == ["true"]


def test_statements_that_write_can_predict(db):
    db.execute("""
        CREATE TEMP TABLE scored (id int PRIMARY KEY, gone int, age int, plan text, score text);
        ALTER TABLE scored DROP gone;
        INSERT INTO scored VALUES (1, 20, 'monthly'), (2, 60, 'monthly');
        UPDATE scored s SET score = vkf_predict('m', s.*)
    """)
    assert db.column("SELECT score FROM scored ORDER BY id") == ["true", "false"]
    upsert = """
        INSERT INTO scored AS s VALUES (1, 60, 'monthly')
        ON CONFLICT (id) DO UPDATE SET score = vkf_predict('m', excluded.*)
        RETURNING score, vkf_predict('m', s.*)
    """
    assert tuple(db.row(upsert)) == ("false", "true")


def test_a_missing_column_is_named_unless_it_may_be_null(db):
    for call in ["r", "to_jsonb(r)"]:
        with expect_error("42703", '"plan"'):
            db.execute(f"SELECT vkf_predict('m', {call}) FROM (SELECT 20 AS age) r")
    expected = predict(db, "20 AS age, NULL::text AS plan")
    assert predict(db, "20 AS age", ", missing => 'null'") == expected
    assert db.value("""SELECT vkf_predict('m', '{"age": 20}', missing => 'null')""") == expected


@pytest.mark.parametrize(
    ("call", "sqlstate", "message"),
    [
        ("vkf_predict('m', r) FROM (SELECT 'x' AS age, 'a' AS plan) r", "42804", '"age"'),
        ("vkf_predict('m', r) FROM (SELECT 1 AS age, 2 AS plan) r", "42804", '"plan"'),
        ("vkf_predict('m', r) FROM (SELECT 1 AS age, 2 AS age, 'a' AS plan) r", "42702", '"age"'),
        ("vkf_predict('m', ROW(20, 'monthly'))", "42703", '"age"'),
        ("""vkf_predict('m', '{"age": "old", "plan": "a"}')""", "22P02", '"old" for column "age"'),
        ("""vkf_predict('m', '{"age": [1], "plan": "a"}')""", "42804", '"age"'),
        ("vkf_predict('m', '[1]')", "42804", "not an object"),
        ("vkf_predict('m', '{')", "22P02", "json"),
        ("vkf_predict('m', 5)", "42804", "integer"),
        ("vkf_predict('m', '{}', missing => 'skip')", "22023", "missing"),
        ("vkf_predict('m', '{}', version => 9)", "42704", "version 9"),
        ("vkf_predict('customers', '{}')", "42809", "not a vkf_pg model"),
        ("vkf_predict_proba('m', c.*, 'maybe') FROM customers c", "22023", '"false", "true"'),
        (
            "vkf_predict('m', vkf_columns('{age,plan}', age)) FROM customers",
            "22023",
            "vkf_columns",
        ),
        ("vkf_predict('m', vkf_columns(NULL, 1))", "22023", "vkf_columns"),
    ],
)
def test_bad_input(db, call, sqlstate, message):
    with expect_error(sqlstate, message):
        db.execute(f"SELECT {call}")


def test_the_model_can_differ_from_row_to_row(db):
    db.execute("""
        CREATE VIEW loyal AS SELECT age, plan, NOT churned AS stays FROM customers;
        SELECT vkf_train('opposite', 'loyal', 'stays')
    """)
    assert db.value("""
        SELECT bool_and(vkf_predict(CASE WHEN id % 2 = 0 THEN 'm'::regclass
            ELSE 'opposite' END, c.*)
            = (churned = (id % 2 = 0))::text)
        FROM customers c
    """)


def test_anonymous_records_can_differ_in_shape(db):
    rows = """
        SELECT a AS r FROM (SELECT 20 AS age, 'monthly' AS plan) a
        UNION ALL SELECT b FROM (SELECT 'monthly' AS plan, 60.5 AS age) b
    """
    assert db.column(f"SELECT vkf_predict('m', r) FROM ({rows} OFFSET 0) s") == ["true", "false"]


@pytest.mark.parametrize("padding", [0, 94, 95, 96, 500])
def test_a_column_that_the_model_does_not_use_is_not_detoasted(db, padding):
    db.execute(f"""
        DROP TABLE IF EXISTS wide;
        CREATE TABLE wide (note text, {"".join(f"p{i} int, " for i in range(padding))} age int,
            plan text);
        ALTER TABLE wide ALTER note SET STORAGE external;
        INSERT INTO wide (note, age, plan) VALUES (repeat('x', 100000), 20, 'monthly')
    """)
    reads = (
        "SELECT pg_stat_get_xact_blocks_fetched(reltoastrelid) FROM pg_class WHERE relname = 'wide'"
    )
    with db.connection.transaction():
        before = db.value(reads)
        assert db.value("SELECT vkf_predict('m', w.*) FROM wide w") == "true"
        assert db.value(reads) == before
        db.execute("SELECT length(w::text) FROM wide w")
        assert db.value(reads) > before


def test_one_statement_does_not_inherit_the_columns_of_the_last(db):
    db.execute("""
        CREATE TEMP TABLE pair (age int, other int, plan text);
        INSERT INTO pair VALUES (20, 60, 'monthly')
    """)
    for row in ["p.*", "ROW(p.*)::pair", "coalesce(p, p)"]:
        query = f"SELECT vkf_predict('m', {row}) FROM pair p"
        with db.connection.transaction(force_rollback=True):
            assert db.value(query) == db.value(query) == "true"
            db.execute("ALTER TABLE pair RENAME age TO was; ALTER TABLE pair RENAME other TO age")
            assert db.value(query) == "false"
            db.execute("ALTER TABLE pair ALTER age TYPE float8 USING 19.5")
            assert db.value(query) == "true"


def test_a_class_outlasts_the_next_row_and_the_next_model(db):
    with db.connection.transaction(force_rollback=True):
        db.execute("""
            CREATE VIEW worded AS SELECT age, plan, 'is ' || churned AS churned FROM customers;
            SELECT vkf_train('worded_model', 'worded', 'churned')""")
        chosen = "CASE WHEN id % 3 = 0 THEN 'm' ELSE 'worded_model' END::regclass"
        expected = "CASE WHEN id % 3 = 0 THEN '' ELSE 'is ' END || churned"
        for summary in ["array_agg({} ORDER BY id)", "min({})", "lag({}) OVER (ORDER BY id)"]:
            query = f"SELECT {summary} FROM customers c"
            predicted = db.column(query.format(f"vkf_predict({chosen}, c.*)"))
            assert predicted == db.column(query.format(expected))


@pytest.mark.parametrize("storage", ["STORED", "VIRTUAL"])
@pytest.mark.parametrize("when", ["BEFORE", "AFTER"])
def test_a_trigger_sees_the_generated_columns_that_the_row_will_have(
    db, installation, storage, when
):
    if storage == "VIRTUAL" and installation.major < 18:
        pytest.skip("needs virtual columns")
    db.execute(f"""
        DROP TABLE IF EXISTS parts, sizes, seen;
        CREATE TABLE parts (
            gone text, size integer, large boolean,
            doubled numeric GENERATED ALWAYS AS (size * 2.5) {storage},
            code text GENERATED ALWAYS AS ('c' || size % 2) {storage});
        ALTER TABLE parts DROP gone;
        INSERT INTO parts SELECT i % 100, i % 100 > 70 AND i % 2 = 1 FROM generate_series(1, 900) i;
        SELECT vkf_train('sizes', 'parts', 'large', features => '{{doubled,code}}');
        CREATE TABLE seen (size integer, predicted text);
        CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO seen VALUES (NEW.size, vkf_predict('sizes', NEW)); RETURN NEW; END $$;
        CREATE TRIGGER note {when} INSERT OR UPDATE ON parts FOR EACH ROW EXECUTE FUNCTION note();
        INSERT INTO parts VALUES (190), (191), (NULL), (-3);
        UPDATE parts SET size = 193 WHERE size = -3""")
    assert db.rows("TABLE seen") == [
        (190, "false"),
        (191, "true"),
        (None, "false"),
        (-3, "false"),
        (193, "true"),
    ]
