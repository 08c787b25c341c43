"""Dates and timestamps by their hour, weekday, day and month."""

import json

import pytest

from support import expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_listed_rules,
    check_model,
    check_shown_rules,
    first_reason,
    rules,
    scales,
    train,
)
from support.values import VALUES

MOMENT = "timestamp '2021-01-01' + u(i, 't') * interval '1000 days'"


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(f"{UNIFORM}; SET TimeZone = 'UTC'")


def create(db, sql_type, target, zone="UTC", moment=MOMENT):
    db.execute(f"""
        CREATE TABLE t AS SELECT (l AT TIME ZONE '{zone}')::{sql_type} AS at, {target} AS y
        FROM generate_series(1, 3000) i, LATERAL (SELECT {moment}) v (l)""")


@pytest.mark.parametrize(
    ("field", "name"), [("hour", "hour"), ("isodow", "weekday"), ("day", "day"), ("month", "month")]
)
def test_each_part_is_learned_and_named(db, field, name):
    create(db, "timestamptz", f"extract({field} FROM l) >= 6")
    assert train(db).accuracy > 0.995
    assert db.notices == []
    assert rules(db)[0].startswith(f"extract({field} FROM at AT TIME ZONE 'UTC') ")
    reason = first_reason(db, f"extract({field} FROM at)")
    assert reason[:2] == (f"at ({name})", reason.shown)
    assert f"the {name} of <b><bdi>at</bdi></b> in UTC is" in db.value("SELECT vkf_report('m')")
    assert db.rows("SELECT * FROM vkf_importance('m')") == [("at", pytest.approx(1))]
    db.execute("CREATE VIEW later AS SELECT * FROM t WHERE NOT y")
    drift = dict(db.rows("SELECT column_name, psi FROM vkf_drift('m', 'later')")[:-1])
    assert max(drift, key=drift.get) == f"at ({name})"


@pytest.mark.parametrize(
    ("sql_type", "zone"),
    [("date", None), ("timestamp", None), ("timestamptz", None), ("timestamptz", "Asia/Tokyo")],
)
@pytest.mark.parametrize("has_nulls", [False, True])
def test_the_parts_are_exact_sql(db, sql_type, zone, has_nulls):
    parts = " + ".join(f"extract({it} FROM l)" for it in ["hour", "isodow", "day", "month"])
    create(db, sql_type, f"{parts} + i / 1e4 + (l > '2022-03-03')::int * 9")
    if has_nulls:
        db.execute("UPDATE t SET at = CASE WHEN y < 25 THEN 'infinity' END::date WHERE y < 30")
    train(db, options=f"scales => '{json.dumps({'at': {'calendar': zone}})}'")
    assert scales(db) == {"at": "calendar"}
    add_new_rows(db, "at", [*VALUES[sql_type], "2024-02-29", "1969-12-31"])
    check_model(db)


def test_a_zone_follows_summer_time(db):
    create(db, "timestamptz", "extract(hour FROM l) BETWEEN 9 AND 16", zone="Europe/Berlin")
    assert train(db, options="""scales => '{"at": {"calendar": "Europe/Berlin"}}'""").accuracy == 1
    assert "extract(hour FROM at AT TIME ZONE 'Europe/Berlin')" in rules(db)[0]
    add_new_rows(db, "at", ["294276-12-31 23:59Z", "4714-11-24 00:00Z BC", "2030-07-01 07:30Z"])
    expression = db.value("SELECT vkf_to_sql('m')")
    assert db.value(f"SELECT bool_and({expression} = vkf_predict('m', new.*)) FROM new")
    check_shown_rules(db, "new")
    db.execute("INSERT INTO t SELECT at, false FROM new")
    train(db, options="""scales => '{"at": {"calendar": "Europe/Berlin"}}'""")
    check_listed_rules(db)
    with expect_error("22023", 'no time zone "Mars/Olympus"'):
        train(db, options="""scales => '{"at": {"calendar": "Mars/Olympus"}}'""")


def test_parts_that_do_not_come_round_are_left_out(db):
    short = "timestamp '2021-01-20' + u(i, 't') * interval '20 days'"
    create(db, "timestamp", "l >= '2021-02-01'", moment=short)
    train(db)
    assert not any("month" in rule or "(day" in rule for rule in rules(db))
    assert db.value("""SELECT vkf_predict('m', '{"at": "2022-01-25"}')""") == "true"


@pytest.mark.parametrize("options", ["""scales => '{"*": "interval"}'""", "method => 'jsm'"])
def test_the_moment_alone(db, options):
    create(db, "date", "l >= '2022-02-01'")
    train(db, options=options + (", max_counter_examples => 99" if "jsm" in options else ""))
    assert scales(db) == {"at": "interval"}


def test_a_context_has_them_on_request(db):
    create(db, "timestamptz", "true")
    db.execute("DELETE FROM t WHERE ctid > '(0,30)'")
    context = """(SELECT vkf_context_agg(t.*, 'y', '{"at": {"calendar": "Asia/Tokyo"}}') FROM t)"""
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context}::text::vkf_context)")
    assert sum("isodow" in row.rule for row in found) == 12
    assert all(db.value(f"SELECT count(*) FROM t WHERE {it.rule}") == it.support for it in found)


@pytest.mark.parametrize("sql_type", ["timestamptz", "text"])
def test_order_by_leaves_the_parts_as_features(db, sql_type):
    create(db, sql_type, "extract(isodow FROM l) >= 6")
    db.execute("ALTER TABLE t ADD noise float8 DEFAULT random()")
    order = "order_by => 'at'"
    assert train(db, options=order).score > 0.99
    for _ in range(2):
        conditions = db.column("SELECT rule FROM vkf_attributes('m') WHERE column_name = 'at'")
        assert conditions and all("extract(" in it for it in conditions)
        assert db.value("SELECT activated FROM vkf_retrain('m')")
    train(db, options=f"""{order}, scales => '{{"at": {{"calendar": "Asia/Tokyo"}}}}'""")
    assert "Asia/Tokyo" in rules(db)[0]
    for without in [
        "exclude => '{at}'",
        "features => '{noise}'",
        """scales => '{"at": "ignore"}'""",
    ]:
        train(db, options=f"{order}, {without}")
        assert db.column("SELECT column_name FROM vkf_importance('m')") == ["noise"]
