"""Exponential answers are lazy, can be cancelled and stay within their limits; bad calls fail."""

import re
import time

import psycopg
import pytest

from support import expect_error

SET_QUERIES = [
    "vkf_concepts(c)",
    "vkf_concepts(c, stability => true, extents => true)",
    "vkf_lattice(c)",
    "vkf_sample_concepts(c, 1000000000000)",
    "vkf_proper_premises(c)",
    "vkf_implications(c)",
    "vkf_association_rules(c)",
    "vkf_association_rules(c, basis => true)",
    "vkf_jsm_hypotheses(c)",
    "vkf_jsm_hypotheses(c, minimal => false)",
    "vkf_good_tests(c, 'irredundant')",
    "vkf_good_tests(c, 'all')",
    "vkf_irredundant_tests(c)",
    "vkf_version_space(c, 'rare', mid => true)",
    "vkf_diagnostic_tests(c)",
]


@pytest.fixture(scope="module")
def contexts(module_db):
    """No query on `huge` ends. `small` has 2⁸ concepts."""
    module_db.execute("""
        SELECT setseed(0.5);
        CREATE TABLE huge AS SELECT vkf_itemset_agg(items, label) AS c FROM (
            SELECT array(SELECT m FROM generate_series(1, 150) m WHERE random() < 0.6 + 0 * g)
                    AS items,
                CASE WHEN g = 1 THEN 'rare' WHEN g % 2 = 0 THEN 'even' ELSE 'odd' END AS label
            FROM generate_series(1, 2000) g) r;
        CREATE TABLE small AS SELECT vkf_incidence_agg(g, m, g % 2) AS c
        FROM generate_series(1, 8) g, generate_series(1, 8) m WHERE g <> m""")
    return module_db


@pytest.fixture
def session(contexts):
    with contexts.connect() as session:
        yield session


@pytest.mark.parametrize("call", SET_QUERIES)
def test_limit_and_max_results_stop_the_work(session, call):
    session.execute("SET statement_timeout = '30s'")
    limited = session.column(f"SELECT {call}::text FROM huge LIMIT 20")
    bounded = session.column(f"SELECT r::text FROM huge, {call[:-1]}, max_results => 20) r")
    assert len(limited) == 20
    assert limited == bounded


@pytest.mark.parametrize("call", [*SET_QUERIES, "vkf_concept_count(c)"])
def test_a_timeout_stops_every_query(session, call):
    session.execute("SET statement_timeout = '150ms'")
    delays = []
    # The best of a few, since a busy machine can hold up any one.
    while len(delays) < 3 and min(delays, default=1) >= 0.2:
        start = time.monotonic()
        with expect_error("57014", "statement timeout"):
            session.execute(
                f"SELECT count(*) FROM (SELECT {call} FROM huge OFFSET 0) r WHERE r IS NOT NULL"
            )
        delays.append(time.monotonic() - start - 0.15)
    assert min(delays) < 0.2


@pytest.mark.parametrize("call", SET_QUERIES)
def test_rows_depend_on_neither_threads_nor_instructions(session, call):
    rows = 3000 if re.search("concepts|lattice|rules|irredundant_tests|premises", call) else 20
    digest = f"SELECT md5(string_agg(r::text, '')) FROM huge, {call[:-1]}, max_results => {rows}) r"
    expected = session.value(digest)
    session.execute("SET vkf.max_threads = 5; SET vkf.vector_instructions = off")
    assert session.value(digest) == expected


def test_an_unbounded_answer_in_from_is_refused(session):
    long_names = """(SELECT vkf_incidence_agg(g, repeat('x', 20000) || m)
        FROM generate_series(1, 30) g, generate_series(1, 30) m WHERE g <> m)"""
    with expect_error("54000", "answer is larger than 1 GB"):
        session.execute(f"SELECT count(*) FROM vkf_concepts({long_names})")


def test_the_memory_budget_is_kept(session):
    session.execute("""CREATE TEMP TABLE thresholds AS SELECT vkf_context_agg(t.*, 'k') AS c
        FROM (SELECT g AS x, g % 2 AS k FROM generate_series(1, 20000) g) t""")
    session.execute("SET vkf.max_memory = '16MB'")
    for call in ["vkf_concept_count(c)", "vkf_concepts(c)", "vkf_jsm_hypotheses(c)"]:
        with expect_error("53400", "vkf.max_memory"):
            session.execute(f"SELECT {call} FROM thresholds")
    assert session.column("SELECT vkf_diagnostic_tests(c) FROM thresholds") == [["x"]]


