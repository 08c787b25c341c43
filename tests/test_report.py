"""The HTML report is complete and self-contained, and users' text stays text."""

import html.parser

import pytest

HOSTILE = "<script src='//x'>&amp;\"é日"


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.open, self.tags, self.attributes, self.text = [], set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag not in ("meta", "br"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("classes", "method"), [(2, "weighted"), (3, "weighted"), (14, "weighted"), (2, "jsm")]
)
def test_report(db, classes, method):
    name = '"' + HOSTILE.replace('"', '""') + '"'
    db.execute(f"CREATE TABLE t ({name} text, class text)")
    db.execute(
        "INSERT INTO t SELECT %s || i %% 14, %s || (i %% 14 + i / 690) %% %s "
        "FROM generate_series(1, 700) i",
        [HOSTILE, HOSTILE, classes],
    )
    for _ in range(2):
        db.execute(
            "SELECT vkf_train(%s, 't', 'class', method => %s, max_counter_examples => 10)",
            [name, method],
        )
    db.execute(f"UPDATE {name} SET weight = 2.5 WHERE id = 1")
    source = db.value("SELECT vkf_report(%s)", [name])
    page = Page(source)
    assert page.open == []
    assert source.isascii()
    assert not page.tags & {"script", "link", "img", "iframe", "a"}
    assert not page.attributes & {"src", "href"}
    expected = [
        f"{HOSTILE} is",
        f"{HOSTILE}1",
        "700 rows",
        "Which columns matter",
        "History",
        "in use; edited by hand",
    ]
    expected += ["Accuracy", "ROC curve", "Calibration"] if method == "weighted" else ["Accuracy"]
    assert [phrase for phrase in expected if phrase not in page.text] == []
