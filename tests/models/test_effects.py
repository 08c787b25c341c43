"""Effects and scorecards describe an additive model exactly, in rules that are SQL."""

import math
from statistics import fmean

import pytest

from support import ROOT, expect_error
from support import explanations as of
from support.agreement import add_new_rows, train
from support.kept import KEPT, KEPT_SCALES
from support.loans import create_loans
from support.mixed import SCALES_SQL, create_mixed
from support.values import BLIND, HAS_ICU, TYPES, VALUES


@pytest.fixture(scope="module")
def types_db(module_db):
    module_db.execute(TYPES)
    if module_db.value(HAS_ICU):
        module_db.execute(BLIND)
    return module_db


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("sql_type", VALUES)
def test_every_type_is_described_exactly(types_db, sql_type, has_nulls):
    db = types_db
    if "blind" in sql_type and not db.value(HAS_ICU):
        pytest.skip("needs ICU, which this PostgreSQL installation lacks")
    db.execute(f"DROP TABLE IF EXISTS t, m; CREATE TABLE t (x {sql_type}, y float8)")
    with db.connection.cursor().copy("COPY t FROM STDIN") as copy:
        for index, value in enumerate(VALUES[sql_type] + [None] * has_nulls):
            for step in range(20 + index):
                copy.write_row([value, index * 7 % 11 + step / 100])
    train(db, options="task => 'regression'")
    of.check_shares(db, "t")
    mean = of.constant(of.differences(of.scores(db, "t"), of.effects(db, "t")))
    assert mean == pytest.approx(fmean(of.scores(db, "t")))
    add_new_rows(db, "x", VALUES[sql_type])
    for explained in of.effects(db, "new"), of.reasons(db, "new"):
        rest = of.differences(of.scores(db, "new"), explained)
        assert of.constant(rest) == pytest.approx(mean)
    of.check_reasons_hold(db, "new")


@pytest.mark.parametrize("source", ["mixed", "kept"])
def test_every_scale_is_described_exactly(db, source):
    create_mixed(db, 900)
    db.execute(f"ALTER TABLE mixed RENAME label TO y; {KEPT}")
    scales = SCALES_SQL.replace('{"id"', '{"flag": "flag", "id"')
    train(db, source, f"scales => {scales}" if source == "mixed" else KEPT_SCALES)
    of.check_shares(db, source)
    of.make_additive(db)
    of.check_shares(db, source)
    log_odds = of.log_odds(db, source, "true")
    mean = of.constant(of.differences(log_odds, of.effects(db, source, "true")))
    assert mean == pytest.approx(fmean(log_odds))
    assert len(set(db.column("SELECT column_name FROM vkf_effects('m')"))) > 3


def test_labels_of_orders_taxonomies_and_flags(db):
    db.execute("""
        CREATE TABLE t AS SELECT *, (size > 1)::int + (pet = 'eel')::int * 2 + (mark = 'X')::int * 4
            + random() AS y
        FROM (SELECT mod(i, 3) + 1 AS size, (ARRAY['cat', 'dog', 'eel'])[1 + mod(i / 3, 3)] AS pet,
            (ARRAY['X', ''])[1 + mod(i / 9, 2)] AS mark FROM generate_series(0, 899) i) s;
        CREATE TABLE new AS TABLE t;
        INSERT INTO new VALUES (9, 'ox', NULL), (NULL, NULL, 'no')""")
    scales = """{"size": {"order": ["1", "none", "2", "3"]}, "mark": "flag",
        "pet": {"taxonomy": {"cat": ["mammal"], "dog": ["mammal"]}}}"""
    train(db, options=f"scales => '{scales}'")
    of.check_reasons_hold(db, "new")
    of.make_additive(db)
    of.check_shares(db, "t")
    of.constant(of.differences(of.scores(db, "new"), of.effects(db, "new")))
    cross = db.value("SELECT rule FROM vkf_attributes('m') WHERE column_name = 'mark'")
    marks = db.column("SELECT rule FROM vkf_effects('m', 'mark')")
    assert marks == [cross, f"({cross}) IS NOT TRUE"]


