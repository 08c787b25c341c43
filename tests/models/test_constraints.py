"""The options `monotone` and `max_conditions`."""

import json
import random
import re

import pytest

from support import expect_error
from support.agreement import UNIFORM, check_listed_rules, rules, train

# Each ordered column: its value in training, and rising values that go beyond those.
COLUMNS = {
    "n": ("floor(20 * u(i, 'n'))::integer", "generate_series(-1, 21)"),
    "gappy": (
        "CASE WHEN u(i, 'g') > 0.2 THEN u(i, 'h') END",
        "generate_series(-0.1, 1.1, 0.03)",
    ),
    "day": (
        "date '2024-01-01' + (400 * u(i, 'd'))::integer",
        "generate_series(timestamp '2023-12-20', '2025-02-20', '11 days')",
    ),
    "yes": ("CASE WHEN u(i, 'b') > 0.1 THEN u(i, 'c') < 0.4 END", "unnest('{f,t}'::boolean[])"),
    "size": (
        "(enum_range(NULL::size))[1 + floor(3 * u(i, 's'))]",
        "unnest(enum_range(NULL::size))",
    ),
    "amount": ("floor(50 * u(i, 'a'))::text", "generate_series(-2, 52, 2)"),
}
# It rises and falls with each of them, so that every constraint binds.
SIGNAL = """sin(n / 2.0) + coalesce(sin(9 * gappy), 2) + (extract(isodow FROM day) > 5)::integer
    + CASE WHEN yes = (kind = 'a') THEN 1 ELSE -1 END + 2 * (size = 'M')::integer
    + cos(amount::integer / 6.0) * (1 + ('x' = ANY (tags))::integer) + (doc ->> 'p')::float8"""
SCALES = """scales => '{"size": {"order": ["S", "M", "L"]}}'"""
WAYS = [
    "seed => 1",
    "max_rules => 6",
    "max_rules => 40",
    "max_conditions => 1",
    "max_conditions => 1, max_rules => 12",
    "max_conditions => 2, min_support => 30",
]


def create(db, target, rows=1200):
    values = ", ".join(f"{value} AS {name}" for name, (value, _) in COLUMNS.items())
    db.execute(f"""{UNIFORM};
        CREATE TYPE size AS ENUM ('S', 'M', 'L');
        CREATE TABLE t AS
        SELECT r.*, {target.format(signal=f"({SIGNAL} + 2 * u(i, 'e'))")} AS y
        FROM generate_series(1, {rows}) i, LATERAL (
            SELECT {values}, chr(97 + floor(4 * u(i, 'k'))::integer) AS kind,
                (ARRAY['x', 'y', 'z'])[1 + floor(2 * u(i, 't')) : 2 + floor(2 * u(i, 'v'))] AS tags,
                jsonb_strip_nulls(jsonb_build_object(
                    'p', round(u(i, 'p')::numeric, 2), 'q', nullif(i % 3, 0))) AS doc) r""")


def steps(db, column, prediction):
    """The least and the largest change of a prediction as the column rises, over many rows."""
    sql_type = db.value(f"SELECT pg_typeof({column})::text FROM t LIMIT 1")
    return db.row(f"""
        SELECT min(step), max(step) FROM (
            SELECT p - lag(p) OVER (PARTITION BY r.row ORDER BY place) AS step
            FROM (SELECT to_jsonb(t) AS row FROM t LIMIT 40) r,
                {COLUMNS[column][1]} WITH ORDINALITY v (value, place),
                LATERAL (SELECT r.row || jsonb_build_object('{column}', value::{sql_type})) c (x),
                LATERAL (SELECT {prediction}) s (p)) steps""")


def reported(db):
    return db.value("SELECT options -> 'monotone' FROM vkf_versions('m', active_only => true)")


