"""Values that the server calls equal are one class, or one category."""

import pytest

from support import expect_error
from support.agreement import UNIFORM, add_new_rows, check_model, rules, train
from support.values import HAS_ICU

SPELLINGS = "(ARRAY['Köln', 'KöLN', 'köln', 'Bonn', 'BONN', 'Ulm', 'Köln'])[1 + i % 7]"


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


@pytest.fixture(params=["citext", "text COLLATE blind", "char(9) COLLATE blind"])
def blind_type(db, request, installation):
    if request.param == "citext":
        if not installation.has_extension("citext"):
            pytest.skip("needs citext, which this PostgreSQL installation lacks")
        db.execute("CREATE EXTENSION citext")
    elif db.value(HAS_ICU):
        db.execute("""
            CREATE COLLATION blind
                (provider = icu, locale = 'und-u-ks-level1', deterministic = false)
        """)
    else:
        pytest.skip("needs ICU, which this PostgreSQL installation lacks")
    return request.param


def classes(db):
    return set(db.value("SELECT vkf_predict_proba('m', t.*) FROM t LIMIT 1"))


def test_equal_numbers_are_one_class(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT i % 10 AS a, CASE WHEN i % 10 < 5 THEN 1 WHEN i % 30 < 20 THEN 2.0 ELSE 2.00 END AS y
        FROM generate_series(1, 900) i;
        CREATE VIEW whole AS SELECT a, y::integer FROM t""")
    assert train(db, options="validation => 'whole'").accuracy == 1
    assert classes(db) == {"1", "2.0"}
    assert db.value("""SELECT vkf_predict_proba('m', '{"a": 7}', 2)""") > 0.9
    for source in ["t", "whole"]:
        assert db.value(f"SELECT accuracy FROM vkf_evaluate('m', '{source}')") == 1
    db.execute("SELECT vkf_train_context('m', vkf_context_agg(t.*, 'y')) FROM t")
    assert classes(db) == {"1", "2.0"}


def test_text_that_spells_equal_numbers_is_two_classes(db):
    db.execute("""
        CREATE TABLE t AS SELECT i % 2 AS a, (ARRAY['1.1', '1.10'])[1 + i % 2] AS y
        FROM generate_series(1, 100) i""")
    train(db)
    assert classes(db) == {"1.1", "1.10"}


def test_equal_texts_are_one_class(db, blind_type):
    db.execute(f"""
        CREATE TABLE t (a integer, y {blind_type});
        INSERT INTO t SELECT i % 7, {SPELLINGS} FROM generate_series(1, 700) i;
        CREATE VIEW shouted AS SELECT * FROM t WHERE a IN (1, 4)""")
    assert train(db).accuracy == 1
    assert len(classes(db)) == db.value("SELECT count(DISTINCT y) FROM t") == 3
    assert "Köln" in classes(db)
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'shouted')") == 1


@pytest.mark.parametrize("is_array", [False, True])
def test_equal_texts_are_one_category(db, blind_type, is_array):
    name, _, collation = blind_type.partition(" ")
    wrap = "{{{}}}".format if is_array else str
    value = f"ARRAY[{SPELLINGS}]" if is_array else SPELLINGS
    db.execute(f"""
        CREATE TABLE t (city {name}{"[]" if is_array else ""} {collation}, y float8);
        INSERT INTO t SELECT {value}, u(i, 'e') + 10 * (ARRAY[1, 1, 1, 5, 5, 9, 1])[1 + i % 7]
        FROM generate_series(1, 700) i""")
    train(db)
    add_new_rows(db, "city", map(wrap, ["Köln", "köLN", "KÖLN", "Koln", "bonn", "uLM", "Rome"]))
    check_model(db)
    disagreements = """
        SELECT count(*) FROM t, new
        WHERE t.city = new.city AND vkf_predict_value('m', t.*) <> vkf_predict_value('m', new.*)"""
    assert db.value(disagreements) == 0
    assert db.value("SELECT count(DISTINCT vkf_predict_value('m', t.*)) FROM t") == 3
    assert db.value("SELECT max(psi + unseen_share) FROM vkf_drift('m', 't')") == 0


def test_a_lost_collation_is_named(db, blind_type):
    if blind_type == "citext":
        pytest.skip("citext has no collation to lose")
    db.execute(f"""
        CREATE TABLE t (city {blind_type}, y boolean);
        INSERT INTO t SELECT {SPELLINGS}, i % 7 = 5 FROM generate_series(1, 70) i""")
    train(db)
    assert db.value("""SELECT vkf_predict('m', '{"city": "ULM"}')""") == "true"
    db.execute("DROP TABLE t; DROP COLLATION blind")
    with expect_error("42704", 'collation "public.blind" does not exist'):
        db.execute("""SELECT vkf_predict('m', '{"city": "ULM"}')""")


@pytest.mark.parametrize("trained", ["real", "float8", "numeric"])
def test_a_number_predicts_alike_in_every_type(db, trained):
    db.execute(f"""
        CREATE VIEW numbers AS SELECT i, i % 40 / 10.0 AS x FROM generate_series(1, 800) i;
        CREATE TABLE t AS
        SELECT x::{trained}, 1000 * (i % 2) + i % 40 + u(i, 'e') AS y FROM numbers""")
    train(db)
    assert len(rules(db)) > 10
    scored = "SELECT vkf_predict_value('m', {}) FROM (SELECT x::{} FROM numbers WHERE i <= 40) r"
    expected = db.column(scored.format("r", trained))
    for sql_type in ["real", "float8", "numeric"]:
        for row in ["r", "to_jsonb(r)"]:
            assert db.column(scored.format(row, sql_type)) == expected, (sql_type, row)


def test_a_retraining_keeps_the_spelling_of_a_class(db, blind_type):
    db.execute(f"""
        CREATE TABLE t (a integer, y {blind_type});
        INSERT INTO t SELECT i % 7, {SPELLINGS} FROM generate_series(1, 700) i""")
    train(db)
    before = classes(db)
    db.execute("UPDATE t SET y = upper(y::text)")
    assert db.value("SELECT activated FROM vkf_retrain('m')")
    assert classes(db) == before


def test_a_spelling_that_one_row_has_is_not_stored(db, blind_type):
    db.execute(f"""
        CREATE TABLE t (city {blind_type}, y boolean);
        INSERT INTO t SELECT {SPELLINGS}, i % 7 = 5 FROM generate_series(1, 700) i;
        INSERT INTO t VALUES ('secret', false)""")
    train(db, options="method => 'jsm', positive => 'true'")
    assert "secret" not in db.value("SELECT vkf_export('m')::text")
