"""Association rules through SQL, against a count of every itemset."""

import random
from collections import Counter
from itertools import combinations

import pytest

from support import expect_error


def baskets(seed):
    """Few items make a dense context, and many a sparse one."""
    rng = random.Random(seed)
    items = [f"é {item}" for item in range([6, 40, 400][seed % 3])]
    shares = [1 / (rank + 2) for rank in range(len(items))]
    return [sorted(set(rng.choices(items, shares, k=rng.randint(0, 6)))) for _ in range(300)]


def store(db, rows):
    db.execute("DROP TABLE IF EXISTS stored")
    db.execute(
        """CREATE TABLE stored AS SELECT vkf_itemset_agg(string_to_array(row, ','), n %% 2) AS c
        FROM unnest(%s::text[]) WITH ORDINALITY r (row, n)""",
        [[",".join(row) for row in rows]],
    )


def supports(rows):
    return Counter(it for row in rows for size in range(7) for it in combinations(row, size))


def expected_rules(rows, min_support=1, min_confidence=0, max_length=9):
    count = supports(rows)
    return sorted(
        (list(premise), [item], both, both / count[premise], lift)
        for items, both in count.items()
        if both >= min_support and 2 <= len(items) <= max_length
        for item in items
        for premise in [tuple(it for it in items if it != item)]
        for lift in [both * len(rows) / (count[premise] * count[item,])]
        if both / count[premise] >= min_confidence
    )


def ask(db, **options):
    arguments = "".join(f", {name} => {value}" for name, value in options.items())
    return sorted(
        map(tuple, db.rows(f"SELECT r.* FROM stored, vkf_association_rules(c{arguments}) r"))
    )


@pytest.mark.parametrize("seed", range(6))
def test_rules_are_those_of_the_definition(module_db, seed):
    rows = baskets(seed)
    store(module_db, rows)
    for options in [{}, {"min_support": 3, "min_confidence": 0.6}, {"max_length": 2}]:
        assert ask(module_db, **options) == expected_rules(rows, **options)
    nulls = dict.fromkeys(["min_support", "min_confidence", "max_length", "basis"], "NULL")
    assert ask(module_db, **nulls) == ask(module_db, min_support=0) == expected_rules(rows)
    assert ask(module_db, **{"class": "'1'"}) == expected_rules(rows[::2])


@pytest.mark.parametrize("seed", range(3))
def test_the_basis_joins_neighbouring_intents(module_db, seed):
    rows = baskets(seed)
    store(module_db, rows)
    count = supports(rows)
    edges = module_db.rows("""
        WITH concepts AS (SELECT k.* FROM stored, vkf_concepts(c, min_support => 2) k)
        SELECT u.attributes AS upper, l.attributes AS lower
        FROM stored, vkf_lattice(c, min_support => 2), concepts u, concepts l
        WHERE (u.intent, l.intent) = (upper_intent, lower_intent)""")
    expected = []
    for upper, lower in edges:
        added = [item for item in lower if item not in upper]
        premise, conclusion, both = (count[tuple(it)] for it in (upper, added, lower))
        expected.append((upper, added, both, both / premise, both * 300 / (premise * conclusion)))
    assert ask(module_db, min_support=2, basis=True) == sorted(expected)
    confident = sorted(rule for rule in expected if rule[3] >= 0.3)
    assert confident
    assert ask(module_db, min_support=2, min_confidence=0.3, basis=True) == confident


@pytest.mark.parametrize("value", ["80", "-0.1", "'NaN'"])
def test_confidence_is_a_share(module_db, value):
    with expect_error("22023", "min_confidence"):
        module_db.execute(f"SELECT vkf_association_rules(vkf_from_fimi('1 2'), 1, {value})")


@pytest.mark.parametrize("context", ["NULL", "vkf_from_fimi('')", "vkf_from_fimi('1')"])
@pytest.mark.parametrize("basis", [False, True])
def test_too_little_gives_no_rules(module_db, context, basis):
    assert module_db.rows(f"SELECT vkf_association_rules({context}, basis => {basis})") == []
