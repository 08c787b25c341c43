"""Burmeister and FIMI files, and the `concepts` package as a second reader and writer."""

import random

import concepts
import pytest

from support import expect_error

CXT = "B\n\n3\n2\n\nduck\ncat é\nfish\nswims\nflies\nXX\n..\nX.\n"
FIMI = "1 5 12\n\n5\n"


def saved_variants(text):
    return [
        text,
        text.replace("\n", "\r\n"),
        "\ufeff" + text,
        text.replace("\n", " \t\n"),
        text[:-1],
        text + "\n\n",
    ]


@pytest.mark.parametrize(
    "text",
    [
        *saved_variants(CXT),
        CXT.replace("B\n\n", "B\n"),
        CXT.replace("B\n", "B\nPets"),
        CXT.replace("X", "x"),
    ],
)
def test_cxt_files_read_like_clean_ones(module_db, text):
    assert module_db.value("SELECT vkf_to_cxt(vkf_from_cxt(%s))", [text]) == CXT


@pytest.mark.parametrize("text", [*saved_variants(FIMI), "12\t1 5 5\n\n05\n"])
def test_fimi_files_read_like_clean_ones(module_db, text):
    assert module_db.value("SELECT vkf_to_fimi(vkf_from_fimi(%s))", [text]) == FIMI


@pytest.mark.parametrize(
    ("function", "text", "line"),
    [
        ("cxt", "", 1),
        ("cxt", "B\n\nmany\n", 3),
        ("cxt", CXT.replace("..\n", ".\n"), 12),
        ("cxt", CXT.replace("X.\n", ""), 13),
        ("cxt", "B\n\n4000000000\n4000000000\n", 5),
        ("fimi", "1 2\n3,4\n", 2),
    ],
)
def test_errors_give_the_line(module_db, function, text, line):
    with expect_error("22P02", f"at line {line}\\b"):
        module_db.execute(f"SELECT vkf_from_{function}(%s)", [text])


@pytest.mark.parametrize("form", ["cxt", "fimi"])
@pytest.mark.parametrize("bits", [[], [""], ["", ""], ["10", "00", "00"], ["0", "1"]])
def test_empty_objects_survive_a_round_trip(module_db, form, bits):
    context = f"vkf_from_{form}(vkf_to_{form}(vkf_bits_agg(b)))"
    query = f"SELECT (vkf_context_info({context})).objects FROM unnest(%s::text[]::varbit[]) b"
    assert module_db.value(query, [bits]) == len(bits)


def test_a_name_with_a_line_break_is_refused(module_db):
    with expect_error("22023", "line break"):
        module_db.execute("SELECT vkf_to_cxt(vkf_itemset_agg(ARRAY[E'a\\nb']))")


@pytest.mark.parametrize("seed", range(10))
def test_the_concepts_package_agrees(module_db, seed):
    rng = random.Random(seed)
    objects, attributes = (
        [f"object {i}" for i in range(rng.randint(1, 12))],
        [f"mé{i}" for i in range(rng.randint(1, 9))],
    )
    theirs = concepts.Context(
        objects, attributes, [tuple(rng.random() < 0.5 for _ in attributes) for _ in objects]
    )
    text = theirs.tostring("cxt")
    assert (
        concepts.Context.fromstring(
            module_db.value("SELECT vkf_to_cxt(vkf_from_cxt(%s))", [text]), "cxt"
        )
        == theirs
    )
    ours = module_db.rows(
        "SELECT extent, attributes FROM vkf_concepts(vkf_from_cxt(%s), extents => true)", [text]
    )
    assert sorted((tuple(extent), tuple(intent)) for extent, intent in ours) == sorted(
        (it.extent, it.intent) for it in theirs.lattice
    )
