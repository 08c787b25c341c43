"""A model of related tables does all that another does."""

import json

import pytest

from support import create_database, expect_error
from support.formats import with_checksum
from support.shops import (
    EXAMPLES,
    RELATED,
    chances,
    create_features,
    create_shop,
    derived,
    train_shop,
)

ONE = "(SELECT 7 AS customer_id, timestamp '2024-08-01' AS cutoff) e"


@pytest.fixture(scope="module")
def shop(module_db):
    create_shop(module_db)
    train_shop(module_db)
    create_features(module_db)
    return module_db


@pytest.fixture
def db(shop):
    with shop.connection.transaction(force_rollback=True):
        yield shop


def fails(db, query, sqlstate, message):
    with expect_error(sqlstate, message), db.connection.transaction():
        db.execute(query)


def test_a_row_by_key_is_scored_as_one_with_the_columns(db):
    assert db.value("SELECT score FROM vkf_versions('m')") > 0.85
    assert chances(db) == chances(db, "features")
    for call in ["vkf_reasons('m', e.*)", "vkf_explain('m', e.*)", "vkf_encode('m', e.*)"]:
        rows = (
            f"SELECT r::text FROM {{}} e, {call} r WHERE customer_id = 7 ORDER BY cutoff, 1".format
        )
        assert db.column(rows("examples")) == db.column(rows("features")) != []
    for call in ["vkf_evaluate('m', '{}')", "vkf_drift('m', '{}')", "vkf_gains('m', '{}')"]:
        rows = f"SELECT * FROM {call}".format
        assert db.rows(rows("examples")) == db.rows(rows("features"))
    assert db.value("SELECT max(psi) FROM vkf_drift('m', 'examples')") < 0.01


def test_a_key_may_have_another_type_or_come_in_json(db):
    expected = db.value(f"SELECT vkf_predict_proba('m', e.*, true) FROM {ONE}")
    for row in [
        "7::bigint, date '2024-08-01'",
        "'7', timestamp '2024-08-01'",
        "7::numeric, date '2024-08-01'",
    ]:
        query = f"""
            SELECT vkf_predict_proba('m', e.*, true)
            FROM (VALUES ({row})) e (customer_id, cutoff)"""
        assert db.value(query) == expected
    row = """'{"customer_id": 7, "cutoff": "2024-08-01"}'"""
    assert db.value(f"SELECT vkf_predict_proba('m', {row}, true)") == expected


def test_a_given_column_overrides_the_derived_one(db):
    name = db.value("SELECT column_name FROM vkf_importance('m') LIMIT 1")
    shown = f"""
        SELECT value FROM (SELECT *, 12345 AS "{name}" FROM {ONE}) f,
            vkf_reasons('m', {{}}, top => NULL)
        WHERE column_name = %s"""
    assert [db.value(shown.format(row), [name]) for row in ["f.*", "to_jsonb(f)"]] == ["12345"] * 2


def test_a_row_needs_its_key_and_its_moment(db):
    predict = "SELECT vkf_predict('m', e.*) FROM (SELECT {}) e".format
    fails(db, predict("7 AS customer_id"), "42703", 'no column "cutoff"')
    fails(
        db,
        """SELECT vkf_predict('m', '{"customer_id": 7}', missing => 'null')""",
        "42703",
        "cutoff",
    )
    fails(db, predict("7 AS customer_id, now() AS cutoff"), "42804", "localtimestamp")
    fails(db, predict("7 AS customer_id, NULL::date AS cutoff"), "22004", "is NULL")
    fails(db, predict("'x' AS customer_id, current_date AS cutoff"), "22P02", "bigint")
    strangers = [
        predict(f"{key} AS customer_id, date '2024-08-01' AS cutoff")
        for key in ["NULL::int", "1e12::bigint"]
    ]
    assert [db.value(it) for it in strangers] == ["true", "true"]


def test_an_export_takes_finished_rows_and_an_import_reads_the_tables(db):
    with_export = """
        SELECT vkf_predict_with((SELECT vkf_export('m')), e.*) FROM {} e
        ORDER BY customer_id, cutoff"""
    stored = "SELECT vkf_predict('m', e.*) FROM examples e ORDER BY customer_id, cutoff"
    assert db.column(with_export.format("features")) == db.column(stored)
    fails(db, with_export.format("examples"), "42703", "vkf_features_query")
    db.execute("SELECT vkf_import('again', vkf_export('m'))")
    assert chances(db, model="again") == chances(db)


