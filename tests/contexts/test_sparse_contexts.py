"""A context of few crosses among many attributes needs memory for its crosses only."""

import random
from collections import Counter
from itertools import combinations

import pytest

ITEMS = 20_000
_rng = random.Random(1)
# As a matrix and its transpose, they would take over 100 MB.
BASKETS = [sorted({int(_rng.random() ** 5 * ITEMS) for _ in range(4)}) for _ in range(30_000)]
FIMI = "".join(f"{' '.join(map(str, basket))}\n" for basket in BASKETS)
SUPPORTS = Counter(it for row in BASKETS for size in range(5) for it in combinations(row, size))
ATTRIBUTES = sorted({item for basket in BASKETS for item in basket})


@pytest.fixture(scope="module")
def shop(module_db):
    module_db.execute("SET vkf.max_memory = '32MB'")
    module_db.execute(
        """CREATE TABLE stored AS
        SELECT vkf_itemset_agg(string_to_array(row, ' ')::integer[], n %% 2) c
        FROM unnest(%s::text[]) WITH ORDINALITY r (row, n)""",
        [FIMI.splitlines()],
    )
    return module_db


def numbers(names):
    return tuple(map(int, names))


def closed(min_support):
    sets = {items for items, support in SUPPORTS.items() if support >= min_support}
    return sets - {
        part
        for items in sets - {()}
        for part in combinations(items, len(items) - 1)
        if SUPPORTS[part] == SUPPORTS[items]
    }


def test_derivation(shop):
    assert numbers(shop.value("SELECT vkf_intent(c, '{7}') FROM stored")) == tuple(BASKETS[6])
    extent = tuple(number for number, it in enumerate(BASKETS, 1) if {0, 3} <= set(it))
    assert numbers(shop.value("SELECT vkf_extent(c, '{0,3}') FROM stored")) == extent
    assert shop.value("SELECT vkf_closure(c, '{3,0}') FROM stored") == ["0", "3"]


@pytest.mark.parametrize("min_support", [1, 2, 5, 400])
def test_concepts(shop, min_support):
    found = shop.rows(
        f"SELECT attributes, support FROM stored, vkf_concepts(c, NULL, {min_support})"
    )
    expected = [(items, SUPPORTS[items]) for items in sorted(closed(min_support))]
    assert sorted((numbers(items), support) for items, support in found) == expected
    assert shop.value(f"SELECT vkf_concept_count(c, NULL, {min_support}) FROM stored") == len(found)


@pytest.mark.parametrize(
    "rows", ["vkf_context_objects(c) WHERE id % 50 = 0", "vkf_concepts(c, min_support => 30)"]
)
def test_a_long_intent_has_the_bits_of_its_attributes(shop, rows):
    shop.execute(f"CREATE TABLE kept AS SELECT attributes, intent FROM stored, {rows}")
    found = shop.rows("SELECT attributes, intent::text, length(intent) FROM kept")
    shop.execute("DROP TABLE kept")
    assert len(found) > 100
    for attributes, intent, length in found:
        assert length == len(intent) == len(ATTRIBUTES)
        assert tuple(
            it for it, bit in zip(ATTRIBUTES, intent, strict=True) if bit == "1"
        ) == numbers(attributes)


@pytest.mark.parametrize(
    "call",
    [
        "vkf_association_rules(c, 5)",
        "vkf_association_rules(c, 5, basis => true)",
        "vkf_concepts(c, '1', 20, extents => true, stability => true)",
        "vkf_lattice(c, min_support => 20)",
        "vkf_lattice_svg(c, min_support => 500)",
        "vkf_jsm_hypotheses(c, min_support => 50, max_counter_examples => 200)",
    ],
)
def test_other_queries_fit_too(shop, call):
    assert shop.value(f"SELECT count(*) FROM stored, {call}") > 0


def test_searches_in_bits_name_the_right_attributes(db):
    rows = [[item, 100 + item % 2, 200] for item in range(90)]
    context = f"vkf_from_fimi('{chr(10).join(' '.join(map(str, row)) for row in rows)}')"
    implications = db.rows(f"SELECT * FROM vkf_implications({context}, min_support => 2)")
    assert implications == [([], ["200"], 90)]
    db.execute("""
        CREATE TABLE t AS SELECT vkf_itemset_agg(ARRAY[i, 100 + i % 2, 200 + i % 2], i % 2) c
        FROM generate_series(0, 89) i""")
    tests = db.rows("SELECT class, attributes FROM t, vkf_jsm_hypotheses(c, min_support => 2)")
    assert tests == [("0", ["100", "200"]), ("1", ["101", "201"])]
    premises = db.rows("SELECT attributes, closure FROM t, vkf_proper_premises(c, NULL, 2)")
    assert (["201"], ["101", "201"]) in premises


def test_fimi_both_ways(shop):
    assert shop.value("SELECT vkf_to_fimi(vkf_from_fimi(vkf_to_fimi(c))) FROM stored") == FIMI
