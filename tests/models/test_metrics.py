"""vkf_metrics, vkf_gains and vkf_confusion against their definitions, with ties and weights."""

import math
import random

import pytest

from support import expect_error
from support.loans import create_loans, train

PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0"""
OF_CLASSES = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]


def share(part, whole):
    return part / whole if whole else None


def weight_of(rows, condition=lambda actual, predicted: True):
    return sum(weight for actual, predicted, weight in rows if condition(actual, predicted))


def of_one_class(rows, name):
    both = weight_of(rows, lambda a, p: a == p == name)
    actual = weight_of(rows, lambda a, p: a == name)
    predicted = weight_of(rows, lambda a, p: p == name)
    return [share(both, predicted), share(both, actual), share(2 * both, actual + predicted)]


def of_classes(rows, positive=None):
    present = {row[0] for row in rows}
    each = [of_one_class(rows, it) for it in present | {row[1] for row in rows} - {None}]
    means = [sum(it or 0 for it in values) / len(each) for values in zip(*each, strict=True)]
    values = [
        weight_of(rows, lambda a, p: a == p) / weight_of(rows),
        sum(of_one_class(rows, it)[1] for it in present) / len(present),
        *(means if positive is None else of_one_class(rows, positive)),
    ]
    return dict(zip(OF_CLASSES, values, strict=True))


def of_scores(rows):
    hits, others = ([(p, w) for a, p, w in rows if a == side] for side in [True, False])
    pairs = [(v * w, (p > q) + (p == q) / 2) for p, v in hits for q, w in others]

    def precision(least):
        return weight_of(rows, lambda a, p: a and p >= least) / weight_of(
            rows, lambda a, p: p >= least
        )

    return {
        "auc": share(sum(w * won for w, won in pairs), sum(w for w, _ in pairs)),
        "average_precision": share(sum(w * precision(p) for p, w in hits), sum(w for _, w in hits)),
    }


def of_probabilities(rows):
    loss = sum(-w * math.log(max(p if a else 1 - p, 1e-15)) for a, p, w in rows)
    decided = of_classes([(a, p > 0.5, w) for a, p, w in rows], True)
    return of_scores(rows) | decided | {"log_loss": loss / weight_of(rows)}


def of_values(rows):
    def mean(term):
        return sum(w * term(a, p) for a, p, w in rows) / weight_of(rows)

    average, squared = mean(lambda a, p: a), mean(lambda a, p: (a - p) ** 2)
    r2 = 1 - squared / mean(lambda a, p: (a - average) ** 2) if len(rows) > 1 else None
    return {"rmse": squared**0.5, "mae": mean(lambda a, p: abs(a - p)), "r2": r2, "d2": r2}


# The true and the predicted value, and the metrics that they define.
KINDS = {
    "probability": ("event", "chance", of_probabilities),
    "score": ("event", "round(900 * chance)::integer - 1000", of_scores),
    "decision": ("event", "(chance > 0.4)::text", lambda rows: of_classes(as_text(rows), "true")),
    "class": ("grade", "guess", of_classes),
    "value": ("amount", "estimate", of_values),
    "far from zero": ("amount + 1e9", "estimate + 1e9", of_values),
}


def as_text(rows):
    return [(str(a).lower(), p, w) for a, p, w in rows]


def create_groups(db):
    """Groups of 1 to 60 rows. The small ones lack classes."""
    rng = random.Random(1)
    db.execute("""
        CREATE TABLE t (part integer, event boolean, chance float8, grade text, guess text,
            amount float8, estimate float8, weight float8)""")
    with db.connection.cursor().copy("COPY t FROM STDIN") as copy:
        rows = [part for part in range(1, 61) for _ in range(part)]
        for part in rng.sample(rows, len(rows)):
            chance, amount = round(rng.random(), part % 3 + 1), rng.gauss(0, 50)
            classes = [rng.choice("abcd"), rng.choice([*"abcde", None])]
            amounts = [amount, amount + rng.gauss(5, 20)]
            weight = rng.choice([0.25, 1, 1, 7.3])
            copy.write_row([part, rng.random() < chance, chance, *classes, *amounts, weight])


def defined(row):
    counts = ["rows", "undetermined", "contradictory"]
    return {k: v for k, v in row.items() if v is not None and k not in counts}


@pytest.mark.parametrize("weight", ["", ", weight"], ids=["plain", "weighted"])
def test_each_group_has_the_metrics_of_its_rows_in_any_plan(db, weight):
    create_groups(db)
    plans = {"HashAggregate": "", "GroupAggregate": "SET enable_hashagg = off", "Partial": PARALLEL}
    for actual, predicted, naive in KINDS.values():
        groups = {}
        for part, *row in db.rows(f"SELECT part, {actual}, {predicted} {weight or ', 1'} FROM t"):
            groups.setdefault(part, []).append(row)
        expected = {part: defined(naive(rows)) for part, rows in groups.items()}
        query = (
            f"SELECT part, to_jsonb(vkf_metrics({actual}, {predicted} {weight})) FROM t GROUP BY 1"
        )
        db.execute("RESET ALL; ANALYZE t")
        for node, setting in plans.items():
            db.execute(setting)
            assert node in "".join(db.column(f"EXPLAIN {query}"))
            for part, found in db.rows(query):
                assert found["rows"] == part
                assert defined(found) == pytest.approx(expected[part], rel=1e-6), (actual, part)


def metrics(db, arguments, values):
    query = f"SELECT to_jsonb(vkf_metrics({arguments})) FROM (VALUES {values}) v (a, p)"
    return db.value(query)


def test_it_agrees_with_vkf_evaluate(db):
    create_loans(db)
    create_loans(db, "losses", way="quantity")
    db.execute("ALTER TABLE loans ADD w integer; UPDATE loans SET w = age::integer % 4")
    train(db, options="weights => 'w'")
    train(db, "losses", "quantity", model="q")
    for model, source, arguments in [
        ("m", "loans", "bad, vkf_predict_proba('m', r.*, true), w"),
        ("q", "losses", "loss, vkf_predict_value('q', r.*)"),
    ]:
        expected = db.value(f"SELECT to_jsonb(vkf_evaluate('{model}', '{source}'))")
        found = db.value(f"SELECT to_jsonb(vkf_metrics({arguments})) FROM {source} r")
        assert found == pytest.approx(expected)


def test_whole_numbers_are_read_in_every_way_that_they_allow(db):
    chances = metrics(db, "a, p", "(1, 0.9), (0, 0.2), (1, 0.4)")
    assert (chances["auc"], chances["recall"], chances["mae"]) == pytest.approx((1, 0.5, 0.3))
    grades = metrics(db, "a, p", "(1, 1), (2, 3), (3, 3), (0, 0)")
    assert (grades["accuracy"], grades["mae"], grades["auc"]) == (0.75, 0.25, None)
    assert metrics(db, "a, p", "(1, 1), (1, 0), (0, 0)")["precision"] == 1
    many = "SELECT (vkf_metrics(i, i + 2)).* FROM generate_series(1, 20000) i"
    assert (db.row(many).accuracy, db.row(many).rmse) == (None, 2)


def test_equal_values_are_one_class(db):
    db.execute("CREATE EXTENSION citext")
    for values in [
        "(2.0, '2'), (2.00, '2.0'), (3, '2')",
        "('Yes'::citext, 'yes'), ('YES', 'yes'), ('no', 'yes')",
        "(2::money, '2'), (2::money, '2.00'), (3::money, '2')",
    ]:
        found = metrics(db, "a, p", values)
        assert (found["accuracy"], found["recall"]) == pytest.approx((2 / 3, 0.5)), values
    assert metrics(db, "a, p", "(2.5::money, 2.0), (4::money, 4.5)")["mae"] == 0.5


def test_missing_values_and_literals(db):
    found = metrics(db, "a, p", "(1.5, 2.5), (NULL, 1), (1, NULL), ('NaN', 1), (1, 'NaN')")
    assert (found["rows"], found["mae"], found["r2"]) == (1, 1, None)
    found = metrics(db, "a, p", "('a', 'a'), ('b', NULL), (NULL, 'a')")
    assert (found["rows"], found["undetermined"], found["accuracy"]) == (2, 1, 0.5)
    assert metrics(db, "a, p", "(1, 'infinity'::float8), (2, 2)")["rmse"] is None
    assert metrics(db, "a, 'x', p", "('x', 3), ('y', 1), ('z', 0)")["accuracy"] == 0.75
    assert metrics(db, "a, 0.5, '2'", "(true, 0), (false, 0)")["auc"] == 0.5
    assert metrics(db, "'x', 'x'", "(1, 1)")["accuracy"] == 1
    assert metrics(db, "NULL, NULL", "(1, 1)")["rows"] == 0
    nothing = db.value("SELECT to_jsonb(vkf_metrics(true, 0.5)) WHERE false")
    assert nothing["rows"] == 0 and not defined(nothing)


def test_a_window_has_the_metrics_of_each_frame(db):
    create_groups(db)
    call = "vkf_metrics(event, chance)"
    for frame, rows in [
        ("", "part <= a.part"),
        ("RANGE 2 PRECEDING", "a.part - part IN (0, 1, 2)"),
    ]:
        assert db.value(f"""
            SELECT bool_and(m IS NOT DISTINCT FROM (SELECT {call} FROM t WHERE {rows}))
            FROM (SELECT DISTINCT part, {call} OVER (ORDER BY part {frame}) m FROM t) a""")


@pytest.mark.parametrize(
    ("arguments", "sqlstate", "text"),
    [
        ("i::text, 0.5", "42804", "a condition and its probability"),
        ("i::text, '{}'::jsonb", "42804", "type jsonb"),
        ("i, true", "42804", "type boolean"),
        ("i, i, -1", "22003", "weights"),
        ("i, i, 'NaN'", "22003", "weights"),
        ("i, i, NULL", "22004", "weights"),
        ("i::text, i::text", "54000", "too many classes"),
    ],
)
def test_what_cannot_be_measured_is_an_error(db, arguments, sqlstate, text):
    with expect_error(sqlstate, text):
        db.execute(f"SELECT vkf_metrics({arguments}) FROM generate_series(1, 20000) i")


def test_memory_follows_the_distinct_scores_and_not_the_rows_or_groups(db):
    db.execute("""
        SET vkf.max_memory = '2MB'; SET work_mem = '256kB'; SET enable_sort = off;
        CREATE TABLE t AS SELECT i, i % 3 = 0 AS event, i * 7919::bigint % 200003 / 200003::float8 p
        FROM generate_series(1, 200000) i""")
    with expect_error("53400", "Round the probabilities"):
        db.execute("SELECT vkf_metrics(event, p) FROM t")
    rounded = "SELECT (vkf_metrics(event, round(p * 1000) / 1000)).auc FROM t"
    exact = """
        SELECT (sum(place) FILTER (WHERE event) - sum(event::integer) ^ 2 / 2)
            / sum(event::integer) / sum((NOT event)::integer)
        FROM (SELECT event,
                rank() OVER (ORDER BY r) - 1 + count(*) OVER (PARTITION BY r) / 2.0 place
            FROM (SELECT event, round(p * 1000) r FROM t) a) b"""
    assert db.value(rounded) == pytest.approx(db.value(exact), abs=1e-12)
    for arguments in ["event, p", "i, p", "event, (p > 0.5)::text"]:
        query = (
            f"SELECT sum((m).rows) FROM (SELECT vkf_metrics({arguments}) m FROM t GROUP BY i / 2) g"
        )
        assert db.value(query) == 200000


@pytest.mark.parametrize("weights", [False, True])
def test_gains_and_confusion_count_what_a_threshold_flags(db, weights):
    create_loans(db)
    db.execute("ALTER TABLE loans ADD w float8 DEFAULT 1")
    if weights:
        db.execute("UPDATE loans SET w = age::integer % 5 * 0.3")
    train(db, options="max_rules => 12, weights => 'w'" if weights else "max_rules => 12")
    for positive in ["true", "false"]:
        rows = db.rows(
            "SELECT bad::text = %s, vkf_predict_proba('m', l.*, %s::text), w"
            " FROM loans l WHERE w > 0",
            [positive, positive],
        )
        total, hits, expected = weight_of(rows), weight_of(rows, lambda a, p: a), []
        for least in sorted({row[1] for row in rows}, reverse=True):
            flagged = [row for row in rows if row[1] >= least]
            size, found = weight_of(flagged), weight_of(flagged, lambda a, p: a)
            rates = [found / size, found / hits, found / size / (hits / total)]
            expected.append(pytest.approx((least, size, found, size - found, *rates), abs=1e-9))
        gains = f"SELECT * FROM vkf_gains('m', 'loans', '{positive}', steps => %s)"
        every = db.rows(gains, [None])
        assert 10 < len(every) < len(rows) and list(map(tuple, every)) == expected
        for steps in [1, 4, 10, 2**31 - 1]:
            shares = [k / steps for k in range(1, steps + 1)] if steps < 99 else None
            first = [
                next(it for it in every if it.flagged >= s * total - 1e-7) for s in shares or []
            ]
            assert db.rows(gains, [steps]) == (sorted(set(first), reverse=True) or every)
        cutoff = every[len(every) // 2]
        cells = db.rows(
            "SELECT actual = %s, weight FROM vkf_confusion('m', 'loans', positive => %s,"
            " threshold => %s) WHERE predicted = %s",
            [positive, positive, cutoff.threshold, positive],
        )
        counts = {True: cutoff.true_positives, False: cutoff.false_positives}
        assert dict(cells) == pytest.approx(counts)


def test_gains_need_a_probability_and_a_class(db):
    create_loans(db)
    create_loans(db, "losses", way="quantity")
    db.execute("CREATE TABLE three AS SELECT debt, (debt / 40)::integer grade FROM loans")
    db.execute("SELECT vkf_train('grades', 'three', 'grade')")
    train(db)
    train(db, "losses", "quantity", model="q")
    for call, sqlstate, text in [
        ("'grades', 'three'", "22023", 'need "positive"'),
        ("'m', 'loans', 'maybe'", "22023", "does not exist"),
        ("'m', 'loans', steps => 0", "22023", "at least 1"),
        ("'q', 'losses'", "42809", "quantity"),
    ]:
        with expect_error(sqlstate, text):
            db.execute(f"SELECT vkf_gains({call})")
    assert db.value("SELECT max(recall) FROM vkf_gains('grades', 'three', '1')") == 1
    db.execute("DELETE FROM loans WHERE bad")
    assert db.row("SELECT precision, recall, lift FROM vkf_gains('m', 'loans', steps => 1)") == (
        0,
        None,
        None,
    )
    db.execute("DELETE FROM loans")
    assert db.rows("SELECT * FROM vkf_gains('m', 'loans')") == []


@pytest.mark.parametrize("actual", ["a::integer", "a::integer::numeric(2, 1)", "a"])
@pytest.mark.parametrize("predicted", ["p::text", "p::integer::text"])
def test_truth_values_agree_however_they_are_spelled(db, actual, predicted):
    rows = "(VALUES (true, true), (true, false), (false, false), (false, false)) v (a, p)"
    found = f"SELECT vkf_metrics({actual}, {predicted}) AS m FROM {rows}"
    assert db.row(f"SELECT (m).accuracy, (m).recall FROM ({found}) found") == (0.75, 0.5)
