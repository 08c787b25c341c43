"""What vkf_train reads, stores and refuses."""

import psycopg
import pytest

from support import create_database, expect_error


@pytest.fixture
def db(db):
    db.execute("""
        SELECT setseed(0.1);
        CREATE TABLE t AS
        SELECT x, colour, CASE WHEN x > 0.6 AND colour <> 'red' OR random() < 0.05 THEN 'yes'
            ELSE 'no' END AS class
        FROM (SELECT random() AS x, (ARRAY['red', 'green', 'blue'])[1 + i % 3] AS colour
              FROM generate_series(1, 2000) i) s
    """)
    return db


def columns_of(db, model="m"):
    return sorted(db.column("SELECT column_name FROM vkf_importance(%s)", [model]))


def test_a_model_is_a_typed_table_of_bit_strings(db):
    result = db.row("SELECT * FROM vkf_train('m', 't', 'class')")
    assert result[:6] == ("m", 1, True, None, 2000, 2000)
    assert result.accuracy > 0.93
    stored = db.rows(
        "SELECT pg_typeof(intent)::text, length(intent), length(premise) FROM m WHERE id > 0"
    )
    assert [tuple(row) for row in stored] == [
        ("bit varying", result.attributes, result.attributes)
    ] * result.hypotheses
    assert db.value("SELECT header -> 'format' FROM m WHERE id = 0") == 3
    assert (
        db.value("SELECT reloftype::regtype::text FROM pg_class WHERE relname = 'm'")
        == "vkf_hypothesis"
    )
    assert db.value("SELECT version FROM vkf_train('m', 't', 'class')") == 2


@pytest.mark.parametrize("options", ["", ", method => 'classic', max_counter_examples => 30"])
def test_every_intent_is_closed_within_its_class(db, options):
    db.execute(f"SELECT vkf_train('m', 't', 'class'{options})")
    closed = db.column("""
        WITH encoded AS MATERIALIZED (SELECT class, vkf_encode('m', t.*) AS bits FROM t)
        SELECT bit_and(bits) = intent AND count(*) = support
        FROM vkf_rules('m') r JOIN encoded e ON e.class = r.class AND bits & premise = premise
        GROUP BY id, intent, support
    """)
    assert closed == [True] * db.value("SELECT count(*) FROM vkf_rules('m')")


@pytest.mark.parametrize(
    "options", ["", ", max_rules => 3", ", method => 'classic', max_counter_examples => 30"]
)
def test_threads_and_instructions_do_not_change_a_model(db, options):
    exports = []
    for threads, vectors in [(1, "on"), (2, "on"), (8, "on"), (2, "off")]:
        db.execute(f"SET vkf.max_threads = {threads}; SET vkf.vector_instructions = {vectors}")
        db.execute(f"SELECT vkf_train('m', 't', 'class'{options})")
        exports.append(db.value("SELECT vkf_export('m')"))
    assert exports == exports[:1] * 4
    db.execute(f"SELECT vkf_train('m', 't', 'class', seed => 1{options})")
    assert (
        db.value("SELECT vkf_export('m')")["training"]["chain"] != exports[0]["training"]["chain"]
    )


def test_a_scan_that_another_has_started_does_not_change_a_model(new_cluster):
    with create_database(new_cluster({"shared_buffers": "1MB"})) as db:
        db.execute(
            "CREATE TABLE t AS SELECT i % 97 AS x, i % 97 + i % 13 > 50 AS class "
            "FROM generate_series(1, 50000) i"
        )
        db.execute("SELECT vkf_train('m', 't', 'class', max_rows => 1000)")
        expected = db.value("SELECT vkf_export('m')")
        db.execute("SELECT * FROM t LIMIT 30000")
        assert db.value("SELECT ctid::text FROM t LIMIT 1") != "(0,1)"
        db.execute("SELECT vkf_train('m', 't', 'class', max_rows => 1000)")
        assert db.value("SELECT vkf_export('m')") == expected


@pytest.mark.parametrize("method", ["weighted", "classic", "jsm"])
def test_five_rows_are_enough(db, method):
    db.execute("""
        CREATE TABLE five (sky text, wind int, play boolean);
        INSERT INTO five VALUES ('sun', 1, true), ('sun', 5, true), ('sun', 9, true), ('rain', 2,
            false), ('rain', 8, false)
    """)
    db.execute("SELECT vkf_train('m', 'five', 'play', method => %s)", [method])
    assert db.value(
        "SELECT bool_and(vkf_predict('m', f.*) IS NOT DISTINCT FROM play::text) FROM five f"
    )


@pytest.mark.parametrize(
    ("sql_type", "values"),
    [
        ("char(5)", ["ab", "c"]),
        ("numeric", ["1.50", "2"]),
        ("float8", ["0.1", "1e30"]),
        ("inet", ["10.0.0.1", "::1"]),
        ("date", ["2024-03-04", "infinity"]),
    ],
)
def test_a_class_is_spelled_as_its_text(db, sql_type, values):
    db.execute(
        f"CREATE TABLE u AS SELECT colour, (CASE colour WHEN 'red' THEN '{values[0]}' "
        f"ELSE '{values[1]}' END)::{sql_type} AS y FROM t"
    )
    db.execute("SET DateStyle = German; SELECT vkf_train('m', 'u', 'y'); RESET DateStyle")
    assert db.value("SELECT bool_and(vkf_predict('m', u.*) = y::text) FROM u")


