"""Line diagrams show the lattice, and users' names stay text."""

import re
from xml.etree import ElementTree

from support import create_database

SVG = "{http://www.w3.org/2000/svg}"
NAMES = ["<script>&amp;]]>", '"\\N', "возраст", "東京", "bell\x07"]
CONTEXT = """(SELECT vkf_incidence_agg('g' || g, name)
    FROM unnest(%s::text[]) WITH ORDINALITY n (name, m), generate_series(1, 5) g WHERE g <> m)"""


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_the_picture_has_every_concept_edge_and_name_once(db):
    svg = db.value(f"SELECT vkf_lattice_svg({CONTEXT})", [NAMES])
    picture = ElementTree.fromstring(svg)
    tags = [element.tag.removeprefix(SVG) for element in picture.iter()]
    assert set(tags) == {"svg", "style", "g", "title", "rect", "line", "text"}
    assert (tags.count("title"), tags.count("line")) == (32, 80)
    names = [name.replace("\x07", " ") for name in NAMES] + [f"g{g}" for g in range(1, 6)]
    assert sorted(text for text in texts(svg) if not text.isdigit()) == sorted(names)
    for box in picture.iterfind(f"{SVG}g/{SVG}rect"):
        for start, size in [("x", "width"), ("y", "height")]:
            assert 0 < float(box.get(start)) < float(picture.get(size)) - float(box.get(size))


def test_the_picture_scales_to_its_window(db):
    picture = ElementTree.fromstring(db.value(f"SELECT vkf_lattice_svg({CONTEXT})", [NAMES]))
    assert picture.get("viewBox") == f"0 0 {picture.get('width')} {picture.get('height')}"
    rule = f".{picture.get('class')} {{ max-width: 100%; max-height: 100vh;"
    assert rule in picture.findtext(f"{SVG}style")


def test_the_graph_has_every_concept_and_edge(db):
    dot = db.value(f"SELECT vkf_lattice_dot({CONTEXT}, min_support => 3)", [NAMES])
    labels = re.findall(r"^  c\d+ \[label=<(.*)>\];$", dot, re.MULTILINE)
    assert (len(labels), dot.count(" -> ")) == (16, 25)
    shown = {
        font.text
        for label in labels
        for font in ElementTree.fromstring(f"<l>{label}</l>").iter("font")
    }
    assert shown == {"<script>&amp;]]>", '"\\\\N', "возраст", "東京", "bell "}


def test_a_lattice_above_its_support_is_an_empty_picture(db):
    assert texts(db.value(f"SELECT vkf_lattice_svg({CONTEXT}, min_support => 6)", [NAMES])) == []


def test_names_survive_another_encoding(cluster):
    with create_database(cluster, "ENCODING 'LATIN1'") as db:
        assert "Größe" in texts(db.value(f"SELECT vkf_lattice_svg({CONTEXT})", [["Größe"]]))
        assert db.value(f"SELECT vkf_closure({CONTEXT}, '{{Größe}}')", [["Größe"]]) == ["Größe"]