@pytest.mark.parametrize(
    ("target", "options", "prediction"),
    [
        ("{signal} > 3", "positive => 'false'", "vkf_predict_proba('m', x, false)"),
        (
            "CASE WHEN {signal} > 4 THEN 'bad' ELSE 'ok' END",
            "positive => 'bad'",
            "vkf_predict_proba('m', x, 'bad')",
        ),
        ("{signal} > 2", "max_counter_examples => 25", "vkf_predict_proba('m', x, true)"),
        ("{signal}", "", "vkf_predict_value('m', x)"),
        ("exp({signal} / 3)", "loss => 'poisson'", "vkf_predict_value('m', x)"),
        ("{signal}", "quantile => 0.8", "vkf_predict_value('m', x)"),
    ],
)
def test_monotone_holds_for_every_row(db, target, options, prediction):
    create(db, target)
    rng, moved = random.Random(target), set()
    for way in WAYS:
        directions = {name: rng.choice([1, -1]) for name in rng.sample(sorted(COLUMNS), 4)}
        given = [way, options, SCALES, f"monotone => '{json.dumps(directions)}'"]
        train(db, options=", ".join(filter(None, given)))
        assert reported(db) == directions
        for column, direction in directions.items():
            changes = [direction * step for step in steps(db, column, prediction)]
            assert min(changes) >= 0, (way, column)
            moved |= {column} if max(changes) > 0 else set()
    assert len(moved) >= 3


def test_a_true_constraint_costs_nothing(db):
    create(db, "n / 5.0 - 3 * coalesce(gappy, 0.5) + 2 * u(i, 'e')", 3000)
    free = train(db).score
    assert (
        train(db, options="""monotone => '{"n": 1, "gappy": -1, "day": 0}'""").score > free - 0.01
    )
    assert reported(db) == {"n": 1, "gappy": -1}


def test_an_edit_that_breaks_a_direction_is_not_reported(db):
    create(db, "n / 5.0 + amount::integer / 9.0 + u(i, 'e')")
    train(db, options="""monotone => '{"n": 1, "amount": 1}', max_conditions => 1""")
    of_n = "(SELECT min(id) FROM vkf_rules('m') WHERE rule LIKE 'n %')"
    db.execute(f"UPDATE m SET weight = 2 * weight WHERE id = {of_n}")
    assert reported(db) == {"n": 1, "amount": 1}
    db.execute(f"UPDATE m SET weight = -weight WHERE id = {of_n}")
    assert reported(db) == {"amount": 1}
    db.execute("SELECT vkf_import('m', vkf_export('m'))")
    assert reported(db) == {"amount": 1}
    db.execute("SELECT vkf_activate('m', 1); SELECT vkf_retrain('m')")
    assert reported(db) == {"n": 1, "amount": 1}


@pytest.mark.parametrize(
    ("yes", "no"),
    [("yes", "no"), ("Y", "N"), ("t", "f"), ("True", "False"), ("1", "-1"), ("ja", "nein")],
)
@pytest.mark.parametrize("threshold", [5, 15])
def test_directions_speak_of_the_affirmative_class_however_common(db, yes, no, threshold):
    create(db, f"CASE WHEN n + 6 * u(i, 'e') > {threshold} THEN '{yes}' ELSE '{no}' END")
    assert train(db, options="""monotone => '{"n": 1}'""").score > 0.9
    changes = steps(db, "n", f"vkf_predict_proba('m', x, '{yes}'::text)")
    assert min(changes) >= 0 < max(changes)


@pytest.mark.parametrize(("first", "second"), [("bad", "good"), ("1", "2"), ("yes", "maybe")])
def test_directions_for_other_classes_ask_which_is_meant(db, first, second):
    create(db, f"CASE WHEN n > 5 THEN '{first}' ELSE '{second}' END")
    with expect_error("22023", 'option "monotone" needs "positive"'):
        train(db, options="""monotone => '{"n": 1}'""")


