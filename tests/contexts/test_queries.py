"""The exact queries give the right answers: known ones, and those of a brute-force search."""

import itertools
import random
import re
from collections import Counter

import pytest

NOMINAL = """'{"*": "nominal", "g": "key"}'"""
# The tables of "Notes on Relation Between Symbolic Classifiers": the columns, then the class.
PAPER = {
    1: {"g1": "01101", "g2": "12011", "g3": "01011", "g4": "12102", "g5": "11012", "g6": "11122"},
    2: {"g1": "101", "g2": "012"},
    3: {"g1": "01101", "g3": "01011", "g5": "11012", "g6": "11122"},
}


@pytest.fixture(scope="module")
def paper(module_db):
    """A function from a table's number to the SQL for its context."""
    for number, rows in PAPER.items():
        columns = [f"m{i}" for i in range(1, len(rows["g1"]))] + ["k"]
        values = ", ".join(f"('{g}', {', '.join(row)})" for g, row in rows.items())
        module_db.execute(f"CREATE TABLE t{number} (g, {', '.join(columns)}) AS VALUES {values}")
    return lambda number: f"(SELECT vkf_context_agg(t.*, 'k', {NOMINAL}) FROM t{number} t)"


def short(rule):
    """`m1 = 0 AND m2 = 1` is a0b1."""
    return "".join("_abcd"[int(m)] + value for m, value in re.findall(r"m(\d) = (\d)", rule))


@pytest.mark.parametrize(
    ("table", "label", "hypotheses", "good", "other", "most_specific", "most_general"),
    [
        (1, "1", "a0b1 a1b2c0d1", "a0 b2c0 b2d1", "b1d0", "", ""),
        (1, "2", "a1b1 a1c1", "a1b1 a1c1", "a1d0 b2c1 b2d0 d2", "", ""),
        (2, "1", "a1b0", "a1 b0", "", "a1b0", "a1 b0"),
        (2, "2", "a0b1", "a0 b1", "", "a0b1", "a0 b1"),
        (3, "1", "a0b1", "a0", "d0", "a0b1", "a0"),
        (3, "2", "a1b1", "a1", "d2", "a1b1", "a1"),
    ],
)
def test_the_papers_tests(
    module_db, paper, table, label, hypotheses, good, other, most_specific, most_general
):
    def rules(function, options="", where="true"):
        query = f"SELECT rule FROM {function}({paper(table)}{options}) WHERE class = %s AND {where}"
        return sorted(map(short, module_db.column(query, [label])))

    assert rules("vkf_jsm_hypotheses") == rules("vkf_good_tests") == hypotheses.split()
    assert rules("vkf_good_tests", ", 'irredundant'") == good.split()
    assert rules("vkf_irredundant_tests") == sorted(f"{good} {other}".split())
    assert rules("vkf_version_space", where="boundary = 'max'") == most_specific.split()
    assert rules("vkf_version_space", where="boundary = 'min'") == most_general.split()


@pytest.mark.parametrize(
    ("table", "expected"), [(1, ["m1 m2 m3", "m1 m2 m4"]), (2, ["m1", "m2"]), (3, ["m1"])]
)
def test_the_papers_diagnostic_tests(module_db, paper, table, expected):
    pairs = f"vkf_indiscernibility({paper(table)})"
    for query in [
        f"SELECT columns FROM vkf_diagnostic_tests({paper(table)})",
        f"SELECT attributes FROM vkf_irredundant_tests({pairs}, 'same')",
    ]:
        assert sorted(map(" ".join, module_db.column(query))) == expected


@pytest.mark.parametrize(
    ("table", "label", "test", "region"),
    [
        (1, "1", "a1b2c0", 1),
        (1, "1", "b1d0", 2),
        (1, "1", "a0b1c1d0", 3),
        (1, "1", "a0b1", 4),
        (1, "1", "a0", 5),
        (1, "1", "b1c1d0", 8),
        (1, "1", "b1", None),
        # The paper knows no region 7 in Table 1, and puts the last example there.
        (1, "2", "a1b1", 7),
        (2, "1", "a1b0", 4),
    ],
)
def test_the_papers_regions(module_db, paper, table, label, test, region):
    names = [f"m{'_abcd'.index(m)} = {value}" for m, value in re.findall(r"(\w)(\d)", test)]
    query = f"SELECT region FROM vkf_test_kind({paper(table)}, %s, %s)"
    assert module_db.value(query, [label, names]) == region


