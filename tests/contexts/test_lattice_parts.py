"""Factors, introducers and reduced contexts, beside the concepts that the other queries give."""

import random
from xml.etree import ElementTree

import pytest

from support import expect_error


def store(db, seed, objects, attributes, density):
    rng = random.Random(seed)
    rows = [{f"a{m}" for m in range(attributes) if rng.random() < density} for _ in range(objects)]
    arrays = ["{" + ",".join(row) + "}" for row in rows]
    db.execute("DROP TABLE IF EXISTS stored; CREATE TABLE stored (c vkf_context)")
    query = "INSERT INTO stored SELECT vkf_itemset_agg(row::text[]) FROM unnest(%s::text[]) row"
    db.execute(query, [arrays])
    return {str(number): row for number, row in enumerate(rows, 1)}


SHAPES = pytest.mark.parametrize("shape", [(40, 7, 0.5), (300, 150, 0.02), (3, 9, 0.9)])


@SHAPES
def test_factors_cover_the_crosses_in_order(module_db, shape):
    rows = store(module_db, 1, *shape)
    crosses, covered = {(g, m) for g, row in rows.items() for m in row}, set()
    factors = module_db.rows("SELECT f.* FROM stored, vkf_factors(c, extents => true) f")
    for factor in factors:
        assert set(factor.attributes) == set.intersection(*(rows[g] for g in factor.extent))
        covered |= {(g, m) for g in factor.extent for m in factor.attributes}
        assert (factor.covered, factor.support) == (len(covered) / len(crosses), len(factor.extent))
    assert covered == crosses
    shares = [it.covered for it in factors]
    most = module_db.column("SELECT covered FROM stored, vkf_factors(c, 0.6)")
    assert most == shares[: 1 + sum(it < 0.6 for it in shares)]
    assert (
        module_db.column("SELECT covered FROM stored, vkf_factors(c, max_results => 1)")
        == shares[:1]
    )


@SHAPES
def test_introducers_give_the_context_back(module_db, shape):
    rows, inherited = store(module_db, 2, *shape), {}
    for it in module_db.rows("SELECT i.* FROM stored, vkf_introducers(c) i"):
        inherited[it.id] = set(it.own_attributes).union(*(inherited[upper] for upper in it.above))
        assert inherited[it.id] == set(it.attributes)
        assert all(rows.pop(name) == inherited[it.id] for name in it.own_objects)
    assert not rows


@SHAPES
def test_a_reduced_context_has_as_many_concepts_and_edges(module_db, shape):
    store(module_db, 3, *shape)
    sizes = (
        "SELECT vkf_concept_count({0}), (SELECT count(*) AS e FROM vkf_lattice({0})) FROM stored"
    )
    assert module_db.row(sizes.format("vkf_reduce(c)")) == module_db.row(sizes.format("c"))
    again = "SELECT vkf_to_cxt(vkf_reduce(vkf_reduce(c))) = vkf_to_cxt(vkf_reduce(c)) FROM stored"
    assert module_db.value(again)


def test_introducers_are_drawn_where_the_lattice_is_too_large(module_db):
    module_db.execute("""
        CREATE TABLE huge AS SELECT vkf_incidence_agg(g, m) AS c
        FROM generate_series(1, 20) g, generate_series(1, 20) m WHERE g <> m""")
    ElementTree.fromstring(module_db.value("SELECT vkf_introducers_svg(c) FROM huge"))
    assert module_db.value("SELECT vkf_introducers_dot(c) FROM huge").count(" -") == 20 * 19
    with expect_error("22023", "coverage"):
        module_db.execute("SELECT vkf_factors(c, 1.5) FROM huge")


@pytest.mark.parametrize("call", ["vkf_factors(c)", "vkf_introducers(c)", "vkf_reduce(c)"])
def test_empty_and_null_contexts(module_db, call):
    empty = "SELECT vkf_itemset_agg('{}'::text[]) AS c WHERE false"
    assert len(module_db.rows(f"SELECT {call} FROM ({empty}) e")) == ("reduce" in call)
    assert module_db.column(f"SELECT {call} FROM (SELECT NULL::vkf_context AS c) e") in ([], [None])


@pytest.mark.parametrize("call", ["vkf_factors(c)", "vkf_introducers(c)", "vkf_reduce(c)"])
def test_a_timeout_stops_them(db, call):
    db.execute("""
        CREATE TABLE chain AS SELECT vkf_context_agg(s.*) AS c FROM (
            SELECT mod(i * 7919, 4001) AS a, mod(i * 31, 3001) AS b
            FROM generate_series(1, 60000) i) s;
        SET statement_timeout = '100ms'""")
    with expect_error("57014"):
        db.execute(f"SELECT count(*) FROM (SELECT {call} AS r FROM chain) s WHERE r IS NOT NULL")
