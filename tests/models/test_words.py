"""Free text, by its words."""

import json
import random

import pytest

from support import create_database, expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_listed_rules,
    check_model,
    rules,
    scales,
    train,
)

NOTES = """
    CREATE TABLE t AS
    SELECT (ARRAY['Please refund order ', 'Refunds are late for ', 'Thanks for the order ',
        'Where is my order ', 'Please call about ', 'I am late for '])[1 + i % 6] || i AS note,
        i % 6 < 2 AS y
    FROM generate_series(1, 2000) i"""


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


def test_sentences_are_learned_by_their_words(db):
    db.execute(NOTES)
    assert train(db).accuracy == 1
    assert db.notices == ['reading "note" as words']
    assert any("to_tsvector('english', note) @@ 'refund'" in rule for rule in rules(db))
    row = """'{"note": "I want it refunded"}'"""
    assert db.value(f"SELECT vkf_predict('m', {row})") == "true"
    reasons = db.rows(f"SELECT column_name, value FROM vkf_reasons('m', {row}, top => 1)")
    assert reasons == [("note (refund)", "refund")]
    assert 'has the word <span class="value"><bdi>refund' in db.value("SELECT vkf_report('m')")
    db.execute("CREATE VIEW later AS SELECT replace(note, 'late', 'on') AS note FROM t")
    assert db.column("SELECT column_name FROM vkf_drift('m', 'later')")[:2] == [
        "note",
        "note (late)",
    ]


def test_odd_words_are_exact_sql_that_an_index_serves(db):
    words = [
        "a@b.example",
        "x.example/it's",
        "-1.5",
        "naïve",
        "日本",
        "well-known",
        "/a/b",
        "ab\\cd",
    ]
    db.execute(
        """CREATE TABLE t AS
        SELECT 'we saw the ' || (%s::text[])[1 + mod(i, 8)] || ' in case ' || i AS note,
            10 * mod(i, 8) + u(i, 'e') AS y
        FROM generate_series(1, 2000) i""",
        [words],
    )
    assert train(db).score > 0.99
    huge = " ".join(f"word{number}" for number in range(200_000))
    add_new_rows(db, "note", ["", "the", "'; DROP TABLE t; --", "<b>naïve</b>", *words])
    check_model(db)
    db.execute("CREATE INDEX words ON t USING gin (to_tsvector('english', note))")
    db.execute("SET enable_seqscan = off")
    for rule in rules(db):
        assert "Index Scan on words" in "".join(db.column(f"EXPLAIN SELECT FROM t WHERE {rule}"))

    db.execute("DROP INDEX words")
    db.execute("INSERT INTO t VALUES (%s, 30), (%s, 0)", ["naïve " + huge, huge + " naïve"])
    expression = db.value("SELECT vkf_to_sql('m')")
    agree = f"SELECT bool_and({expression} = vkf_predict_value('m', t.*)) FROM t WHERE y IN (0, 30)"
    assert db.value(agree)
    train(db)
    assert db.value(f"SELECT count(*) FROM t WHERE {rules(db)[0]}") > 0


@pytest.mark.parametrize("configuration", ["english", "phrases"])
def test_the_words_are_those_of_to_tsvector(db, configuration):
    db.execute("""
        CREATE TEXT SEARCH DICTIONARY thesaurus
            (TEMPLATE = thesaurus, DICTFILE = thesaurus_sample, DICTIONARY = english_stem);
        CREATE TEXT SEARCH CONFIGURATION phrases (COPY = english);
        ALTER TEXT SEARCH CONFIGURATION phrases
            ALTER MAPPING FOR asciiword WITH thesaurus, english_stem""")
    rng = random.Random(1)
    parts = [*"     ..//--~@:+&;#_,\t\né1e<>", "the", "Cats", "com", "http://", "25", " one two "]
    texts = ["".join(rng.choices(parts, k=rng.randrange(12))) for _ in range(5000)]
    db.execute("CREATE TABLE t AS SELECT DISTINCT unnest(%s::text[]) AS note", [texts])
    scales = json.dumps({"id": "key", "note": {"words": configuration}})
    context = f"SELECT vkf_context_agg(r.*, NULL, '{scales}') FROM (SELECT note id, * FROM t) r"
    for attributes, words in db.rows(f"""
        SELECT attributes, tsvector_to_array(to_tsvector('{configuration}', object)) AS words
        FROM vkf_context_objects(({context}))"""):
        assert {it.partition(" @@ ")[2].strip("'") for it in attributes} == set(words)


def test_a_changed_configuration_takes_effect(db):
    db.execute(f"{NOTES}; CREATE TEXT SEARCH CONFIGURATION mine (COPY = english)")
    train(db, options="""scales => '{"note": {"words": "mine"}}'""")
    db.execute("""
        CREATE FUNCTION encode_note(r jsonb) RETURNS text LANGUAGE plpgsql
        AS $$ BEGIN RETURN vkf_encode('m', r); END $$""")
    encoded = """SELECT encode_note('{"note": "refunded"}')"""
    with db.connection.transaction():
        assert "1" in db.value(encoded)
        db.execute("ALTER TEXT SEARCH CONFIGURATION mine ALTER MAPPING FOR asciiword WITH simple")
        assert "1" not in db.value(encoded)


def test_the_configuration_is_stored(db):
    db.execute(f"""{NOTES};
        CREATE SCHEMA "My words";
        CREATE TEXT SEARCH CONFIGURATION "My words"."it's" (COPY = simple);
        SET search_path = "My words", public""")
    train(db, options="""scales => '{"note": {"words": "\\"it''s\\""}}'""")
    assert db.notices == []
    assert all(rule.startswith("""to_tsvector('"My words"."it''s"', note)""") for rule in rules(db))
    db.execute("ALTER TABLE m SET SCHEMA public; RESET search_path")
    assert db.value(f"SELECT count(*) FROM t WHERE {rules(db)[0]}") >= 300
    scored = """SELECT vkf_predict('m', '{"note": "Refunds are late"}')"""
    assert db.value(scored) == "true"
    db.execute('DROP SCHEMA "My words" CASCADE')
    with expect_error("42704", "text search configuration .* does not exist"):
        db.execute(scored)