def test_directions_stay_with_their_class_when_it_becomes_the_commoner(db):
    create(db, "CASE WHEN n + 6 * u(i, 'e') > 13.5 THEN 'bad' ELSE 'ok' END")
    options = """monotone => '{"n": 1}', positive => 'bad'"""
    train(db, options=options)
    db.execute("DELETE FROM t WHERE y = 'ok' AND amount::integer < 12")
    assert db.value("SELECT avg((y = 'bad')::integer) FROM t") > 0.5
    assert db.value("SELECT score FROM vkf_retrain('m')") > 0.9
    context = "(SELECT vkf_context_agg(t.*, 'y') FROM t)"
    assert db.value(f"SELECT score FROM vkf_train_context('c', {context}, {options})") > 0.9
    assert db.value(f"SELECT min(auc) FROM vkf_cross_validate('t', 'y', {options})") > 0.9


def columns_of(rule):
    """Items, paths and calendar parts count singly."""
    parts = re.findall(r"'\w' = ANY|extract\(\w+|(?<=-> ')\w|(?<=\$\.\")\w", rule)
    rest = re.sub(r"extract\(\w+ FROM day", "", rule)
    return {*parts, *re.findall(rf"\b({'|'.join(COLUMNS)}|kind)\b", rest)}


@pytest.mark.parametrize("target", ["{signal}", "{signal} > 3", "floor({signal} / 3)::text"])
@pytest.mark.parametrize("most", [1, 2, 3])
def test_no_rule_has_more_conditions(db, target, most):
    create(db, target)
    limits = ["max_counter_examples => 40"] * (target != "{signal}")
    for way in ["seed => 1", "max_rules => 15", *limits]:
        train(db, options=f"max_conditions => {most}, {way}")
        assert max(len(columns_of(rule)) for rule in rules(db)) == most
    check_listed_rules(db)


def test_an_additive_model_has_few_round_bins(db):
    db.execute(f"""{UNIFORM};
        CREATE TABLE everything AS
        SELECT i, income, age, u(i, 'y') < 1 / (1 + exp(income / 20000 + age / 20 - 4)) AS y
        FROM generate_series(1, 20000) i,
            LATERAL (SELECT 9000 + 80000 * u(i, 'a') AS income, 18 + 60 * u(i, 'b') AS age) r;
        CREATE VIEW t AS SELECT income, age, y FROM everything WHERE i <= 10000;
        CREATE VIEW fresh AS SELECT * FROM everything WHERE i > 10000""")
    train(db, options="""max_conditions => 1, monotone => '{"income": -1, "age": -1}'""")
    thresholds = [it for rule in rules(db) for it in re.findall(r"[\d.]+", rule)]
    assert len(thresholds) <= 40
    assert max(len(it.replace(".", "").strip("0")) for it in thresholds) <= 4
    assert sum(len(it.replace(".", "").strip("0")) <= 2 for it in thresholds) > 0.8 * len(
        thresholds
    )
    best = db.value("""
        SELECT avg(ln(1 + exp((income / 20000 + age / 20 - 4) * CASE WHEN y THEN 1 ELSE -1 END)))
        FROM fresh""")
    assert db.value("SELECT log_loss FROM vkf_evaluate('m', 'fresh')") < 1.012 * best


def test_bad_constraints_are_refused(db):
    create(db, "{signal} > 3", 100)
    for options, code, message in [
        ("""monotone => '{"nope": 1}'""", "22023", 'column "nope", which is no feature'),
        ("""monotone => '{"y": 1}'""", "22023", "no feature"),
        ("""monotone => '{"n": 1}', exclude => '{n}'""", "22023", "no feature"),
        *((f"""monotone => '{{"{it}": 1}}'""", "42804", "no order") for it in ["kind", "doc"]),
        *(
            (f"monotone => '{it}'", "22023", "monotone")
            for it in ["[1]", "null", '{"n": 2}', '{"n": "up"}', '{"n": 0.5}', '{"n": 1e99}']
        ),
        ("""monotone => '{"n": 1}', positive => 'maybe'""", "22023", "maybe"),
        ("""monotone => '{"n": 1}', positive => 'a', loss => 'poisson'""", "22023", "together"),
        ("""monotone => '{"n": 1}', method => 'jsm'""", "22023", "does not apply"),
        ("max_conditions => 1, method => 'classic'", "22023", "does not apply"),
        ("max_conditions => 0", "22023", "max_conditions"),
    ]:
        with expect_error(code, message):
            train(db, options=options)
    with expect_error("22023", "needs two classes or a quantity"):
        db.execute("""SELECT vkf_train('m', 't', 'kind', monotone => '{"n": 1}')""")