def test_mushroom(db):
    db.load("mushroom")
    db.execute("ALTER TABLE mushroom DROP fold")
    db.execute("CREATE TABLE m AS SELECT vkf_context_agg(r.*, 'class') AS c FROM mushroom r")

    def by_class(call):
        return db.column(f"SELECT count(*) FROM m, {call} GROUP BY class ORDER BY class")

    counts = (
        "SELECT vkf_concept_count(c, class) FROM m, unnest('{NULL,edible,poisonous}'::text[]) class"
    )
    assert db.column(counts) == [227_700, 93_363, 86_548]
    assert db.value("SELECT vkf_concept_count(vkf_context_agg(r.*)) FROM mushroom r") == 238_710
    assert db.value("SELECT count(DISTINCT intent) FROM m, vkf_concepts(c, 'poisonous')") == 86_548
    assert db.value("SELECT count(*) FROM m, vkf_diagnostic_tests(c)") == 292
    assert by_class("vkf_irredundant_tests(c)") == [1655, 1980]
    assert by_class("vkf_good_tests(c, 'irredundant')") == [144, 127]
    assert by_class("vkf_jsm_hypotheses(c)") == [109, 61]
    for test in db.rows("SELECT class AS label, rule, support FROM m, vkf_jsm_hypotheses(c)"):
        selected = db.row(
            f"SELECT class AS label, count(*) FROM mushroom WHERE {test.rule} GROUP BY 1"
        )
        assert tuple(selected) == (test.label, test.support)


def subsets(items):
    sizes = range(len(items) + 1)
    return [frozenset(s) for size in sizes for s in itertools.combinations(items, size)]


def minimal(sets):
    return [s for s in sets if not any(other < s for other in sets)]


class Items:
    """A random context of item sets, also stored as the table `stored`. Some have no class."""

    def __init__(self, db, seed):
        rng = random.Random(seed)
        self.db = db
        names = [f"g{i}" for i in range(rng.randint(1, 9))]
        self.rows = {g: frozenset(m for m in "abcde" if rng.random() < 0.6) for g in names}
        self.labels = {g: rng.choice(["x", "x", "y", "z", None]) for g in names}
        self.all = frozenset().union(*self.rows.values())
        self.subsets = subsets(self.all)
        values = ", ".join(["(%s::text[], %s::text, %s)"] * len(names))
        db.execute("DROP TABLE IF EXISTS stored")
        db.execute(
            "CREATE TABLE stored AS SELECT vkf_itemset_agg(i, l, g) AS c"
            f" FROM (VALUES {values}) v (i, l, g)",
            [cell for g in names for cell in (sorted(self.rows[g]), self.labels[g], g)],
        )

    def extent(self, attributes, labels=("x", "y", "z", None)):
        return frozenset(
            g for g, row in self.rows.items() if attributes <= row and self.labels[g] in labels
        )

    def intent(self, objects):
        return self.all.intersection(*(self.rows[g] for g in objects))

    def closure(self, attributes):
        return self.intent(self.extent(attributes))

    def ask(self, query, parameters=None):
        """The rows in any order, with arrays as sets."""
        rows = self.db.rows(query, parameters)
        return Counter(
            tuple(frozenset(v) if isinstance(v, list) else v for v in row) for row in rows
        )


