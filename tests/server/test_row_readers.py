"""Each type's quick way to a prediction agrees with plain SQL, with and without vectors."""

import pytest

from support.agreement import UNIFORM, check_new_rows, train

# Each of `k`, a whole number below 300.
VALUES = {
    "smallint": "k - 150",
    "integer": "k * k - 9000",
    "bigint": "k * 1e15",
    "real": "k / 7.0 - 20",
    "float8": "exp(k / 9.0) - 50",
    "numeric": "round(k / 3.0 - 40, 2)",
    "date": "date '1999-06-01' + 3 * k",
    "timestamp": "timestamp '1999-12-01' + k * interval '31 hours'",
    "interval": "k * interval '7 hours'",
    "boolean": "k > 99",
    "many": "'m' || k",
    "char(3)": "(k / 20)::text || 'c'",
    "varchar": "chr(97 + k / 30)",
    "text": "repeat('ab', k / 14) || repeat('c', k / 7 % 2)",
}


@pytest.fixture(scope="module")
def db(module_db):
    labels = ", ".join(f"'m{number}'" for number in range(300))
    module_db.execute(f"{UNIFORM}; CREATE TYPE many AS ENUM ({labels})")
    draws = ", ".join(
        f"nullif(floor(300 * u(i, 'c{at}'))::integer, i % 300) AS k{at}"
        for at in range(len(VALUES))
    )
    columns = ", ".join(
        f"(SELECT ({value})::{kind} FROM (SELECT k{at} AS k) v) AS c{at}"
        for at, (kind, value) in enumerate(VALUES.items())
    )
    target = " + ".join(f"coalesce(k{at}, 400)" for at in range(len(VALUES)))
    module_db.execute(f"""
        CREATE TABLE whole AS SELECT i, {columns}, {target} AS y
        FROM generate_series(1, 4400) i, LATERAL (SELECT {draws} OFFSET 0) d;
        CREATE VIEW t AS SELECT * FROM whole WHERE i > 400;
        CREATE VIEW new AS SELECT * FROM whole WHERE i <= 400""")
    train(module_db, options="task => 'regression', exclude => '{i}'")
    return module_db


@pytest.mark.parametrize("instructions", ["off", "on"])
def test_rows_json_and_sql_agree(db, instructions):
    assert db.value("SELECT count(*) FROM vkf_importance('m') WHERE importance > 0") >= len(VALUES)
    db.execute(f"SET vkf.vector_instructions = {instructions}")
    check_new_rows(db, "new")


def test_json_members_are_found_wherever_they_stand(db):
    # Past 32 children an object stores offsets too, and other keys move ours from row to row.
    others = "SELECT jsonb_object_agg(chr(97 + n % 5) || -n, n) FROM generate_series(0, i % 90) n"
    assert db.value(f"""
        SELECT bool_and(vkf_predict_value('m', to_jsonb(r) || ({others}))
            = vkf_predict_value('m', r.*)) FROM new r""")


def test_a_renamed_label_of_an_enum_is_read_by_its_new_name(db):
    differing = """
        SELECT count(*) FROM new r
        WHERE vkf_predict_value('m', r.*) <> vkf_predict_value('m', to_jsonb(r))"""
    total = "SELECT sum(vkf_predict_value('m', r.*)) FROM new r"
    before = db.value(total)
    with db.connection.transaction(force_rollback=True):
        for number in range(100):
            db.execute(f"ALTER TYPE many RENAME VALUE 'm{number}' TO 'other {number}'")
        assert db.value(differing) == 0 and db.value(total) != before
    assert db.value(total) == before
