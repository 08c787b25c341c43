"""Looked-up columns that were overwritten after the cut-off, and fixed traits that only seem so."""

import pytest

from support.shops import create_shop, derived, train_shop

LEAVES = "timestamp '2024-01-01' + 600 * chance(customer_id, 5) * interval '1 day'"
HAS_LEFT = f"{LEAVES} < '2025-01-01'"
CLOSED_AT = f"CASE WHEN {HAS_LEFT} THEN {LEAVES} END"
LAST_ORDER = "(SELECT max(placed_at) FROM orders o WHERE o.customer_id = c.customer_id)"
LONG_AGO = "timestamp '2023-12-01'"
SOME_DAY = "timestamp '2024-01-01' + 365 * chance(customer_id, 11) * interval '1 day'"
ONE_NIGHT = "timestamp '2024-11-05' + customer_id * interval '1 second'"
IS_THIRD = "mod(customer_id, 3) = 0"


@pytest.fixture(scope="module")
def db(module_db):
    create_shop(module_db, 1500)
    return module_db


@pytest.fixture(autouse=True)
def undone(db):
    with db.connection.transaction(force_rollback=True):
        yield


def add(db, value, moment, date="updated_at"):
    db.execute(f"""
        ALTER TABLE customers ADD trait text, ADD {date} timestamp;
        UPDATE customers c SET trait = {value}, {date} = {moment}""")


def overwritten(db, options=""):
    db.notices.clear()
    train_shop(db, f", max_rules => 8{options}")
    return [it.split('"')[1] for it in db.notices if "overwritten" in it]


STATUS = f"CASE WHEN {HAS_LEFT} THEN 'closed' ELSE 'open' END"


@pytest.mark.parametrize(
    ("value", "moment", "date"),
    [
        (STATUS, f"coalesce({CLOSED_AT}, {LONG_AGO})", "updated_at"),
        (STATUS, CLOSED_AT, "closed_at"),
        (f"CASE WHEN {HAS_LEFT} THEN 'reason ' || mod(customer_id, 7) END", CLOSED_AT, "modified"),
    ],
)
def test_a_column_that_was_written_at_a_later_change_is_left_out(db, value, moment, date):
    honest = train_shop(db, ", max_rules => 8").score
    add(db, value, moment, date)
    assert overwritten(db) == ["customers.trait"]
    assert db.value("SELECT score FROM vkf_models") == pytest.approx(honest, abs=0.01)
    assert not [it for it in derived(db) if "trait" in it]
    assert overwritten(db, f", exclude => '{{customers.{date}}}'") == []
    assert [it for it in derived(db) if "trait" in it]


def test_a_number_is_left_out_too(db):
    add(db, f"CASE WHEN {HAS_LEFT} THEN 0 ELSE customer_id END", CLOSED_AT)
    db.execute("ALTER TABLE customers ALTER trait TYPE numeric USING trait::numeric")
    assert overwritten(db) == ["customers.trait"]


def test_a_value_that_no_unchanged_row_has_is_found_among_other_changes(db):
    add(db, STATUS, f"coalesce({CLOSED_AT}, CASE WHEN {IS_THIRD} THEN {SOME_DAY} END)")
    db.execute(f"DELETE FROM examples WHERE {LEAVES} < cutoff")
    assert overwritten(db) == ["customers.trait"]


@pytest.mark.parametrize(
    ("value", "moment", "date"),
    [
        pytest.param("country", LAST_ORDER, "updated_at", id="touched by orders"),
        pytest.param(
            "(chance(customer_id, 4) + chance(customer_id, 12) / 2 > 0.75)::text",
            LAST_ORDER,
            "updated_at",
            id="a trait of the busy",
        ),
        pytest.param(
            f"(chance(customer_id, 4) > 0.6 AND NOT {HAS_LEFT})::text",
            LAST_ORDER,
            "updated_at",
            id="a trait of those who are always touched",
        ),
        pytest.param(
            IS_THIRD,
            f"CASE WHEN {IS_THIRD} THEN {LAST_ORDER} ELSE {LONG_AGO} END",
            "updated_at",
            id="only one channel touches",
        ),
        pytest.param(
            IS_THIRD,
            f"CASE WHEN {IS_THIRD} THEN {ONE_NIGHT} ELSE {SOME_DAY} END",
            "updated_at",
            id="a bulk update",
        ),
        pytest.param(
            "country",
            f"CASE WHEN country = 'country 0' THEN {LONG_AGO} ELSE {SOME_DAY} END",
            "updated_at",
            id="a closed market",
        ),
        pytest.param("country", CLOSED_AT, "closed_at", id="beside closures"),
        pytest.param(
            IS_THIRD, f"CASE WHEN {IS_THIRD} THEN {SOME_DAY} END", "contract_ends", id="a contract"
        ),
    ],
)
def test_a_fixed_trait_stays(db, value, moment, date):
    add(db, value, moment, date)
    assert overwritten(db) == []
    assert any(f'leaving out "customers.{date}"' in it for it in db.notices)
