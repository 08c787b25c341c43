"""What holds for the effects and the reasons of any model "m", on the rows of any table."""

from math import log

import pytest

ORDERED = "FROM {} r ORDER BY r.ctid"


def selected(db, rules, source):
    """For each row, whether each rule selects it."""
    db.execute("SET jit = off")
    flags = ", ".join(f"({rule}) IS TRUE" for rule in rules)
    return db.column(f"SELECT ARRAY[{flags}]::boolean[] {ORDERED.format(source)}")


def scores(db, source, of_class=None):
    """For each row, the weights of one class, or of the quantity."""
    name = "NULL" if of_class is None else f"'{of_class}'"
    return db.column(f"""
        SELECT (SELECT sum(weight) FROM vkf_explain('m', r.*) e
            WHERE e.class IS NOT DISTINCT FROM {name}) {ORDERED.format(source)}""")


def log_odds(db, source, of_class):
    chances = db.column(f"SELECT vkf_predict_proba('m', r.*) {ORDERED.format(source)}")
    return [log(it.pop(of_class) / sum(it.values())) for it in chances]


def differences(first, second):
    return [a - b for a, b in zip(first, second, strict=True)]


def constant(values, tolerance=1e-9):
    assert values == pytest.approx([values[0]] * len(values), abs=tolerance)
    return values[0]


def summed(db, lines, source):
    """For each row, the sum of the amounts of the (rule, amount) pairs that select it."""
    rules, amounts = zip(*lines, strict=True)
    return [
        sum(amount for amount, holds in zip(amounts, flags, strict=True) if holds)
        for flags in selected(db, rules, source)
    ]


def effects(db, source, of_class=None):
    """For each row, the sum of its effects."""
    query = "SELECT rule, effect FROM vkf_effects('m') WHERE class IS NOT DISTINCT FROM %s::text"
    return summed(db, db.rows(query, [of_class]), source)


def check_shares(db, source, weight="1", tolerance=1e-12):
    """The shares are those of the rows, and each row is in one bin of each effect."""
    lines = db.rows("""
        SELECT rule, share FROM vkf_effects('m')
        WHERE class IS NOT DISTINCT FROM (SELECT min(class) FROM vkf_effects('m'))""")
    flags = selected(db, [line.rule for line in lines], source)
    weights = db.column(f"SELECT ({weight})::float8 {ORDERED.format(source)}")
    for (rule, share), holds in zip(lines, zip(*flags, strict=True), strict=True):
        part = sum(it for it, flag in zip(weights, holds, strict=True) if flag) / sum(weights)
        assert share == pytest.approx(part, abs=tolerance), rule
    assert {sum(row) for row in flags} == {round(sum(line.share for line in lines))}


def reasons(db, source, of_class=None):
    """For each row, the sum of its reasons."""
    name = "NULL" if of_class is None else f"'{of_class}'"
    return db.column(f"""
        SELECT (SELECT coalesce(sum(contribution), 0) FROM vkf_reasons('m', r.*, {name}, NULL))
        {ORDERED.format(source)}""")


def check_reasons_hold(db, source):
    """Each reason is true of its row."""
    shown = db.rows(f"""
        SELECT reason, array_agg(r.ctid)::text AS places
        FROM {source} r, vkf_reasons('m', r.*, top => NULL) GROUP BY 1""")
    assert shown
    for reason, places in shown:
        wrong = f"ctid = ANY ('{places}') AND ({reason}) IS NOT TRUE"
        assert not db.value(f"SELECT count(*) FROM {source} WHERE {wrong}"), reason


def make_additive(db):
    db.execute("""
        DELETE FROM m WHERE id IN (
            SELECT id FROM vkf_rules('m') JOIN vkf_attributes('m') ON get_bit(premise, bit) = 1
            GROUP BY 1 HAVING count(DISTINCT column_name) > 1)""")