def test_a_deep_lattice_needs_no_deep_stack(session):
    chain = """(SELECT vkf_bits_agg((repeat('1', g) || repeat('0', 3000 - g))::varbit, g % 2)
        FROM generate_series(1, 3000) g)"""
    assert session.value(f"SELECT vkf_concept_count({chain})") == 3000
    assert session.value(f"SELECT count(*) FROM vkf_jsm_hypotheses({chain})") == 1


def test_thousands_of_classes(session):
    context = "(SELECT vkf_incidence_agg(g, g % 4000, g % 4000) FROM generate_series(1, 8000) g)"
    own = "attributes = ARRAY[class] AND support = 2"
    assert session.value(f"SELECT count(*) FROM vkf_jsm_hypotheses({context}) WHERE {own}") == 4000


def test_abandoned_answers_give_their_memory_back(session):
    def resident_kb():
        with open(f"/proc/{session.pid}/statm") as statm:
            return int(statm.read().split()[1]) * 4

    def abandon(times):
        for _ in range(times):
            session.execute("SELECT vkf_concepts(c) FROM huge LIMIT 2")
            with pytest.raises(psycopg.errors.DivisionByZero):
                session.execute("SELECT (vkf_concepts(c)).support / 0 FROM huge")

    abandon(10)
    before = resident_kb()
    abandon(40)
    assert resident_kb() - before < 10_000


def test_cursors_and_rescans_keep_their_own_place(session):
    whole = session.column("SELECT vkf_concepts(c)::text FROM small")
    with session.connection.transaction():
        for cursor in "ab":
            session.execute(f"DECLARE {cursor} CURSOR FOR SELECT vkf_concepts(c)::text FROM small")
        assert session.column("FETCH 5 FROM a") == whole[:5]
        assert session.column("FETCH ALL FROM b") == whole
        assert session.column("FETCH ALL FROM a") == whole[5:]
    rescanned = """SELECT (SELECT count(*)
            FROM (SELECT vkf_concepts(c, min_support => s) LIMIT 10) r)
        FROM small, generate_series(6, 9) s"""
    assert session.column(rescanned) == [10, 9, 1, 0]


@pytest.mark.parametrize(
    ("call", "state", "message"),
    [
        ("vkf_concepts(c, 'seven')", "22023", 'class "seven" does not exist'),
        ("vkf_jsm_hypotheses(c, class => 'seven')", "22023", 'The classes are "0", "1"'),
        ("vkf_test_kind(c, '1', '{9}')", "22023", 'attribute "9" does not exist'),
        ("vkf_closure(c, '{1,9}')", "22023", 'attribute "9" does not exist'),
        ("vkf_intent(c, '{g}')", "22023", 'object "g" does not exist'),
        ("vkf_extent(c, '{NULL}')", "22004", "must not contain nulls"),
        ("vkf_good_tests(c, 'best')", "22023", '"closed", "irredundant" or "all"'),
        ("vkf_concept_count(c, min_support => -1)", "22023", "min_support"),
        ("vkf_irredundant_tests(c, max_length => -1)", "22023", "max_length"),
        ("vkf_irredundant_tests(c, max_counter_examples => -1)", "22023", "max_counter_examples"),
        ("vkf_lattice(c, max_results => -1)", "22023", "max_results"),
        ("vkf_sample_concepts(c, NULL)", "22023", '"n"'),
        (
            "vkf_version_space((SELECT vkf_bits_agg(B'1'::varbit)))",
            "22023",
            "context has no classes",
        ),
        (
            "vkf_diagnostic_tests((SELECT vkf_bits_agg(B'1'::varbit)))",
            "22023",
            "context has no classes",
        ),
        ("vkf_indiscernibility((SELECT c FROM huge))", "54000", "vkf_diagnostic_tests"),
        ("vkf_lattice_svg(c)", "54000", "Raise min_support"),
        ("vkf_lattice_dot((SELECT c FROM huge))", "54000", "more than 200 concepts"),
    ],
)
def test_bad_calls(session, call, state, message):
    with expect_error(state, message):
        session.execute(f"SELECT {call} FROM small")


@pytest.mark.parametrize(
    "option", ["min_support", "max_length", "max_counter_examples", "max_results"]
)
def test_the_largest_value_of_an_option_is_accepted(session, option):
    rows = 0 if option == "min_support" else 2
    query = f"SELECT count(*) FROM small, vkf_jsm_hypotheses(c, {option} => {2**63 - 1})"
    assert session.value(query) == rows
