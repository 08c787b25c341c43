"""`vkf_segments`."""

import itertools
import math

import pytest

from support import expect_error
from support.agreement import UNIFORM
from support.values import ODD_SETTINGS

TRAITS = """
    (18 + 60 * u(i, 'a'))::integer AS age, 1000 * round(90 * u(i, 'b')) AS income,
    chr(97 + floor(8 * u(i, 'c'))::integer) AS region, u(i, 'd') < 0.5 AS online,
    CASE WHEN u(i, 'e') > 0.1 THEN u(i, 'f') END AS gappy"""


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


def create(db, target, traits=TRAITS, rows=6000, name="t", first=1):
    db.execute(f"""
        CREATE TABLE {name} AS SELECT r.*, {target} AS y
        FROM generate_series({first}, {first + rows - 1}) i, LATERAL (SELECT {traits}) r""")


def segments(db, options="", source="t"):
    return db.rows(f"SELECT * FROM vkf_segments('{source}', 'y'{options and ', '}{options})")


def check_counts(db, found, value="y::integer"):
    overall = db.value(f"SELECT avg({value})::float8 FROM t")
    with db.connect() as odd:
        odd.execute(ODD_SETTINGS + "; SET search_path = ''; RESET extra_float_digits")
        for it in found:
            counted = f"SELECT count(y), avg({value})::float8 FROM public.t WHERE {it.rule}"
            assert odd.row(counted) == (it.rows, pytest.approx(it.rate)), it.rule
            assert it.lift == pytest.approx(it.rate / overall)
            assert it.rate_low <= it.rate <= it.rate_high


PLANTED = [
    "age >= 30 AND age < 45 AND online",
    "income < 20000 AND region IN ('b', 'e') AND NOT online",
]


def test_planted_segments_of_a_class_are_found_with_their_thresholds(db):
    chance = f"CASE WHEN {PLANTED[0]} THEN 0.6 WHEN {PLANTED[1]} THEN 0.7 ELSE 0.1 END"
    create(db, f"u(i, 'y') < {chance}")
    found = segments(db)
    assert [it.rule for it in found] == PLANTED
    assert {it[-1] for it in found} == {"true"}
    assert found[0].rate_low < 0.6 < found[0].rate_high
    check_counts(db, found)
    assert segments(db, "top => 1") == found[:1]
    assert [it.rule for it in segments(db, "max_conditions => 1, top => 1")] == [
        "age >= 30 AND age < 45"
    ]
    assert all(it.rows >= 1000 for it in segments(db, "min_support => 1000"))
    assert all("online" not in it.rule for it in segments(db, "exclude => '{online}'"))
    assert segments(db, "features => '{gappy}'") == []
    db.execute("CREATE VIEW shuffled AS SELECT * FROM t ORDER BY gappy; SET vkf.max_threads = 1")
    assert [it.rule for it in segments(db, source="shuffled")] == PLANTED


def test_a_quantity_stands_out_either_way(db):
    shift = f"CASE WHEN {PLANTED[0]} THEN 50 WHEN {PLANTED[1]} THEN -60 ELSE 0 END"
    create(db, f"(1000 + {shift} + 150 * u(i, 'y'))::integer")
    found = segments(db)
    assert [(it.rule, it.lift > 1) for it in found] == list(
        zip(PLANTED, [True, False], strict=True)
    )
    check_counts(db, found)


@pytest.mark.parametrize(
    ("value", "condition", "said"),
    [
        ("nullif(i % 5, 0)", "x IS NULL", "x IS NULL"),
        ("nullif(i % 5, 0) + 0.5", "x > 3", "x >= "),
        ("CASE WHEN i % 7 > 0 THEN u(i, 'x') ELSE 'NaN' END", "x > 0.8 AND x < 2", "nullif(x"),
        ("(ARRAY['it''s', 'b', NULL, 'd'])[1 + i % 4]", "x = 'it''s'", "x = 'it''s'"),
        ("(i % 40)::money", "x >= 30::money", "x::numeric >= 30"),
        ("(i % 40)::text", "x::integer >= 30", "x::numeric END >= 30"),
        ("date '2020-01-01' + i % 900", "extract(isodow FROM x) = 7", "isodow FROM x) >= 7"),
        ("ARRAY[u(i, 'p'), u(i, 'q')]", "x[2] >= 0.8", "x[2] >= 0.8"),
        ("ARRAY['t' || i % 50, 'u' || i % 3]", "'t7' = ANY (x)", "'t7' = ANY (x)"),
        (
            "(ARRAY['tv', 'help'])[1 : 1 + sign(i % 4)]",
            "cardinality(x) = 1",
            "ANY (x)) IS NOT TRUE",
        ),
        ("jsonb_build_object('k' || i % 3, i % 10)", "x @? '$.k1 ? (@ >= 6)'", '"k1" ? (@ >= 6)'),
        (
            "'Please ' || (ARRAY['refund', 'send', 'check'])[1 + i % 3] || ' my order ' || i",
            "x LIKE '%refund%'",
            "@@ 'refund'",
        ),
    ],
)
def test_every_scale_gives_exact_rules(db, value, condition, said):
    traits = f"{value} AS x, u(i, 'o') AS other"
    create(db, f"u(i, 'y') < CASE WHEN {condition} THEN 0.8 ELSE 0.1 END", traits, 3000)
    [found] = segments(db)
    assert said in found.rule
    assert found.rows == db.value(f"SELECT count(*) FROM t WHERE {condition}")
    check_counts(db, [found])


