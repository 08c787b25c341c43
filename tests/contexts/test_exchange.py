"""Burmeister, FIMI and CSV files, and the `concepts` package as a second reader and writer."""

import random
import re
import subprocess

import concepts
import psycopg
import pytest

from support import ROOT, expect_error

CXT = "B\n\n3\n2\n\nduck\ncat é\nfish\nswims\nflies\nXX\n..\nX.\n"
CSV = ",swims,flies\nduck,X,X\ncat é,,\nfish,X,\n"
FIMI = "1 5 12\n\n5\n"


def saved_variants(text):
    return [
        text,
        text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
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
    "text",
    [
        *saved_variants(CSV),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        *saved_variants("sep=;\n" + CSV.replace(",", ";")),
        '"SEP=|"\n' + CSV.replace(",", "|"),
        "sep=\t\n" + CSV.replace(",", "\t"),
        "sep=,,,\n" + CSV,
        "name,swims,flies\nduck,t,t\ncat é,f,f\nfish,t,f\n",
        ",swims,flies\nduck,1.0,1.0\ncat é,0.0,0.0\nfish,1.00,0.0\n",
        ";swims;flies\nduck;1,0;Yes\ncat é;0,0;no\nfish;Y;N\n",
        *saved_variants(CSV.removeprefix(",")),
        "name, or, rather, kind" + CSV.replace(",", ";"),
        CSV.replace("\n", ",,\n") + ",,,,\n",
        '"",swims,"flies"\n"duck",1,x\ncat é,0,FALSE\nfish,TRUE,.\n',
    ],
)
def test_cross_tables_read_like_clean_ones(module_db, text):
    assert module_db.value("SELECT vkf_to_cxt(vkf_from_csv(%s))", [text]) == CXT


@pytest.mark.parametrize(
    ("function", "text"), [("cxt", CXT.replace("flies", "swims")), ("csv", ",swims,swims\n")]
)
def test_a_repeated_attribute_is_named(module_db, function, text):
    with pytest.raises(psycopg.DataError, match='Two attributes are named "swims"'):
        module_db.execute(f"SELECT vkf_from_{function}(%s)", [text])


@pytest.mark.parametrize(
    ("function", "text", "line"),
    [
        ("cxt", "", 1),
        ("cxt", "B\n\nmany\n", 3),
        ("cxt", CXT.replace("..\n", ".\n"), 12),
        ("cxt", CXT.replace("X.\n", ""), 13),
        ("cxt", "B\n\n4000000000\n4000000000\n", 5),
        ("fimi", "1 2\n3,4\n", 2),
        ("fimi", "1 2\r\r3,4\r", 3),
        ("csv", "", 1),
        ("csv", "swims flies\n", 1),
        *(("csv", text, 4) for text in saved_variants(CSV.replace("fish,X", "fish,maybe"))),
        ("csv", CSV.replace("é,,", "é,"), 3),
        ("csv", CSV.replace("X,X", "X,X,X").replace("flies", "flies,"), 2),
        ("csv", "sep=,\n" + CSV.replace("é,,", "é,"), 4),
        ("csv", "sep=;\n" + CSV, 2),
        ("csv", "swims,flies\nfish,X,\n", 2),
        ("csv", "id,swims\n0,X\n1,\n", 2),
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


def test_whatever_is_written_as_cxt_is_read(module_db):
    rng, names = (
        random.Random(0),
        ["", " ", "a", "a ", " a", "\ta", "1", "2", "B", "X", ".", "\ufeff"],
    )
    for _ in range(300):
        objects, attributes = (rng.sample(names, rng.randint(0, 4)) for _ in range(2))
        crosses = [(g, m) for g in objects for m in attributes if rng.random() < 0.5]
        crosses += [(g, None) for g in objects] + [(None, m) for m in attributes]
        written, again = module_db.row(
            """SELECT file, vkf_to_cxt(vkf_from_cxt(file)) AS again FROM (
                SELECT vkf_to_cxt(vkf_incidence_agg(g, m)) AS file
                FROM unnest(%s::text[], %s::text[]) t (g, m)) f""",
            [[g for g, _ in crosses], [m for _, m in crosses]],
        )
        assert re.sub("[ \t]", "", again) == re.sub("[ \t]", "", written)
        read = again.split("\n")[5:]
        assert len(set(read[: len(objects)])) == len(objects)


def test_two_attributes_of_one_name_are_not_written(module_db):
    with expect_error("22023", 'two attributes are named "x = 1"'):
        module_db.execute("""
            SELECT vkf_to_cxt(vkf_context_agg(t.*, NULL, '{"x": "nominal", "x = 1": "flag"}'))
            FROM (VALUES (1, true)) t (x, "x = 1")""")


def test_the_recipe_of_the_manual_loads_large_files(db, tmp_path):
    page = (ROOT / "docs/reference/contexts.md").read_text()
    save, load = re.search(r"```sh\n(.*?\n)(.*?)```", page, re.DOTALL).groups()
    objects = [f"café {number}" for number in range(40_000)]
    cxt = "\n".join(["B", "", "40000", "2", "", *objects, "süß", "b", *["X."] * 40_000, ""])
    csv = "\r\n".join([";süß;b", *(f"{name};X;" for name in objects)])
    fimi = "10 200 3000\n" * 40_000
    environment = db.cluster.environment() | {"PGDATABASE": db.name, "PGCLIENTENCODING": "UTF8"}
    environment["PATH"] = f"{db.cluster.installation.bindir}:{environment['PATH']}"

    def run(script):
        subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, check=True)

    for form, text, encoding, name in [
        ("fimi", fimi, "utf-8-sig", "UTF8"),
        ("csv", csv, "cp1252", "WIN1252"),
        ("csv", csv, "utf-8-sig", "UTF8"),
        ("cxt", cxt, "latin-1", "LATIN1"),
    ]:
        db.execute("DROP TABLE IF EXISTS loaded")
        (tmp_path / f"animals.{form}").write_bytes(text.encode(encoding))
        run(load.replace("cxt", form).replace("UTF8", name))
        written = db.value(f"SELECT vkf_to_{form.replace('csv', 'cxt')}(context) FROM loaded")
        assert written == (fimi if form == "fimi" else cxt)
    db.execute("ALTER TABLE loaded RENAME TO animals")
    run(save + load)
    assert db.value("SELECT vkf_to_cxt(context) FROM loaded") == cxt
    assert db.value("SELECT count(*) FROM pg_largeobject_metadata") == 0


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


@pytest.mark.parametrize(("yes", "no"), [("True", "False"), ("1", "0"), ("t", "f"), ("X", "")])
def test_a_sheet_without_names_keeps_every_column_and_row(module_db, yes, no):
    baskets = [[1, 0, 1], [0, 0, 0], [0, 1, 1], [1, 1, 0]]
    lines = [",".join(yes if it else no for it in basket) for basket in baskets]
    text = "\n".join(["tea,jam,rice", *lines, ",,"])
    query = "SELECT object, attributes FROM vkf_context_objects(vkf_from_csv(%s))"
    rows = module_db.rows(query, [text])
    assert rows == [
        ("1", ["tea", "rice"]),
        ("2", []),
        ("3", ["jam", "rice"]),
        ("4", ["tea", "jam"]),
    ]
