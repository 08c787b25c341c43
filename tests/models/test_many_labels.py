"""A column or JSON path is one cause in explanations, however many features a model has for it."""

import json
import math
import re
from statistics import fmean

import pytest

from support import explanations as of
from support.agreement import train
from support.formats import with_checksum

TARGETS = {
    "two": "risk > 0",
    "three": "(ARRAY['a', 'b', 'c'])[1 + (risk > 0)::int + (risk > -1 AND mod(n, 5) < 2)::int]",
    "quantity": "risk",
}
VALUES = {
    "text": "CASE WHEN mod(i, 41) > 0 THEN 'z''' || n END",
    "json": """CASE mod(i, 9) WHEN 0 THEN '{}' WHEN 1 THEN '{"k": {}}'
        ELSE jsonb_build_object('k',
            CASE WHEN mod(n, 4) = 1 THEN to_jsonb(n) ELSE to_jsonb('z' || n) END) END""",
}
NEW = {"text": "('new'), (NULL)", "json": """('{"k": "new"}'), ('{"k": -7}'), (NULL)"""}


def create(db, kind, target, options=""):
    """Some labels are common and many are rare. "new" has a sample, and values that "t" lacks."""
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE t AS SELECT {VALUES[kind]} AS zip, x, 1 + mod(n, 7) AS w, {TARGETS[target]} y
        FROM (
            SELECT *, mod(n * 37, 11) / 3.0 - 1.7 + (mod(n, 4) = 1)::int * (n / 20.0 - 2) + x
                + 3 * (random() - random()) AS risk
            FROM (SELECT i, floor(120 * random() ^ 2)::int n, random() - 0.5 AS x
                FROM generate_series(1, 4000) i) a) b;
        CREATE TABLE new AS TABLE t LIMIT 300;
        INSERT INTO new (zip) VALUES {NEW[kind]}""")
    train(db, options=options or "exclude => '{w}'")


def check_one_partition(db, source):
    rules = db.column("SELECT DISTINCT rule FROM vkf_effects('m', 'zip')")
    assert {sum(flags) for flags in of.selected(db, rules, source)} == {1}


def check_effects_add_up(db, target):
    if target == "quantity":
        scores, effects = of.scores(db, "new"), of.effects(db, "new")
    elif target == "two":
        scores, effects = of.log_odds(db, "new", "true"), of.effects(db, "new", "true")
    else:
        scores = of.differences(*(of.scores(db, "new", it) for it in "ab"))
        effects = of.differences(*(of.effects(db, "new", it) for it in "ab"))
    of.constant(of.differences(scores, effects))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", VALUES)
def test_one_reason_and_one_partition(db, kind, target):
    create(db, kind, target)
    features = db.value("SELECT vkf_export('m')")["model"]["scale"]["features"]
    assert sum(it["column"] == 0 for it in features) > 2

    shown = db.rows("""
        SELECT count(*), min(reason) AS reason, min(value) AS value
        FROM new, vkf_reasons('m', new.*, top => NULL) WHERE column_name = 'zip'
        GROUP BY new.ctid""")
    assert {it[0] for it in shown} == {1} and max(len(it.reason) for it in shown) < 80
    assert sum(bool(re.search(r""" = '"?z""", it.reason)) for it in shown) > 120
    of.check_reasons_hold(db, "new")
    name = {"two": "true", "three": "b", "quantity": None}[target]
    scores = of.log_odds(db, "new", name) if name else of.scores(db, "new")
    mean = of.constant(of.differences(scores, of.reasons(db, "new", name)))
    if target == "two":
        assert mean == pytest.approx(fmean(of.log_odds(db, "t", name)))

    check_one_partition(db, "new")
    of.check_shares(db, "t")
    of.make_additive(db)
    check_effects_add_up(db, target)


@pytest.mark.parametrize("kind", VALUES)
def test_a_rule_on_two_features_of_the_column(db, kind):
    create(db, kind, "three", "features => '{zip}'")
    assert db.value("SELECT count(*) FROM vkf_rules('m') WHERE rule ~ 'DISTINCT.* AND zip.* IN '")
    of.constant(of.differences(of.log_odds(db, "new", "b"), of.reasons(db, "new", "b")))
    check_effects_add_up(db, "three")
    assert fmean(of.effects(db, "t", "b")) == pytest.approx(0)
    check_one_partition(db, "new")


@pytest.mark.parametrize("kind", VALUES)
def test_a_row_meets_one_line_of_a_scorecard(db, kind):
    create(db, kind, "two")
    of.make_additive(db)
    card = db.rows("SELECT * FROM vkf_scorecard('m', 0, 1, 20)")
    rules = [it.rule for it in card if it.column_name == "zip"]
    assert {sum(flags) for flags in of.selected(db, rules, "new")} == {1}
    exact = [-20 * it / math.log(2) for it in of.log_odds(db, "new", "true")]
    assert of.summed(db, [it[1:] for it in card], "new") == pytest.approx(exact, abs=1.5)


def test_weights_count_in_the_shares_of_groups(db):
    create(db, "text", "two", "weights => 'w'")
    of.check_shares(db, "t", "w", tolerance=1e-5)


@pytest.mark.parametrize("counts", [[], [[1]], [[]]])
def test_shares_are_estimated_where_groups_were_not_counted(db, counts):
    create(db, "text", "two")
    exported = db.value("SELECT vkf_export('m')")
    census = exported["training"]["census"]["counts"]
    assert len(census["groups"]) == 1
    census["groups"] = counts
    db.execute("DROP TABLE m")
    db.execute("SELECT vkf_import('m', %s)", [json.dumps(with_checksum(exported))])
    sums = db.row("SELECT sum(share) AS a, sum(share * effect) AS b FROM vkf_effects('m', 'zip')")
    assert sums.a == pytest.approx(1) and abs(sums.b) < 0.05
    of.make_additive(db)
    check_effects_add_up(db, "two")