@pytest.mark.parametrize("seed", range(12))
def test_lattice_queries_equal_brute_force(module_db, seed):
    items, floor = Items(module_db, seed), seed % 3
    extent, closure = items.extent, items.closure
    sets = [s for s in items.subsets if len(extent(s)) >= floor]
    intents = [s for s in sets if closure(s) == s]
    arguments = f"c, min_support => {floor}"

    assert items.ask(
        "SELECT attributes, extent, support"
        f" FROM stored, vkf_concepts({arguments}, extents => true)"
    ) == Counter((s, extent(s), len(extent(s))) for s in intents)
    assert module_db.value(f"SELECT vkf_concept_count({arguments}) FROM stored") == len(intents)
    edges = f"""SELECT u.attributes AS upper, l.attributes AS lower
        FROM stored, vkf_lattice({arguments}), vkf_concepts(c) u, vkf_concepts(c) l
        WHERE (u.intent, l.intent) = (upper_intent, lower_intent)"""
    assert items.ask(edges) == Counter(
        (upper, lower) for upper in intents for lower in minimal([s for s in intents if upper < s])
    )

    premises = [
        s for s in sets if s and s != closure(s) and all(closure(s - {m}) != closure(s) for m in s)
    ]
    assert items.ask(
        f"SELECT attributes, closure FROM stored, vkf_proper_premises({arguments})"
    ) == Counter((s, closure(s)) for s in premises)
    pseudo_intents = []
    for s in sets:
        if s != closure(s) and all(closure(p) <= s for p in pseudo_intents if p < s):
            pseudo_intents.append(s)
    assert items.ask(f"SELECT i.* FROM stored, vkf_implications({arguments}) i") == Counter(
        (s, closure(s) - s, len(extent(s))) for s in pseudo_intents
    )

    operators = """SELECT vkf_extent(c, %(set)s), vkf_closure(c, %(set)s),
        vkf_intent(c, vkf_extent(c, %(set)s)) FROM stored"""
    for s in items.subsets:
        assert list(items.ask(operators, {"set": list(s)})) == [(extent(s), closure(s), closure(s))]


@pytest.mark.parametrize("seed", range(12))
def test_class_queries_equal_brute_force(module_db, seed):
    items, tolerated = Items(module_db, seed + 100), seed % 2
    classes = set(items.labels.values()) - {None}
    expected = {}
    for label in classes:
        extent = {s: items.extent(s, [label]) for s in items.subsets}
        against = {s: len(items.extent(s, classes - {label})) for s in items.subsets}
        tests = [s for s in items.subsets if extent[s] and against[s] <= tolerated]
        closed = [s for s in tests if items.intent(extent[s]) == s]
        good = [s for s in tests if not any(extent[s] < extent[other] for other in tests)]
        space = [s for s in tests if extent[s] == extent[frozenset()]]
        for call, sets in {
            "vkf_jsm_hypotheses(c": minimal(closed),
            "vkf_jsm_hypotheses(c, minimal => false": closed,
            "vkf_good_tests(c, 'all'": good,
            "vkf_good_tests(c, 'irredundant'": minimal(good),
            "vkf_irredundant_tests(c": minimal(tests),
            "vkf_irredundant_tests(c, min_support => 2, max_length => 1": [
                s for s in minimal(tests) if len(extent[s]) >= 2 and len(s) <= 1
            ],
            # A lone test is on both boundaries.
            "vkf_version_space(c, mid => true": space * 2 if len(space) == 1 else space,
        }.items():
            expected.setdefault(call, []).extend(
                (label, s, extent[s], len(extent[s]), against[s]) for s in sets
            )
    for call, rows in expected.items():
        query = f"""SELECT class AS label, attributes, extent, support, counter_examples
            FROM stored, {call}, max_counter_examples => {tolerated}, extents => true)"""
        assert items.ask(query) == Counter(rows), call

    cases = [(items.rows[g], label) for g, label in items.labels.items() if label]
    determining = [
        s
        for s in items.subsets
        if len({(row & s, label) for row, label in cases}) == len({row & s for row, _ in cases})
    ]
    assert items.ask("SELECT columns FROM stored, vkf_diagnostic_tests(c)") == Counter(
        (s,) for s in minimal(determining)
    )


@pytest.mark.parametrize("seed", range(6))
def test_interval_columns_give_the_interval_pattern_concepts(db, seed):
    rng = random.Random(seed)
    points = [(rng.randint(0, 5), rng.randint(-4, 4) / 4, rng.randint(0, 2)) for _ in range(8)]
    values = ", ".join(str((g, *point)) for g, point in enumerate(points))
    db.execute(f"CREATE TABLE p (g, x, y, z) AS VALUES {values}")

    def hull(objects):
        bounds = [
            (min(axis), max(axis)) for axis in zip(*(points[g] for g in objects), strict=True)
        ]
        return [
            g
            for g, p in enumerate(points)
            if all(low <= v <= high for v, (low, high) in zip(p, bounds, strict=True))
        ]

    patterns = {tuple(hull(objects)) for objects in subsets(range(8)) if objects} | {()}
    concepts = db.rows("""SELECT rule, extent::int[] FROM vkf_concepts(
        (SELECT vkf_context_agg(p.*, NULL, '{"g": "key"}') FROM p), extents => true)""")
    assert sorted(tuple(concept.extent) for concept in concepts) == sorted(patterns)
    for rule, extent in concepts:
        assert db.column(f"SELECT g FROM p WHERE {rule} ORDER BY g") == extent


