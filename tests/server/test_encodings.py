"""Databases that are not in UTF-8."""

import pytest

from support import create_database, expect_error
from support.models import answers

# The names and values are made from bytes, which in SQL_ASCII need not be valid in any encoding.
SETUP = """
    DO $$ BEGIN EXECUTE format($sql$
        CREATE TABLE cities AS
        SELECT i AS id, city AS %I, ARRAY[city] AS tags, jsonb_build_object(city, i > 30) AS doc,
            CASE WHEN mod(i, 2) = 0 THEN 'true' ELSE %L END AS label
        FROM generate_series(1, 60) i, LATERAL (SELECT %L || mod(i, 2)) v (city)
    $sql$, E'gr{0}', E's{0}', E'k{0}ln'); END $$"""
CASES = {
    "LATIN1": ("LATIN1", r"\xf6"),
    "EUC_JP": ("EUC_JP", r"\xa4\xa2"),
    "SQL_ASCII with UTF-8": ("SQL_ASCII", r"\xc3\xb6"),
    "SQL_ASCII with any bytes": ("SQL_ASCII", r"\xf6\x80"),
}
CONTEXT = """(SELECT vkf_context_agg(r.*, 'label', '{"id": "key"}') FROM cities r) AS one (c)"""
ALL_RIGHT = "SELECT bool_and({} = label) FROM cities c"


@pytest.mark.parametrize(("encoding", "letter"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("exclude", ["{}", "{tags, doc}"])
def test_text_keeps_its_bytes(cluster, encoding, letter, exclude):
    with create_database(cluster, f"ENCODING '{encoding}'") as db:
        db.execute("SET client_min_messages = error")
        db.execute(SETUP.format(letter))
        db.execute("SELECT vkf_train('m', 'cities', 'label', exclude => %s)", [exclude])
        db.execute("SELECT vkf_retrain('m', max_drop => 0)")
        for prediction in [
            "vkf_predict('m', c.*)",
            "vkf_predict('m', to_jsonb(c))",
            "vkf_predict_with(vkf_export('m'), c.*)",
            "vkf_predict_with((SELECT vkf_fit(vkf_context_agg(d.*, 'label')) FROM cities d), c.*)",
            "(SELECT class FROM vkf_reasons('m', c.*) LIMIT 1)",
            "(SELECT key FROM jsonb_each(vkf_predict_proba('m', c.*)) ORDER BY value DESC LIMIT 1)",
        ]:
            assert db.value(ALL_RIGHT.format(prediction))
        db.execute("""
            CREATE FUNCTION count_where(condition text, OUT bigint) LANGUAGE plpgsql AS $$
                BEGIN EXECUTE 'SELECT count(*) FROM cities WHERE ' || condition INTO $2; END
            $$""")
        for query in [
            "SELECT count_where(vkf_to_sql('m') || ' = label') = 60",
            "SELECT bool_and(count_where(rule) = support + counter_examples) FROM vkf_rules('m')",
            """SELECT bool_and(count_where(rule) = support) FROM vkf_context_attributes(
                (SELECT vkf_context_agg(c.*)::text::vkf_context FROM cities c))""",
            "SELECT strpos(vkf_report('m'), 'true') > 0",
            f"""SELECT bool_and(count_where(rule) = support AND vkf_extent(c, attributes) = extent)
            FROM {CONTEXT}, vkf_concepts(c, extents => true)""",
            f"SELECT bool_and(class IN (SELECT label FROM cities))"
            f" FROM {CONTEXT}, vkf_good_tests(c)",
        ]:
            assert db.value(query), query


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_models_move_between_encodings(db, encoding):
    db.execute(SETUP.format("ö"))
    db.execute("SELECT vkf_train('m', 'cities', 'label', exclude => '{tags, doc}')")
    with create_database(db.cluster, f"ENCODING '{encoding}'") as other:
        other.execute(SETUP.format("ö"))
        other.execute("SELECT vkf_import('m', %s)", [db.value("SELECT vkf_export('m')::text")])
        here, there = answers(db, "m", "cities"), answers(other, "m", "cities")
        for query in here:
            if "vkf_versions" not in query and "vkf_report" not in query:
                assert there[query] == here[query], query
        with expect_error("42703", '"grö"'):
            other.execute("SELECT vkf_predict('m', '{}')")


@pytest.fixture
def bytewise(cluster):
    with create_database(cluster, "ENCODING 'SQL_ASCII'") as db:
        yield db


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_files_keep_the_ends_of_their_names(cluster, encoding):
    """In UTF-8, these names end in the bytes of Latin-1's no-break space and next line."""
    content = "B\n\n1\n2\n\nÅ\ncittà\n\u00a0х\nX.\n"
    with create_database(cluster, f"ENCODING '{encoding}'") as db:
        assert db.value("SELECT vkf_to_cxt(vkf_from_cxt(%s))", ["\ufeff" + content]) == content
        assert db.value("SELECT vkf_to_fimi(vkf_from_fimi(%s))", ["\ufeff1 2\n"]) == "1 2\n"


@pytest.mark.parametrize(
    ("call", "argument", "code", "shown"),
    [
        ("vkf_from_cxt(%s)", "B\n\n1\n1\n\no\na\n日\n", "22P02", '"日"'),
        ("vkf_from_fimi(%s)", "1à", "22P02", '"1à"'),
        ("vkf_from_fimi(%s)", "日" * 50, "22P02", '日"'),
        ("vkf_extent(vkf_from_fimi('1'), ARRAY[%s])", "日" * 50, "22023", '日..."'),
    ],
)
def test_messages_do_not_cut_a_sequence_of_bytes(bytewise, call, argument, code, shown):
    with expect_error(code, shown):
        bytewise.execute(f"SELECT {call}", [argument])


def test_pages_and_pictures_read_bytes_as_utf8(db, bytewise):
    def drawn(session):
        session.execute(SETUP.format("à日Å"))
        session.execute("""
            INSERT INTO cities SELECT id, 'x', tags, doc, label FROM cities WHERE label = 'true';
            SELECT vkf_train('m', 'cities', 'label', exclude => '{id, tags, doc}')""")
        page = session.value("SELECT vkf_report('m')").partition("<h2>History")[0]
        context = """(SELECT vkf_itemset_agg(ARRAY[repeat('日', 30)], NULL, 'Åà')) one (c)"""
        return page, session.row(f"SELECT vkf_lattice_svg(c), vkf_lattice_dot(c) FROM {context}")

    assert drawn(bytewise) == drawn(db)


def test_a_context_from_a_utf8_database_keeps_its_text(db, bytewise):
    context = db.value("SELECT vkf_itemset_agg(ARRAY['日本'])::text")
    query = "SELECT attribute FROM vkf_context_attributes(%s::vkf_context)"
    assert bytewise.value(query, [context]) == "日本"