def test_many_classes(db):
    db.execute("""
        CREATE TABLE t AS SELECT mod(i, 30) AS x, (ARRAY['p', 'q', 'r'])[
            1 + (mod(i, 30) + mod(i / 30, 9)) / 13] AS y FROM generate_series(1, 900) i""")
    train(db)
    effects = {name: of.effects(db, "t", name) for name in "pqr"}
    for name in "qr":
        margins = of.differences(of.scores(db, "t", name), of.scores(db, "t", "p"))
        of.constant(of.differences(margins, of.differences(effects[name], effects["p"])))
    assert of.constant([sum(row) for row in zip(*effects.values(), strict=True)]) == pytest.approx(
        0
    )
    with expect_error("42809", "3 classes"):
        db.execute("SELECT vkf_scorecard('m')")


def test_rules_on_several_columns_give_the_partial_dependence(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT a, b, c, a * b + (c > 2 AND a > 1 AND b < 3)::int * 9 + n / 7.0 AS y
        FROM generate_series(0, 4) a, generate_series(0, 4) b, generate_series(0, 4) c,
            generate_series(1, 8) n""")
    train(db)
    mean = fmean(of.scores(db, "t"))
    for rule, effect in db.rows("SELECT rule, effect FROM vkf_effects('m') WHERE share > 0"):
        average = db.value(f"SELECT avg(vkf_predict_value('m', t.*)) FROM t WHERE {rule}")
        assert effect == pytest.approx(average - mean), rule


def test_weights_count_in_shares_and_in_the_average(db):
    create_loans(db, "t", way="quantity")
    db.execute("ALTER TABLE t RENAME loss TO y; ALTER TABLE t ADD w float8")
    db.execute("UPDATE t SET w = 1 + debt * debt / 100")
    train(db, options="weights => 'w', linear => '{}'")
    of.check_shares(db, "t", "w", tolerance=2e-5)
    mean = db.value("SELECT sum(w * vkf_predict_value('m', t.*)) / sum(w) FROM t")
    rest = of.differences(of.scores(db, "t"), of.reasons(db, "t"))
    assert of.constant(rest) == pytest.approx(mean, abs=1e-3)


def test_a_model_of_the_first_format(db):
    create_mixed(db)
    exported = (ROOT / "tests/formats/1/exported_model.json").read_text()
    db.execute("SELECT vkf_import('first', %s)", [exported])
    db.execute("SELECT vkf_import('m', vkf_export('first'))")
    of.check_shares(db, "mixed", tolerance=0.03)
    log_odds = of.log_odds(db, "mixed", "true")
    mean = of.constant(of.differences(log_odds, of.reasons(db, "mixed", "true")))
    assert mean == pytest.approx(fmean(log_odds))
    of.make_additive(db)
    of.constant(of.differences(of.log_odds(db, "mixed", "true"), of.effects(db, "mixed", "true")))


@pytest.mark.parametrize(
    ("arguments", "bad", "points", "odds", "doubling"),
    [
        ("", "true", 600, 50, 20),
        (", 300, 1, 100", "true", 300, 1, 100),
        (", odds => 0.5, doubling => 3, positive => 'false'", "false", 600, 0.5, 3),
    ],
)
def test_a_scorecard_gives_the_score_within_rounding(db, arguments, bad, points, odds, doubling):
    db.execute(KEPT)
    train(db, "kept", KEPT_SCALES)
    of.make_additive(db)
    card = db.rows(f"SELECT * FROM vkf_scorecard('m'{arguments})")
    assert card[0][:2] == (None, "true")
    totals = of.summed(db, [line[1:] for line in card], "kept")
    exact = [
        points - doubling * (log_odds + math.log(odds)) / math.log(2)
        for log_odds in of.log_odds(db, "kept", bad)
    ]
    terms = 1 + db.value("SELECT round(sum(share)) FROM vkf_effects('m')")
    errors = of.differences(totals, exact)
    assert max(map(abs, errors)) <= terms / 2 and abs(fmean(errors)) < 1.5
    assert max(totals) - min(totals) > 2 * doubling


@pytest.mark.parametrize("sql_type", ["real", "float8", "numeric"])
@pytest.mark.parametrize("gap", ["NULL", "'NaN'", "50"])
def test_a_scorecard_reads_nan_as_the_model_does(db, sql_type, gap):
    db.execute(f"""
        CREATE TABLE t AS
        SELECT x, ARRAY[0, (i * 7 % 100)::{sql_type}] AS v, i % 100 + i * 7 % 100 > 130 AS y
        FROM generate_series(1, 2000) i,
            CAST(CASE WHEN i % 13 = 0 THEN {gap} ELSE i % 100 * 1.0 END AS {sql_type}) x;
        SELECT vkf_train('m', 't', 'y', max_conditions => 1);
        CREATE TABLE later AS SELECT x, ARRAY[0, z] AS v
        FROM CAST('{{NaN, NULL, 1, 99, Infinity}}' AS {sql_type}[]) a, unnest(a) x, unnest(a) z""")
    card = db.rows("SELECT rule, points FROM vkf_scorecard('m', 0, 1, 100)")
    exact = [-100 * it / math.log(2) for it in of.log_odds(db, "later", "true")]
    assert of.summed(db, card, "later") == pytest.approx(exact, abs=1.5)


def test_ranges_with_equal_points_share_a_line(db):
    create_loans(db)
    db.execute("SELECT vkf_train('m', 'loans', 'bad', features => '{debt}')")
    ranges = "SELECT points FROM vkf_scorecard('m', doubling => 1) WHERE rule ~ '[<>]'"
    points = db.column(ranges)
    assert 2 < len(points) < db.value("SELECT count(*) - 1 FROM vkf_effects('m')")
    assert 0 not in of.differences(points[1:], points[:-1])


def test_labels_with_equal_points_share_a_line(db):
    db.execute("""
        SELECT setseed(0.1);
        CREATE TABLE t AS SELECT 'k' || mod(i, 30) AS x, random() < mod(i, 3) * 0.4 + 0.1 AS y
        FROM generate_series(1, 9000) i""")
    train(db, options="max_conditions => 1")
    card = db.rows("SELECT rule, points FROM vkf_scorecard('m', 0, 1, 0.3)")
    points = [line.points for line in card[1:-1]]
    assert len(set(points)) == len(points) == 3
    exact = [-0.3 * it / math.log(2) for it in of.log_odds(db, "t", "true")]
    assert of.summed(db, card, "t") == pytest.approx(exact, abs=1)


def test_bad_input(db):
    db.execute("""
        CREATE TABLE t AS SELECT a, b, 1 AS unused, a > 4 AND b > 4 AS y, a * pi() AS amount
        FROM generate_series(0, 19) a, generate_series(0, 19) b;
        SELECT vkf_train('m', 't', 'y', exclude => '{amount}');
        SELECT vkf_train('one', 't', 'y', features => '{a}');
        SELECT vkf_train('jsm', 't', 'y', 'jsm', features => '{a,b}');
        SELECT vkf_train('value', 't', 'amount', task => 'regression')""")
    assert db.rows("SELECT * FROM vkf_effects('m', 'unused')") == []
    for call, sqlstate, message in [
        ("vkf_effects('m', 'c')", "42703", '"c"'),
        ("vkf_effects('jsm')", "0A000", "jsm"),
        ("vkf_scorecard('jsm')", "0A000", "jsm"),
        ("vkf_scorecard('m')", "42809", "max_conditions => 1"),
        ("vkf_scorecard('value')", "42809", "quantity"),
        ("vkf_scorecard('one', 'NaN')", "22023", "points"),
        ("vkf_scorecard('one', NULL)", "22004", "points"),
        ("vkf_scorecard('one', odds => 0)", "22023", "odds"),
        ("vkf_scorecard('one', doubling => -1)", "22023", "doubling"),
        ("vkf_scorecard('one', doubling => 1e308)", "22003", "out of range"),
        ("vkf_scorecard('one', positive => 'maybe')", "22023", "maybe"),
    ]:
        with expect_error(sqlstate, message):
            db.execute(f"SELECT * FROM {call}")