@pytest.mark.parametrize(
    "target", ["random() < 0.3", "random() < 0.01", "exp(3 * random() + 2 * random())"]
)
def test_noise_has_no_segments(db, target):
    create(db, "true", rows=1000)
    db.execute("""
        CREATE TABLE noise AS TABLE t;
        ALTER TABLE noise DROP y; SELECT setseed(0)""")
    alarms = 0
    for _ in range(100):
        db.execute(f"DROP TABLE t; CREATE TABLE t AS SELECT *, {target} AS y FROM noise")
        alarms += bool(segments(db))
    assert alarms <= 5


def test_segments_overlap_little_and_hold_on_new_rows(db):
    target = "u(i, 'y') < 1 / (1 + exp(age / 20.0 - income / 3e4 - online::integer))"
    create(db, target, rows=4000)
    create(db, target, rows=40000, name="fresh", first=10000)
    found, earlier = segments(db, "top => 10"), "false"
    assert len(found) >= 2
    overall = db.value("SELECT avg(y::integer)::float8 FROM fresh")
    for it in found:
        query = (
            f"SELECT avg(y::integer)::float8, avg(({earlier})::integer) FROM fresh WHERE {it.rule}"
        )
        rate, overlap = db.row(query)
        assert max(overall, it.rate_low) < rate < it.rate_high
        assert overlap < 0.4
        earlier += f" OR {it.rule}"


def test_the_best_segment_is_as_good_as_any_of_an_exhaustive_search(db):
    traits = ", ".join(f"floor(3 * u(i, '{it}'))::text || 'x' AS {it}" for it in "abcde")
    chance = "u(0, a || b) * u(0, b || c || 'x') + u(0, d || e) / 4"
    create(db, f"u(i, 'y') < {chance}", traits, 20000)
    overall = db.value("SELECT avg(y::integer)::float8 FROM t")
    sets = ", ".join(
        f"({', '.join(it)})" for n in (1, 2, 3) for it in itertools.combinations("abcde", n)
    )
    best = db.value(f"""
        SELECT sqrt(count(*)) * (avg(y::integer) - {overall})::float8 FROM t
        GROUP BY GROUPING SETS ({sets}) ORDER BY 1 DESC LIMIT 1""")
    [found] = segments(db, "top => 1")
    assert math.sqrt(found.rows) * (found.rate - overall) >= best * (1 - 1e-9)


def test_copies_and_rows_beyond_a_sample_are_counted(db):
    create(db, f"u(i, 'y') < CASE WHEN {PLANTED[0]} THEN 0.6 ELSE 0.1 END")
    [once] = segments(db)
    db.execute("INSERT INTO t SELECT t.* FROM t, generate_series(1, 2)")
    db.execute("INSERT INTO t (age, online) VALUES (35, true)")
    [thrice] = segments(db)
    assert thrice[:6] == (once.rule, 3 * once.rows, *map(pytest.approx, once[2:6]))
    db.execute("UPDATE t SET gappy = random(); SET vkf.max_memory = '1MB'")
    db.notices.clear()
    found = segments(db)
    assert any("on a sample" in it for it in db.notices)
    assert found[0].rows == thrice.rows
    check_counts(db, found)


