"""The HTML report is self-contained, its figures are right, and users' text stays text."""

import html.parser
import math
import re
from xml.etree import ElementTree

import pytest

from support import ROOT
from support.loans import create_loans, shuffle, train

HOSTILE = "<script src='//x'>&amp;\"é日"


class Parser(html.parser.HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag in ("meta", "br"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def report(db, model="m", version=None):
    """The page's body, once the page has been found sound."""
    source, parser = db.value("SELECT vkf_report(%s, %s)", [model, version]), Parser()
    assert source.isascii() and not re.search(r"NaN|\binf\b", source)
    parser.feed(source)
    page = parser.builder.close()
    for element in page.iter():
        assert element.tag not in {"script", "link", "img", "iframe", "a"}
        assert not any(re.match("src|href|on", name) for name in element.attrib)
    return page.find("body")


def text(element):
    return "".join(element.itertext())


def titled(page, title):
    """The section or figure with this heading."""
    (found,) = [
        it
        for it in page.iter()
        if len(it)
        and it[0].tag in ("h2", "h3")
        and text(it[0]) == title
        and it.tag in ("section", "figure")
    ]
    return found


def lines(element):
    return [[text(cell) for cell in row] for row in element.iterfind(".//table/tr")]


def number(cell):
    return float(cell.strip("×%").replace(",", "")) / (100 if cell.endswith("%") else 1)


def assert_says(page, *phrases):
    assert [phrase for phrase in phrases if phrase not in text(page)] == []


@pytest.mark.parametrize(
    ("classes", "method"), [(2, "weighted"), (3, "weighted"), (14, "weighted"), (2, "jsm")]
)
def test_users_text_stays_text(db, classes, method):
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
    page = report(db, name)
    assert_says(page, f"{HOSTILE} is", f"{HOSTILE}1", "700 rows", "Accuracy", "Likely range")
    assert_says(page, "Which columns matter", "since version 1", "in use; edited by hand")
    if method == "weighted":
        assert_says(page, "ROC curve", "Calibration", "What each column does")


def test_it_accounts_for_every_row_and_column(db):
    create_loans(db)
    db.execute("""
        ALTER TABLE loans ADD id serial, ADD bank text DEFAULT 'ours';
        UPDATE loans SET bad = NULL WHERE id <= 150""")
    score = train(db, options="max_rows => 1500").score
    page = report(db)
    assert_says(page, "the chance that bad is true", "public.loans", f"AUC{score:.3f}")
    assert_says(page, "1,500 of 2,000. Left out: 150 without a target and 350 by sampling.")
    assert_says(page, "Without influence: age and bank.", "identifiers: id.", "max_rows 1500")
    assert not page.findall("p[@class='warning']")


def test_cut_offs_and_confusion_are_those_of_the_measured_rows(db):
    create_loans(db)
    create_loans(db, "fresh", rows=3000, seed=1)
    db.execute("ALTER TABLE loans ADD w float8; ALTER TABLE fresh ADD w float8")
    db.execute("UPDATE loans SET w = 1 + tenure; UPDATE fresh SET w = 1 + tenure")
    train(db, options="validation => 'fresh', weights => 'w'")
    page = report(db)
    assert_says(page, "Measured on 3,000 rows of public.fresh", "Each counts by its w.", "Gains")
    total = db.value("SELECT sum(w) FROM fresh")
    gains = db.rows("SELECT * FROM vkf_gains('m', 'fresh')")
    shown = lines(titled(page, "What a cut-off would do"))
    assert len(shown) == 13
    for line in shown:
        *shares, lift = map(number, line)
        it = min(gains, key=lambda it: abs(it.flagged / total - shares[1]))
        expected = [it.threshold, it.flagged / total, it.precision, it.recall]
        assert shares == pytest.approx(expected, abs=0.0011)
        assert lift == pytest.approx(it.lift, abs=0.051)
    cells = [
        number(it) for line in lines(titled(page, "What was predicted for what")) for it in line[1:]
    ]
    assert cells == db.column("SELECT rows FROM vkf_confusion('m', 'fresh')")
    train(db, options="max_rules => 2")
    assert {len(line) for line in lines(titled(report(db), "What a cut-off would do"))} == {4}


def test_a_rare_event_has_a_calibration_of_its_own_size(db):
    create_loans(db, rows=20000, offset=4)
    train(db)
    figure = titled(report(db), "Calibration")
    assert len(figure.findall(".//circle")) >= 10 and "100%" not in text(figure)


def test_the_residuals_are_those_of_the_measured_rows(db):
    create_loans(db, way="quantity")
    create_loans(db, "fresh", way="quantity", seed=1)
    train(db, way="quantity", options="validation => 'fresh'")
    figure = titled(report(db), "Residuals")
    expected = db.value("""
        SELECT percentile_disc('{0.25, 0.75, 0.1, 0.9}'::float8[])
            WITHIN GROUP (ORDER BY loss - vkf_predict_value('m', f.*))
        FROM fresh f""")
    shown = map(float, re.findall(r"[-+]\d+\.\d+", text(figure.find("figcaption"))))
    assert list(shown) == pytest.approx(expected, abs=0.5)
    assert len(figure.findall(".//circle")) == 10


@pytest.mark.parametrize("labels", [5, 150])
def test_a_column_has_one_chart_with_all_of_its_effect(db, labels):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE t AS
        SELECT 'shop' || shop AS shop, random() < 0.1 + shop * 37 % 11 / 14.0 AS bad
        FROM (SELECT floor({labels} * random() ^ 3)::integer shop FROM generate_series(1, 20000)) s;
        SELECT vkf_train('m', 't', 'bad')""")
    effects = dict(
        db.rows("""
            SELECT DISTINCT shop, ln(p / (1 - p)) - avg(ln(p / (1 - p))) OVER ()
            FROM t, vkf_predict_proba('m', t.*, true) p""")
    )
    checked = set()
    for label, _, _, factor in lines(titled(report(db), "shop")):
        for shop in re.findall(r"shop\d+", label):
            assert number(factor) == pytest.approx(math.exp(effects[shop]), abs=0.006), shop
            checked.add(shop)
    assert len(checked) >= min(labels - 1, 12)


def test_columns_rank_by_their_effects_which_rise_and_fall_as_they_should(db):
    create_loans(db, rows=10000)
    train(db)
    page = report(db)
    ranking = lines(titled(page, "Which columns matter"))
    assert [line[0] for line in ranking][2:] == ["tenure"], "the age has no effect"
    for column, rises in [("debt", True), ("income", False)]:
        points = titled(page, column).find(".//polyline[@class='steps']").get("points").split()
        first, last = (float(point.split(",")[1]) for point in (points[0], points[-1]))
        assert (last < first) == rises


def test_the_change_is_from_the_last_version_that_was_not_rejected(db):
    create_loans(db)
    train(db, options="features => '{age, tenure, debt}'")
    db.execute("CREATE TABLE saved AS TABLE loans")
    shuffle(db, "bad")
    assert not db.row("SELECT * FROM vkf_retrain('m')").activated
    db.execute("TRUNCATE loans; INSERT INTO loans TABLE saved")
    for seed in [0, 1]:
        train(db, options=f"seed => {seed}, features => '{{age, income, debt}}'")
    assert "What changed" not in text(report(db, version=1))
    rejected = report(db, version=2)
    assert_says(rejected, "not in use", "noted: rejected", "better than guessing", "score fell")
    better = titled(report(db, version=3), "What changed since version 1")
    assert_says(
        better, "score rose", "more than luck", "Newly used: income.", "longer used: tenure."
    )
    alike = titled(report(db), "What changed since version 3")
    assert_says(alike, "seed was 0 and is now 1")
    assert "more than luck" not in text(alike)


@pytest.mark.parametrize(
    ("way", "subject"), [("weighted", "the chance of true"), ("quantity", "the prediction")]
)
def test_it_guarantees_only_what_the_rules_keep(db, way, subject):
    create_loans(db, way=way)
    train(db, way=way)
    assert "guarantee" not in text(report(db))
    train(db, way=way, options="""monotone => '{"debt": 1, "income": -1}', max_conditions => 1""")
    promises = [
        f"If only debt rises, {subject} never falls.",
        f"If only income rises, {subject} never rises.",
        "No rule speaks of more than 1 column.",
    ]
    page = report(db)
    assert list(map(text, titled(page, "What it guarantees").iter("li"))) == promises
    assert_says(page, "these effects are exact")
    db.execute("""
        UPDATE m SET weight = -weight
        WHERE version = 2 AND id = (SELECT min(id) FROM vkf_rules('m') WHERE rule ~ 'debt')""")
    page = report(db)
    assert list(map(text, titled(page, "What it guarantees").iter("li"))) == promises[1:]
    assert_says(page, "one way with debt. After a hand edit", 'monotone {"income":-1}')


def test_a_leak_is_a_warning(db):
    create_loans(db)
    db.execute(
        "ALTER TABLE loans ADD fee float8; UPDATE loans SET fee = 40 * bad::integer + age / 9"
    )
    train(db)
    assert "fee alone all but determines" in text(report(db).find("p[@class='warning']"))


def test_a_model_of_release_0_1_0(db):
    db.execute(
        "SELECT vkf_import('m', %s)", [(ROOT / "tests/formats/1/exported_model.json").read_text()]
    )
    assert_says(
        report(db), "release 0.1.0", "Calibration", "What each column does", "tags contains t0"
    )


@pytest.mark.parametrize(
    ("rows", "column", "target", "options"),
    [
        (4, "i", "i > 2", ""),
        (300, "1", "i % 2 = 0", ""),
        (300, "i % 7", "i * 3.14 % 7 * 1e95", ", task => 'regression'"),
        (300, "i % 50 * 1e-200::float8", "i % 50 * 1e-60", ", task => 'regression'"),
        (300, "i % 50", "1e15 + i % 50", ", task => 'regression', quantile => 0.9"),
        (300, "i % 50", "exp(i % 50)", ", task => 'regression', loss => 'poisson'"),
        (3000, "repeat('long', 5000) || i % 300", "repeat('é', 5000) || i % 300", ""),
    ],
)
def test_tiny_huge_and_extreme_models_have_a_page_of_modest_size(db, rows, column, target, options):
    db.execute(f"""
        CREATE TABLE t AS SELECT {column} AS x, {target} AS y
        FROM (SELECT i::numeric FROM generate_series(1, {rows}) i) s;
        SELECT vkf_train('m', 't', 'y', features => '{{x}}' {options})""")
    page = report(db)
    assert_says(page, "What it learned from", "How good it is", "History")
    assert len(text(page)) < 1_000_000