def test_rows_without_a_target_are_skipped_and_counted(db):
    db.execute("INSERT INTO t SELECT 0.5, 'red', NULL FROM generate_series(1, 7)")
    assert db.row("SELECT * FROM vkf_train('m', 't', 'class')")[4:6] == (2007, 2000)
    assert db.value("SELECT rows_skipped FROM vkf_versions('m')") == 7
    assert db.value("SELECT rows_used FROM vkf_train('m', 't', 'class', max_rows => 300)") == 300


def test_identifiers_and_unusable_columns_are_left_out_unless_listed(db):
    db.execute("""
        CREATE TABLE u (
            code int PRIMARY KEY, a serial, b bigint GENERATED ALWAYS AS IDENTITY (INCREMENT 9),
                token uuid, email text,
            place point, x float8, class text
        );
        INSERT INTO u (code, token, email, place, x, class)
        SELECT 7 * row_number() OVER (), gen_random_uuid(), x || '@example.org', point(1, 2), x,
            class FROM t;
        CREATE VIEW v AS SELECT row_number() OVER (ORDER BY class) AS n, * FROM t
    """)
    db.execute("SELECT vkf_train('m', 'u', 'class')")
    assert db.notices == [
        'leaving out identifiers "code", "a", "b", "token", "email" '
        'and columns of unusable types "place"'
    ]
    assert columns_of(db) == ["x"]
    db.execute("SELECT vkf_train('m', 'u', 'class', features => '{a,place,x}')")
    assert columns_of(db) == ["a", "place", "x"]
    db.execute("SELECT vkf_train('m', 'v', 'class', exclude => '{colour}')")
    assert columns_of(db) == ["x"]


def test_a_few_distinct_measurements_are_no_counter(db):
    db.execute("""
        CREATE TABLE exams AS SELECT score, score >= 47 AS passed
        FROM unnest('{41, 58, 35, 50, 44, 55, 38, 47, 52, 40, 57, 36}'::int[]) score
    """)
    db.execute("SELECT vkf_train('m', 'exams', 'passed')")
    assert (db.notices, columns_of(db)) == ([], ["score"])


def test_a_model_without_rules_is_announced(db):
    assert db.value("SELECT hypotheses FROM vkf_train('m', 't', 'class', min_support => 5000)") == 0
    assert db.notices == ["found no rule, so the model predicts the same for every row"]


def test_given_cuts_are_the_only_thresholds(db):
    db.execute(
        """SELECT vkf_train('m', 't', 'class', """
        """scales => '{"x": {"cuts": [0.25, 0.625]}, "colour": "ignore"}')"""
    )
    rules = set(db.column("SELECT rule FROM vkf_attributes('m')"))
    assert {"x >= 0.625"} <= rules <= {"x < 0.25", "x < 0.625", "x >= 0.25", "x >= 0.625"}


def test_validation_rows_give_the_accuracy(db):
    db.execute("""
        CREATE VIEW later AS
        SELECT colour, x::numeric + 1e-7 AS x, 'no' AS class FROM t WHERE x > 0.5""")
    accuracy = db.value("SELECT accuracy FROM vkf_train('m', 't', 'class', validation => 'later')")
    assert (
        accuracy
        == db.value("SELECT avg((vkf_predict('m', l.*) = class)::int)::float8 FROM later l")
        == pytest.approx(0.47, abs=0.05)
    )


def test_limits_hold_for_every_hypothesis(db):
    db.execute(
        "SELECT vkf_train('m', 't', 'class', max_rules => 4, min_support => 100, "
        "max_counter_examples => 40)"
    )
    rules = db.rows("SELECT support, counter_examples FROM vkf_rules('m')")
    assert 1 <= len(rules) <= 4
    assert all(support >= 100 and counter_examples <= 40 for support, counter_examples in rules)


def test_class_weights_move_decisions_and_not_probabilities(db):
    shares = """SELECT avg((vkf_predict('m', t.*) = 'yes')::int)::float8 AS decided,
        avg(vkf_predict_proba('m', t.*, 'yes')) AS expected,
            avg((class = 'yes')::int)::float8 AS actual FROM t"""
    db.execute("""SELECT vkf_train('m', 't', 'class', class_weight => '{"yes": 1000}')""")
    decided, expected, actual = db.row(shares)
    assert decided > 0.9
    assert expected == pytest.approx(actual, abs=0.02)


def test_the_theorem_sets_the_number_of_draws(db):
    assert db.value("SELECT vkf_sample_size(117, 0.1, 0.125)") == 2420
    result = db.row("""
        SELECT * FROM vkf_train('m', 't', 'class', method => 'classic', positive => 'yes',
            epsilon => 0.5, delta => 0.5,
            max_counter_examples => 30)
    """)
    assert db.value("SELECT sum(weight) FROM vkf_rules('m')") == db.value(
        "SELECT vkf_sample_size(%s, 0.5, 0.5)", [result.attributes]
    )


