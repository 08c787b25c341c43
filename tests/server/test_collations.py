"""Each argument of an aggregate has its own collation."""

import pytest

from support.values import BLIND, HAS_ICU


@pytest.fixture(scope="module")
def db(module_db):
    if not module_db.value(HAS_ICU):
        pytest.skip("needs ICU, which this PostgreSQL installation lacks")
    module_db.execute(f"""{BLIND};
        CREATE TABLE bought (
            email text COLLATE blind, shop text COLLATE "C", product integer,
            tags text[] COLLATE blind
        );
        INSERT INTO bought VALUES ('a@x', 'one', 1, '{{a}}'), ('b@x', 'two', 2, '{{A}}')""")
    return module_db


def attributes(db, call):
    context = f"(SELECT {call} FROM bought LIMIT 1)"
    return db.rows(f"SELECT rule, support FROM vkf_context_attributes({context})")


@pytest.mark.parametrize("window", ["", "OVER ()"])
@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("vkf_incidence_agg(email, product)", "1 = ANY (items)"),
        ("vkf_incidence_agg(email, lower(product::text))", "'1' = ANY (items)"),
        ("vkf_incidence_agg(shop, email)", "'a@x' = ANY (items::text[] COLLATE \"C\")"),
        ("vkf_incidence_agg(shop, tags)", "'{A}' = ANY (items::text[] COLLATE \"C\")"),
        ("vkf_itemset_agg(ARRAY[product], NULL, email)", "1 = ANY (items)"),
        ("vkf_itemset_agg(ARRAY[shop], email)", "'one' = ANY (items)"),
        ("vkf_itemset_agg(tags, shop)", "'A' = ANY (items::text[] COLLATE \"C\")"),
        ('vkf_itemset_agg(tags, shop COLLATE "POSIX")', "'A' = ANY (items::text[] COLLATE \"C\")"),
    ],
)
def test_items_follow_their_own_collation(db, call, rule, window):
    found = attributes(db, f"{call} {window}")
    assert [row.support for row in found] == [1, 1]
    assert found[0].rule == rule


def test_an_array_on_the_nominal_scale_is_compared_exactly(db):
    found = attributes(db, """vkf_context_agg(bought.*, NULL, '{"*": "nominal"}')""")
    counts = [db.value(f"SELECT count(*) FROM bought WHERE {row.rule}") for row in found]
    assert counts == [row.support for row in found] == [1] * 8
