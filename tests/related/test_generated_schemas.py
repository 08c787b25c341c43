"""On random schemas, the engine's derived columns are those of the plain query.

VKF_SCHEMAS sets their number.
"""

import json
import os

import pytest

from support import create_database
from support.formats import with_checksum
from support.schemas import Schema
from support.shops import create_features, derived

SEEDS = range(int(os.environ.get("VKF_SCHEMAS", "6")))
TYPES = ["bigint"] * 14 + ["float8"] * 24 + ["text", "boolean"]
COLUMNS = {f"c{place}": sql_type for place, sql_type in enumerate(TYPES)}


@pytest.fixture(scope="module")
def model_of_all_columns(cluster):
    """A model in which each of `COLUMNS` has a rule, so that its reasons show them all."""
    values = {
        "text": "({} < 0.5)::text",
        "boolean": "{} < 0.5",
        "bigint": "({})::bigint",
        "float8": "{}",
    }
    chance = "(hashint8extended(i, {}) & 255) / 255::float8".format
    columns = [f"{values[it].format(chance(n))} AS c{n}" for n, it in enumerate(TYPES)]
    target = " + ".join(f"({chance(n)} < 0.5)::int" for n in range(len(TYPES)))
    with create_database(cluster) as db:
        db.execute(f"""
            CREATE TABLE t AS SELECT {", ".join(columns)}, {target} + 0.5 AS y
            FROM generate_series(1, 3000) i;
            SELECT vkf_train('m', 't', 'y', task => 'regression', max_conditions => 1)""")
        return db.value("SELECT vkf_export('m')")


def values_in_reasons(db, rows):
    return db.rows(f"""
        SELECT id, column_name, value FROM examples, LATERAL ({rows}) e (whole),
            vkf_reasons('m', whole, top => NULL)
        WHERE mod(id, 2) = 0 ORDER BY 1, 2""")


@pytest.mark.parametrize("seed", SEEDS)
def test_every_measure_equals_its_sql(db, model_of_all_columns, seed):
    schema, model = Schema(db, seed), model_of_all_columns
    training = model["training"] | {"derivation": schema.derivation(COLUMNS)}
    db.execute(
        "SELECT vkf_import('m', %s)", [json.dumps(with_checksum(model | {"training": training}))]
    )
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    create_features(db)
    db.execute(
        "CREATE TABLE stored_features AS TABLE features; CREATE INDEX ON stored_features (id)"
    )

    expected = values_in_reasons(db, "SELECT f FROM stored_features f WHERE f.id = examples.id")
    assert len(expected) == 300 * len(COLUMNS)
    assert len({it.value for it in expected}) > 200
    assert values_in_reasons(db, "SELECT examples") == expected
    value = "SELECT vkf_predict_value('m', {}) FROM {} e WHERE id < 100 ORDER BY id".format
    assert db.column(value("to_jsonb(e)", "examples")) == db.column(value("e.*", "stored_features"))
    for name, _, expression in schema.random.sample(db.rows("SELECT * FROM vkf_features('m')"), 4):
        differs = f"""
            SELECT count(*) FROM stored_features source WHERE {name} IS DISTINCT
            FROM {expression}"""
        assert db.value(differs) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_training_counts_exactly_and_never_looks_ahead(db, seed):
    schema = Schema(db, seed)
    train = f"""
        SELECT vkf_train('m', 'examples', 'y', {schema.options}, exclude => '{{id}}',
            max_rules => 12)"""
    db.execute(f"""
        UPDATE examples x SET as_of = least(as_of, '2024-04-01'), y = y + (
            SELECT ln(1 + count(*)) + coalesce(avg(units), 0) / 4
                + count(*) FILTER (WHERE kind = 'a') ^ 0.5
            FROM events e LEFT JOIN details USING (event_id)
            WHERE ({schema.columns}) = (SELECT {schema.columns} FROM (SELECT x.*) s)
            AND at BETWEEN as_of - interval '30 days' AND as_of);
        {train}""")
    create_features(db)
    db.execute("CREATE TABLE stored_features AS TABLE features")
    assert len(derived(db)) > 1
    rules = db.rows("SELECT rule, support FROM vkf_rules('m') WHERE bit_count(premise) > 0")
    assert len(rules) > 3
    for rule, support in rules:
        assert db.value(f"SELECT count(*) FROM stored_features WHERE {rule}") == support, rule
    predictions = "SELECT {} FROM {} e WHERE as_of <= %s ORDER BY id".format
    by_key = predictions("vkf_predict_value('m', e.*)", "examples")
    in_sql = predictions(
        f"({db.value('SELECT vkf_to_sql(%s)', ['m'])})::float8".replace("%", "%%"),
        "stored_features",
    )
    assert db.column(by_key, ["infinity"]) == pytest.approx(
        db.column(in_sql, ["infinity"]), abs=1e-9
    )

    def change_from(moment):
        db.execute(f"""
            UPDATE events SET amount = 1e9 * amount, kind = 'new', at = at + interval '1 day'
            WHERE at >= '{moment}';
            DELETE FROM details WHERE noted >= '{moment}' AND units < 3;
            INSERT INTO details SELECT event_id, '2024-01-01', 9 FROM events WHERE at >= '{moment}';
            INSERT INTO details SELECT event_id, '{moment}', 9 FROM events""")

    exported = db.value("SELECT vkf_export('m')")
    change_from("2024-04-01")
    db.execute(train)
    assert db.value("SELECT vkf_export('m')") == exported
    early = db.column(by_key, ["2024-03-01"])
    change_from("2024-03-01")
    assert db.column(by_key, ["2024-03-01"]) == early