@pytest.mark.parametrize("name", ["klingon", "", "a.b.c.d", '\\"', "nowhere.english"])
def test_an_unknown_configuration_is_refused(db, name):
    db.execute(NOTES)
    with expect_error("22023", "no text search configuration"):
        train(db, options=f"""scales => '{{"note": {{"words": "{name}"}}}}'""")


def test_repeated_sentences_and_names_are_not_free_text(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT 'the reason is number ' || i % 12 AS reason, 'Smith' || i || ', Ann Mary' AS name,
            i % 12 < 3 AS y
        FROM generate_series(1, 600) i""")
    train(db)
    assert (scales(db), db.notices) == ({"reason": "nominal"}, ['leaving out identifiers "name"'])


def test_a_context_has_words_on_request(db):
    db.execute(f"{NOTES} WHERE i <= 8")
    context = """(SELECT vkf_context_agg(t.*, 'y', '{"note": "words"}') FROM t)"""
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context}::text::vkf_context)")
    assert ("to_tsvector('english', note) @@ 'refund'", 3) in [
        (it.rule, it.support) for it in found
    ]


def test_words_in_another_encoding(cluster):
    with create_database(cluster, "ENCODING 'LATIN1' LOCALE 'C'") as db:
        db.execute(NOTES.replace("Refunds", "Dégâts").replace("refund", "dégâts"))
        assert train(db, options="""scales => '{"note": {"words": "simple"}}'""").accuracy == 1
        assert db.value("SELECT bool_and(vkf_predict('m', to_jsonb(t)) = y::text) FROM t")
        check_listed_rules(db)


def test_raw_text_for_a_tsvector_is_refused(db):
    db.execute(
        f"{NOTES}; ALTER TABLE t ALTER note TYPE tsvector USING to_tsvector('english', note)"
    )
    train(db)
    with expect_error("22P02", "trained on a tsvector, and this is plain text"):
        db.execute("""SELECT vkf_predict('m', '{"note": "Refunds are late"}')""")
    for text in ["'late':3 'refund':1", "refund:1", "'refund'"]:
        assert (
            db.value("SELECT vkf_predict('m', jsonb_build_object('note', %s::text))", [text])
            == "true"
        )


@pytest.mark.parametrize(
    ("said", "otherwise"), [("not", ""), ("up", "down"), ("no", "a"), ("isn''t", "is")]
)
def test_a_small_word_can_decide(db, said, otherwise):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT format('the phone from order %s went %s today', i,
            CASE WHEN u(i, 'y') < 0.5 THEN '{said}' ELSE '{otherwise}' END) AS note,
            (u(i, 'y') < 0.5)::int + u(i, 'noise') / 9 AS y
        FROM generate_series(1, 600) i""")
    assert train(db).score > 0.95
    add_new_rows(
        db, "note", [said.replace("''", "'").upper(), otherwise, "knot upper nothing", "not-up"]
    )
    check_model(db)


@pytest.mark.parametrize("case", ["initcap", "upper", "lower"])
def test_titles_are_learned_from_in_any_case(db, case):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT {case}(translate(left(md5(i::text), 6), '0123456789', 'ghiklmnopr') || ' '
            || (ARRAY['shirt', 'dress', 'laptop', 'phone'])[1 + i % 4]) AS title, i % 4 < 2 AS y
        FROM generate_series(1, 800) i""")
    assert train(db).accuracy == 1
    assert db.notices == ['reading "title" as words']


def test_the_script_chooses_the_stemmer(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT 'вчера клиент прислал письмо номер ' || i || ' '
            || CASE WHEN i % 2 = 0 THEN 'жалоб' || (ARRAY['а', 'у', 'ами'])[1 + i % 3]
                ELSE 'спасибо' END
            AS note, i % 2 = 0 AS y
        FROM generate_series(1, 300) i""")
    assert train(db).accuracy == 1
    assert "to_tsvector('russian', note)" in rules(db)[0]


@pytest.mark.parametrize(
    ("first", "word", "other"), [(19968, "退款", "谢谢"), (3585, "คืนเงิน", "ขอบคุณ")]
)
@pytest.mark.parametrize("options", ["", """scales => '{"note": "words"}'"""])
def test_text_without_spaces_is_read_in_pairs_of_letters(db, first, word, other, options):
    letter = f"chr({first} + (45 * u(9 * i + k, 'f'))::int)"
    filler = f"(SELECT string_agg({letter}, '') FROM generate_series(1, 8) k)"
    db.execute(f"""
        CREATE TABLE t AS
        SELECT {filler} || CASE WHEN i % 3 = 0 THEN '{word}' ELSE '{other}' END || '。' AS note,
            (i % 3 = 0)::int + u(i, 'noise') / 9 AS y
        FROM generate_series(1, 600) i""")
    assert train(db, options=options).score > 0.95
    assert db.notices == ([] if options else ['reading "note" as pairs of letters'])
    add_new_rows(db, "note", [word, other, " ".join(word), word[::-1], "refund", ""])
    check_model(db)


def test_a_text_that_is_cut_gets_a_notice(db):
    db.execute(NOTES)
    db.execute("INSERT INTO t VALUES (repeat('Please call again. ', 3000), false)")
    train(db)
    assert 'texts in column "note" are cut after 50000 characters' in db.notices