def test_diagnostic_tests_see_columns_through_their_scales(db):
    db.execute("""CREATE TABLE t (age, tags, note, k) AS VALUES
        (10, '{a,b}'::text[], NULL, 'x'), (20, '{b,a}', 'n', 'y'), (70, '{a}', 'n', 'y')""")

    def tests(scales):
        query = "SELECT vkf_diagnostic_tests(vkf_context_agg(t.*, 'k', %s)) FROM t"
        return sorted(db.column(query, [scales]))

    assert tests("{}") == tests('{"age": {"cuts": [18]}}') == [["age"], ["note"]]
    assert tests('{"age": {"cuts": [65]}}') == [["note"]]
    assert tests('{"age": {"cuts": [65]}, "note": "ignore"}') == []


def test_samples_are_concepts_and_follow_the_seed(module_db, paper):
    def draws(arguments):
        return module_db.rows(
            f"SELECT rule, support, steps FROM vkf_sample_concepts({paper(1)}, {arguments})"
        )

    for option in ["", ", class => '2'"]:
        concepts = module_db.rows(f"SELECT rule, support FROM vkf_concepts({paper(1)}{option})")
        assert {draw[:2] for draw in draws(f"5000{option}")} == set(concepts)
    assert draws("100, seed => 1")[:37] == draws("37, seed => 1") != draws("37, seed => 2")
    assert draws("0") == []


def test_stability_bounds(module_db, paper):
    query = f"""SELECT rule, stability_lower, stability_upper
        FROM vkf_concepts({paper(1)}, stability => true)"""
    bounds = {short(rule): (lower, upper) for rule, lower, upper in module_db.rows(query)}
    # Of the four subsets of {g1, g3}, only the whole has this intent.
    assert bounds["a0b1"] == (0, 0.5)
    assert bounds["a0b1c1d0"] == (0.5, 0.5)


def test_degenerate_contexts(db):
    def answers(items, label):
        context = f"(SELECT vkf_incidence_agg(g, {items}, {label}) FROM generate_series(1, 2) g)"
        return (
            db.column(f"SELECT support FROM vkf_concepts({context})"),
            db.column(f"SELECT rule FROM vkf_irredundant_tests({context})"),
            db.column(f"SELECT columns FROM vkf_diagnostic_tests({context})"),
        )

    no_attributes, one_class, two_classes = "NULL::text", "'x'::text", "g"
    assert answers(no_attributes, one_class) == ([2], ["true"], [[]])
    assert answers(no_attributes, two_classes) == ([2], [], [])
    assert answers("'same'::text", two_classes) == ([2], [], [])
    no_objects = "(SELECT vkf_incidence_agg(NULL::text, 'm'::text))"
    assert db.rows(f"SELECT attributes, support FROM vkf_concepts({no_objects})") == [(["m"], 0)]
    assert db.rows(f"SELECT * FROM vkf_implications({no_objects})") == [([], ["m"], 0)]
    assert db.column(f"SELECT support FROM vkf_sample_concepts({no_objects}, 2)") == [0, 0]
    no_rows = "(SELECT vkf_bits_agg(B'1'::varbit, 'x'::text) WHERE false)"
    assert db.rows(f"SELECT rule, support FROM vkf_concepts({no_rows})") == [("true", 0)]
    assert db.rows(f"SELECT rule FROM vkf_jsm_hypotheses({no_rows})") == []
    assert db.rows("SELECT * FROM vkf_concepts(NULL)") == []
    assert db.row(
        "SELECT vkf_concept_count(NULL), vkf_lattice_svg(NULL), vkf_test_kind(NULL, 'x', '{}')"
    ) == (None, None, None)