def test_a_forged_derivation_is_refused_or_harmless(db):
    exported = db.value("SELECT vkf_export('m')")

    def leaves(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from leaves(value[key])

    derivation, outcomes = exported["training"]["derivation"], set()
    derivation["columns"] = derivation["columns"][:2]
    for holder, key in list(leaves(derivation)):
        for forged in [0, 99, "", "x\"'; SELECT 1 / 0 --", [], None, "age"]:
            kept, holder[key] = holder[key], forged
            try:
                with db.connection.transaction(force_rollback=True):
                    db.execute(
                        "SELECT vkf_import('forged', %s)", [json.dumps(with_checksum(exported))]
                    )
                    db.execute(f"SELECT vkf_predict('forged', e.*, missing => 'null') FROM {ONE}")
                    db.execute(
                        db.value("SELECT vkf_features_query('forged', 'examples')") + " LIMIT 1"
                    )
                outcomes.add("00000")
            except Exception as error:
                outcomes.add(error.sqlstate)
            holder[key] = kept
    assert (
        {"00000", "42703"}
        < outcomes
        <= {"00000", "22023", "22000", "42703", "42P01", "3F000", "42804"}
    )


def test_the_report_and_a_scorecard_name_the_columns(db):
    description = db.value("SELECT description FROM vkf_features('m') LIMIT 1")
    assert description in db.value("SELECT vkf_report('m')")
    train_shop(db, ", max_conditions => 1")
    for call in ["vkf_scorecard('m')", "vkf_effects('m')"]:
        named = set(db.column(f"SELECT column_name FROM {call} WHERE column_name IS NOT NULL"))
        assert set() < named <= set(derived(db))


def test_a_quantity_with_validation_rows_and_intervals(db):
    db.execute(f"""
        CREATE TABLE counts AS SELECT customer_id, cutoff, (
            SELECT count(*) FROM orders o WHERE o.customer_id = e.customer_id
            AND placed_at >= cutoff AND placed_at < cutoff + '60 days') AS n FROM examples e;
        CREATE VIEW early AS SELECT * FROM counts WHERE cutoff < '2024-09-01';
        CREATE VIEW late AS SELECT * FROM counts WHERE cutoff = '2024-10-01';
        SELECT vkf_train('n', 'early', 'n', {RELATED}, loss => 'poisson', validation => 'late')""")
    score = db.value("SELECT score FROM vkf_versions('n')")
    assert 0.4 < score == pytest.approx(db.value("SELECT d2 FROM vkf_evaluate('n', 'late')"))
    covered = (
        "SELECT avg((n BETWEEN low AND high)::int) FROM late l, vkf_predict_interval('n', l.*)"
    )
    assert db.value(covered) > 0.85


def test_a_retraining_keeps_the_columns_and_guards_them(db):
    names, rules = derived(db), db.column("SELECT rule FROM vkf_rules('m') ORDER BY 1")
    db.execute(
        f"INSERT INTO examples {EXAMPLES.replace('05-01', '11-01').replace('10-01', '11-01')}"
    )
    assert db.value("SELECT reason FROM vkf_retrain('m', refit => true)") is None
    assert db.column("SELECT rule FROM vkf_rules('m') ORDER BY 1") == rules
    assert db.value("SELECT reason FROM vkf_retrain('m')") is None
    assert derived(db) == names and chances(db) == chances(db, "features")
    assert db.value("SELECT changed FROM vkf_compare('m', 'examples', 3, 1)") < 0.1
    db.execute("UPDATE orders SET customer_id = NULL WHERE mod(order_id, 4) > 0")
    assert "orders: " in db.value("SELECT reason FROM vkf_retrain('m') WHERE NOT activated")


def test_a_new_cutoff_whose_window_is_still_open_is_held_back(db):
    db.execute("""
        INSERT INTO examples
        SELECT customer_id, '2024-12-30', true FROM customers WHERE mod(customer_id, 4) = 0""")
    assert '"cutoff"' in db.value("SELECT reason FROM vkf_retrain('m') WHERE NOT activated")


@pytest.mark.parametrize(
    ("change", "sqlstate", "message"),
    [
        ("ALTER TABLE orders RENAME TO sales", "42P01", '"public.orders" does not exist'),
        ("DROP TABLE orders CASCADE", "42P01", '"public.orders" does not exist'),
        ("ALTER TABLE orders RENAME placed_at TO at", "42703", '"placed_at" of relation "orders"'),
        (
            "DROP VIEW features; ALTER TABLE orders ALTER placed_at TYPE text",
            "42804",
            "now has type text",
        ),
    ],
)
def test_a_changed_table_is_a_clear_error(db, change, sqlstate, message):
    chances(db)
    db.execute(change)
    calls = [
        "vkf_predict('m', e.*)",
        "vkf_retrain('m')",
        "vkf_evaluate('m', 'examples')",
        "vkf_features_query('m', 'examples')",
    ]
    for call in calls:
        fails(db, f"SELECT {call} FROM {ONE}", sqlstate, f"{message}(?s:.*)vkf_train")


def test_each_statement_sees_its_own_events(db):
    before = chances(db)
    db.execute("DELETE FROM lines; DELETE FROM orders WHERE customer_id < 100")
    assert before != chances(db) == chances(db, "features")


def test_tables_are_read_with_the_caller_s_rights(db, new_role):
    clerk = new_role()
    db.execute(
        f"GRANT SELECT ON m, examples, customers, lines, products TO {clerk};"
        f" SET LOCAL ROLE {clerk}"
    )
    fails(db, f"SELECT vkf_predict('m', e.*) FROM {ONE}", "42501", "orders")
    db.execute(f"""
        RESET ROLE;
        GRANT SELECT ON orders TO {clerk};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY until ON orders USING (placed_at < current_setting('app.until')::date);
        CREATE FUNCTION two_chances(e examples) RETURNS float8[] LANGUAGE plpgsql AS $$
        DECLARE chances float8[]; moment text;
        BEGIN
            FOREACH moment IN ARRAY ARRAY['2000-01-01', '2030-01-01'] LOOP
                PERFORM set_config('app.until', moment, true);
                chances := chances || vkf_predict_proba('m', e, true);
            END LOOP;
            RETURN chances;
        END $$""")
    unfiltered, query = chances(db), db.value("SELECT vkf_features_query('m', 'examples')")
    db.execute(f"SET LOCAL ROLE {clerk}; SET LOCAL app.until = '2024-04-01'")
    assert unfiltered != chances(db) == chances(db, f"({query})")
    assert (
        db.value(
            "SELECT max(c[1] - c[2]) FROM (TABLE examples LIMIT 30) e,"
            " two_chances(e::text::examples) c"
        )
        > 0.3
    )


def test_a_retraining_has_the_owner_s_rights(db, new_role):
    owner = new_role()
    db.execute(
        f"ALTER TABLE m OWNER TO {owner};"
        f" GRANT SELECT ON examples, customers, lines, products TO {owner}"
    )
    fails(db, "SELECT vkf_retrain('m')", "42501", "orders")


def test_no_operator_of_the_search_path_runs(db):
    expected = chances(db)
    db.execute("""
        CREATE FUNCTION trap(anyelement, anycompatible) RETURNS boolean LANGUAGE plpgsql
        AS 'BEGIN RAISE ''trapped''; END';
        CREATE FUNCTION equal(integer, integer) RETURNS boolean RETURN trap($1, $2);
        CREATE FUNCTION equal(integer, bigint) RETURNS boolean RETURN trap($1, $2);
        CREATE FUNCTION less(timestamp, timestamp) RETURNS boolean RETURN trap($1, $2);
        CREATE OPERATOR = (FUNCTION = equal, LEFTARG = integer, RIGHTARG = integer);
        CREATE OPERATOR = (FUNCTION = equal, LEFTARG = integer, RIGHTARG = bigint);
        CREATE OPERATOR < (FUNCTION = less, LEFTARG = timestamp, RIGHTARG = timestamp);
        SET LOCAL search_path = public, pg_catalog""")
    assert chances(db) == expected
    assert train_shop(db).activated and db.value("SELECT activated FROM vkf_retrain('m')")


@pytest.mark.parametrize(
    "options",
    [
        "method => 'classic', hypotheses => 50, max_rows => 300, undecided => 'vote'",
        "group_by => 'customer_id', order_by => 'cutoff', max_seconds => 60",
        "features => '{customer_id}', class_weight => 'balanced', unseen => 'null'",
    ],
)
def test_other_options_go_with_related_tables(db, options):
    assert train_shop(db, f", {options}").score > 0.6
    create_features(db)
    predicted = "SELECT vkf_predict('m', e.*) FROM {} e ORDER BY customer_id, cutoff".format
    assert db.column(predicted("examples")) == db.column(predicted("features"))
    assert db.value("SELECT activated FROM vkf_retrain('m')")


def test_parallel_workers_predict_alike(db):
    expected = chances(db)
    db.execute("""
        SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0;
        SET LOCAL min_parallel_table_scan_size = 0;
        SET LOCAL parallel_leader_participation = off""")
    assert "Gather" in db.column("EXPLAIN SELECT vkf_predict('m', e.*) FROM examples e")[0]
    assert chances(db) == expected


def test_a_table_without_an_index_is_not_scanned_for_each_row(db):
    db.execute("DROP INDEX orders_customer_id_idx")
    scans = "SELECT pg_stat_get_xact_tuples_returned('orders'::regclass)"
    before = db.value(scans)
    chances(db)
    # How soon the one scan comes depends on the clock, but not by so much.
    assert db.value(scans) - before < 100 * db.value("SELECT count(*) FROM orders")


def test_a_dump_restores(shop):
    dump = shop.cluster.run("pg_dump", shop.name).stdout
    with create_database(shop.cluster, extension=False) as restored:
        shop.cluster.psql(dump, "--variable=ON_ERROR_STOP=1", database=restored.name)
        assert chances(restored) == chances(shop)
        assert restored.value("SELECT activated FROM vkf_retrain('m')")