def test_classic_without_positive_may_not_decide(db):
    db.execute("""
        CREATE TABLE u (a int, b int, class text);
        INSERT INTO u VALUES (1, 0, 'p'), (1, 2, 'p'), (0, 1, 'q'), (2, 1, 'q');
        SELECT vkf_train('m', 'u', 'class', method => 'classic', scales => '{"*": "nominal"}');
        CREATE TABLE later (LIKE u);
        INSERT INTO later VALUES (1, 9, 'p'), (9, 9, 'p'), (1, 1, 'p'), (1, 1, 'q')
    """)
    assert db.column("SELECT vkf_predict('m', l.*) FROM later l") == ["p", None, None, None]
    metrics = db.row("SELECT * FROM vkf_evaluate('m', 'later')")
    assert (metrics.accuracy, metrics.undetermined, metrics.contradictory, metrics.auc) == (
        0.25,
        1,
        2,
        None,
    )
    with expect_error("0A000", "no probabilities"):
        db.execute("SELECT vkf_predict_proba('m', l.*) FROM later l")


@pytest.mark.parametrize(
    ("arguments", "sqlstate", "message"),
    [
        ("'m', 'nowhere', 'class'", "42P01", "nowhere"),
        ("'m', 't', 'nothing'", "42703", "nothing"),
        ("'m', 't', NULL", "22004", "target"),
        ("'m', 't', 'class', features => '{y}'", "42703", '"y"'),
        ("'m', 't', 'class', exclude => '{y}'", "42703", '"y"'),
        ("'m', 't', 'class', features => '{class}'", "22023", "cannot be a feature"),
        ("'m', 't', 'class', exclude => '{x,colour}'", "22023", "no usable column"),
        ("'m', 't', 'x', 'jsm'", "22023", "continuous"),
        ("'m', 'empty', 'class'", "22023", "no rows"),
        ("'m', 'one', 'class'", "22023", "one class"),
        ("'m', 'contradictory', 'class', method => 'classic'", "22023", "no hypothesis"),
        ("'m', 't_index', 'x'", "42809", "not a table"),
        ("'m', 't', 'class', validation => 'narrow'", "42703", "colour"),
        ("'m', 't', 'class', method => 'magic'", "22023", "magic"),
        ("'m', 't', 'class', max_rules => 0", "22023", "max_rules"),
        ("'m', 't', 'class', effort => 'most'", "22023", "effort"),
        ("'m', 't', 'class', 'jsm', effort => 'high'", "22023", "does not apply"),
        ("'m', 't', 'class', max_seconds => 'NaN'", "22023", "max_seconds"),
        ("'m', 't', 'class', class_weight => 'heavy'", "22023", "class_weight"),
        ("""'m', 't', 'class', class_weight => '{"maybe": 2}'""", "22023", "maybe"),
        ("'m', 't', 'class', positive => 'yes'", "22023", "does not apply"),
        ("'m', 't', 'class', method => 'jsm', hypotheses => 5", "22023", "does not apply"),
        ("'m', 't', 'class', method => 'classic', positive => 'maybe'", "22023", "maybe"),
        ("'m', 't', 'class', method => 'classic', epsilon => 0.1", "22023", "delta"),
        ("'m', 't', 'class', method => 'classic', epsilon => 2, delta => 0.1", "22023", "epsilon"),
        ("'t', 't', 'class'", "42809", "not a vkf_pg model"),
        ("'one', 't', 'class'", "42809", "not a vkf_pg model"),
        ("'pg_temp.m', 't', 'class'", "0A000", "temporary"),
        ("'nowhere.m', 't', 'class'", "3F000", "nowhere"),
        ("'two words', 't', 'class'", "42602", "name"),
    ],
)
def test_bad_input_leaves_nothing_behind(db, arguments, sqlstate, message):
    db.execute("""
        CREATE VIEW empty AS SELECT * FROM t WHERE false;
        CREATE VIEW one AS SELECT * FROM t WHERE class = 'yes';
        CREATE VIEW contradictory AS SELECT colour, class FROM t;
        CREATE VIEW narrow AS SELECT x, class FROM t;
        CREATE INDEX t_index ON t (x)
    """)
    with expect_error(sqlstate, message):
        db.execute(f"SELECT vkf_train({arguments})")
    assert db.value("SELECT to_regclass('m')") is None
    assert db.value("SELECT count(*) FROM t") == 2000


def test_a_server_error_passes_through_without_a_backtrace(new_cluster, monkeypatch):
    monkeypatch.setenv("RUST_BACKTRACE", "1")
    with create_database(new_cluster()) as db:
        db.execute("CREATE VIEW broken AS SELECT 1 / i AS x, i AS y FROM generate_series(0, 1) i")
        with pytest.raises(psycopg.errors.DivisionByZero) as caught:
            db.execute("SELECT vkf_train('m', 'broken', 'y')")
        assert caught.value.diag.message_detail is None