@pytest.mark.parametrize("gap", [0, 0.0005, 0.1])
@pytest.mark.parametrize("labels", [60, 900])
def test_many_labels_get_one_short_list_of_bins(db, labels, gap):
    db.execute(f"""{UNIFORM};
        CREATE TABLE everything AS
        SELECT i, zip, x, u(i, 'y') < 1 / (1 + exp(odds)) AS y, odds
        FROM generate_series(1, 12000) i,
            LATERAL (SELECT floor({labels} * u(i, 'z') ^ 2)::integer AS n, u(i, 'x') AS x) a,
            LATERAL (SELECT CASE WHEN u(i, 'g') >= {gap} THEN 'z' || n END AS zip) b,
            LATERAL (SELECT 2 * x - 1 + CASE WHEN zip IS NULL THEN 2 ELSE n % 3 - 1 END AS odds) c;
        CREATE VIEW t AS SELECT zip, x, y FROM everything WHERE i <= 6000;
        CREATE VIEW fresh AS SELECT * FROM everything WHERE i > 6000""")
    loss = "SELECT log_loss FROM vkf_evaluate('m', 'fresh')"
    train(db, options="max_conditions => 1, min_support => 1")
    as_found = db.value(loss)
    train(db, options="max_conditions => 1")
    assert db.value(loss) < 1.01 * as_found
    check_listed_rules(db)
    bins = db.column("SELECT rule FROM vkf_scorecard('m') WHERE column_name = 'zip'")
    assert len(bins) <= 24
    met = " + ".join(f"(({rule}) IS TRUE)::integer" for rule in bins)
    assert db.column(f"SELECT DISTINCT {met} FROM everything") == [1]


@pytest.mark.parametrize("additive", ["NULL", "1"])
def test_a_faint_signal_gets_a_rule_under_any_limit(db, additive):
    db.execute(f"""{UNIFORM};
        CREATE TABLE t AS SELECT x, z, u(i, 'y') < 0.55 + 0.002 * x + 0.0015 * z AS y
        FROM generate_series(1, 2000) i,
            LATERAL (SELECT round(100 * u(i, 'x')) AS x, round(100 * u(i, 'z')) AS z) r""")
    ways = [f"max_conditions => {additive}, seed => {seed}" for seed in range(4)]
    ways = [way for way in ways if train(db, options=way).hypotheses > 0]
    assert ways
    for way in ways:
        for most in range(1, 9):
            assert 1 <= train(db, options=f"{way}, max_rules => {most}").hypotheses <= most


@pytest.mark.parametrize("limit", [1, 2, 5, 12, 50])
def test_a_limit_on_the_rules_never_lengthens_an_exact_model(db, limit):
    db.execute(f"""
        CREATE TABLE members_{limit} AS SELECT age, plan, age < 30 AND plan = 'monthly' AS churned
        FROM generate_series(18, 77) age, unnest('{{monthly,yearly}}'::text[]) plan,
            generate_series(1, 9);
        SELECT vkf_train('exact_{limit}', 'members_{limit}', 'churned', max_rules => {limit})""")
    rules = db.column(f"SELECT rule FROM vkf_rules('exact_{limit}')")
    assert rules == ["age < 30 AND plan = 'monthly'"]