def test_the_class_is_named_or_goes_without_saying(db):
    create(db, "CASE WHEN age < 30 THEN 1 WHEN age < 70 THEN 2.00 ELSE 3 END", rows=600)
    assert [(it.rule, it.rate) for it in segments(db, "class => '2'")] == [
        ("age >= 30 AND age < 70", 1)
    ]
    db.execute("CREATE VIEW flags AS SELECT age, (y = 1)::integer AS y FROM t")
    assert [it.rule for it in segments(db, source="flags")] == ["age < 30"]
    db.execute("DROP VIEW flags; ALTER TABLE t ALTER y TYPE text")
    for options, code, message in [
        ("", "22023", "more than two classes"),
        ("class => '4'", "22023", '"4"'),
        ("class => '1', top => 0", "22023", "top"),
        ("class => '1', top => 101", "54000", "top"),
        ("class => '1', max_conditions => 11", "54000", "max_conditions"),
        ("class => '1', min_support => 0", "22023", "min_support"),
        ("class => '1', features => '{nope}'", "42703", "nope"),
    ]:
        with expect_error(code, message):
            segments(db, options)


@pytest.mark.parametrize("target", ["i % 2 = 0", "7", "i * 1e90", "i * 1e-130"])
def test_tiny_and_constant_tables_have_none(db, target):
    for rows in [2, 3, 5]:
        db.execute("DROP TABLE IF EXISTS t")
        create(db, target, rows=rows)
        assert segments(db) == []


@pytest.mark.parametrize(
    ("value", "scale", "condition"),
    [
        ("'c' || i % 10", '{"taxonomy": {"c7": ["hi"], "c8": ["hi"]}}', "x IN ('c7', 'c8')"),
        ("'c' || i % 3", '{"order": ["c2", "c0", "c1"]}', "x <> 'c2'"),
        ("CASE WHEN i % 4 > 0 THEN 'X' END", '"flag"', "x IS NULL"),
        ("i % 4 = 0", '"flag"', "x"),
        ("i % 50", '{"cuts": [10, 40]}', "x >= 40"),
    ],
)
def test_scales_on_request_give_exact_rules(db, value, scale, condition):
    create(db, condition, f"{value} AS x, u(i, 'o') AS other", 3000)
    [found] = segments(db, f"""class => 'true', scales => '{{"x": {scale}}}'""")
    assert (found.rows, found.rate) == (db.value("SELECT count(*) FROM t WHERE y"), 1)
    check_counts(db, [found])


def test_two_columns_that_tell_only_together_are_found(db):
    for first in range(0, 25000, 5000):
        db.execute("DROP TABLE IF EXISTS t")
        create(db, "p <> online", f"{TRAITS}, u(i, 'p') < 0.5 AS p", 3000, first=first)
        found = segments(db)
        assert sorted(it.rule for it in found) == ["NOT online AND p", "online AND NOT p"]


def test_a_heavy_tail_does_not_hide_a_shift(db):
    normal = "sqrt(-2 * ln(1 - u(i, 'r'))) * cos(2 * pi() * u(i, 's'))"
    for first in [0, 20000, 40000]:
        db.execute("DROP TABLE IF EXISTS t")
        create(db, f"exp(2 * {normal}) * (1 + 2 * online::integer)", rows=10000, first=first)
        assert any("online" in it.rule for it in segments(db))


def test_bounds_allow_for_labels_that_were_picked_among_many(db):
    traits = "floor(100 * u(i, 'l')) AS l, u(i, 'a') AS a"
    for first in range(0, 36000, 3000):
        db.execute("DROP TABLE IF EXISTS t; SET statement_timeout = '10s'")
        create(db, "u(i, 'y') < CASE WHEN l < 40 THEN 0.5 ELSE 0.1 END", traits, 3000, first=first)
        found = segments(db, """scales => '{"l": "nominal"}'""")
        assert found
        assert max(it.rate_low for it in found) < 0.5
        db.execute("UPDATE t SET y = u((1e6 * a)::integer, 'y') < 0.1 + 0.3 * round(a)")
        assert segments(db, """scales => '{"l": "nominal"}'""")[0].rule.startswith("a >= 0.")


@pytest.mark.parametrize(("customers", "rows"), [(1500, 4), (400, 12), (40, 500)])
def test_the_luck_of_customers_is_no_segment(db, customers, rows):
    db.execute(f"""
        SELECT setseed(0);
        CREATE TABLE months AS SELECT customer_id, month, income, age, late
        FROM (SELECT customer_id, round(100 * random()) AS income, round(60 * random()) AS age,
                  random() < 0.3 AS late
              FROM generate_series(1, {customers}) customer_id) c,
            generate_series(1, {rows}) month""")
    assert db.rows("SELECT rule FROM vkf_segments('months', 'late')") == []
    assert any('groups by column "customer_id"' in notice for notice in db.notices)
