"""Types, casts, collations and tables that change between calls, and during them."""

import random

import psycopg
import pytest

from support import expect_error

SETUP = """
    CREATE TYPE grade AS ENUM ('a', 'b');
    CREATE DOMAIN amount AS integer;
    CREATE TYPE inner_part AS (x text);
    CREATE COLLATION ours FROM "C";
    CREATE TYPE item AS (g grade, n amount, s text COLLATE ours, tags text[], y boolean);
    CREATE TABLE t OF item;
    INSERT INTO t SELECT (ARRAY['a', 'b'])[1 + mod(i, 2)]::grade, mod(i, 7), 'v' || mod(i, 3),
        ARRAY['t' || mod(i, 5)], mod(i, 2) = 0 OR mod(i, 7) > 4 OR mod(i, 15) = 0
    FROM generate_series(1, 210) i;
    CREATE TABLE loose AS TABLE t;
    CREATE TYPE free AS (g grade, n amount, s text, tags text[], y boolean);
    CREATE FUNCTION spell(grade) RETURNS text LANGUAGE sql IMMUTABLE
        RETURN CASE WHEN $1 = enum_first($1) THEN 'first' END;
    CREATE FUNCTION at_row(i bigint, moment integer, change text) RETURNS text
    LANGUAGE plpgsql AS $$
    BEGIN
        IF i = moment THEN EXECUTE change; END IF;
        RETURN format('(a,400000000,400000000,{400000000},%s)', i % 2 = 0);
    END $$;
    SELECT vkf_train('m', 't', 'y')"""
KINDS = ["integer", "bigint", "text", "numeric", "bytea", "float8", "amount", "jsonb", "varchar"]
CHANGES = [
    *["ALTER TYPE free ALTER ATTRIBUTE {column} TYPE {kind}"] * 5,
    "ALTER TYPE free ALTER ATTRIBUTE tags TYPE {kind}[]",
    "ALTER TYPE free DROP ATTRIBUTE {column}, ADD ATTRIBUTE {column} {kind}",
    "ALTER TYPE free RENAME ATTRIBUTE n TO z; ALTER TYPE free RENAME ATTRIBUTE s TO n;"
    " ALTER TYPE free RENAME ATTRIBUTE z TO s",
    "ALTER TABLE loose ALTER {column} TYPE {kind} USING '400000000'",
    "ALTER TABLE loose DROP {column}",
    "ALTER TABLE loose ADD extra {kind}",
    "ALTER TYPE grade RENAME VALUE 'a' TO 'c'",
    "ALTER TYPE grade ADD VALUE 'd'",
    "ALTER TYPE grade RENAME TO mark",
    "ALTER DOMAIN amount SET NOT NULL",
    "DROP DOMAIN amount CASCADE",
    "CREATE CAST (grade AS text) WITH FUNCTION spell(grade)",
    "DROP CAST (grade AS text)",
    "ALTER FUNCTION spell VOLATILE",
    "ALTER COLLATION ours RENAME TO theirs",
    "DROP COLLATION ours CASCADE",
    "ALTER TABLE m NOT OF",
    "ALTER TABLE m NOT OF; ALTER TABLE m ALTER weight TYPE text",
    "TRUNCATE m",
    "DROP TABLE m",
]
CALLS = [
    "SELECT vkf_context_info(vkf_context_agg({row})) FROM {source}",
    "SELECT vkf_context_info(vkf_context_agg({row}, 'y') OVER (ROWS 1 PRECEDING)) FROM {source}",
    "SELECT vkf_fit(vkf_context_agg({row}, 'y')) FROM {source}",
    "SELECT vkf_predict('m', {row}) FROM {source}",
    "SELECT vkf_reasons('m', {row}) FROM {source}",
    "SELECT vkf_predict_with((SELECT vkf_export('m')), {row}, 'null') FROM {source}",
    "SELECT vkf_predict('m', l.*), {row} FROM loose l, {source}",
    "SELECT vkf_evaluate('m', 'loose'), {row} FROM {source}",
    "SELECT vkf_train('other', 'loose', 'y'), {row} FROM {source}",
]


@pytest.mark.parametrize("seed", range(3))
def test_a_change_gives_an_answer_or_a_clean_error(db, seed):
    rng, answers = random.Random(seed), 0
    db.execute(SETUP)

    def change():
        return rng.choice(CHANGES).format(column=rng.choice("ns"), kind=rng.choice(KINDS))

    for _ in range(120):
        db.execute("BEGIN")
        try:
            for _ in range(3):
                during = rng.random() < 0.7
                if not during:
                    db.execute(change())
                row = f"at_row(i, {rng.randint(1, 4) if during else 0}, $c${change()}$c$)::free"
                db.execute(rng.choice(CALLS).format(row=row, source="generate_series(1, 4) i"))
                answers += 1
        except psycopg.Error as error:
            assert error.sqlstate not in (None, "XX000"), error
        db.execute("ROLLBACK")
    assert answers > 60


def test_a_row_type_that_changes_during_an_aggregate(db):
    db.execute(SETUP)
    change = "ALTER TYPE free ALTER ATTRIBUTE s TYPE integer"
    with expect_error("42804", "incompatible"):
        db.execute(f"""
            SELECT vkf_context_agg(at_row(i, 2, '{change}')::free) FROM generate_series(1, 2) i""")


def with_cast(db, function):
    db.execute(f"""
        CREATE TYPE grade AS ENUM ('a', 'b');
        CREATE TABLE names AS SELECT * FROM (VALUES ('a'::grade, 'good'), ('b', 'bad')) v (g, name);
        CREATE FUNCTION spell{function};
        CREATE CAST (grade AS text) WITH FUNCTION spell;
        CREATE TABLE t AS SELECT g, g = 'a' AS y FROM names, generate_series(1, 500)""")


LOOK_UP = "(grade) RETURNS text STABLE LANGUAGE sql AS 'SELECT name FROM public.names WHERE g = $1'"
TRAIN = "SELECT accuracy FROM vkf_train('m', 't', 'y')"
PREDICT = "SELECT vkf_predict('m', t.*) FROM t WHERE y LIMIT 1"


def test_a_right_to_a_cast_is_checked_for_each_user(db, new_role):
    with_cast(db, LOOK_UP)
    reader = new_role()
    db.execute(f"{TRAIN}; REVOKE ALL ON FUNCTION spell FROM PUBLIC")
    db.execute(f"GRANT SELECT ON t, m TO {reader}")
    for _ in range(2):
        assert db.value(PREDICT) == "true"
        with expect_error("42501", "spell"):
            db.execute(f"SET LOCAL ROLE {reader}; {PREDICT}")


def test_a_cast_that_is_not_immutable_is_asked_again(db):
    with_cast(db, LOOK_UP)
    db.execute(TRAIN)
    assert db.value(PREDICT) == "true"
    db.execute("UPDATE names SET name = CASE name WHEN 'good' THEN 'bad' ELSE 'good' END")
    assert db.value(PREDICT) == "false"


def test_a_cast_that_fails_leaves_the_settings_alone(db):
    with_cast(
        db,
        """(grade) RETURNS text LANGUAGE plpgsql SET intervalstyle = 'sql_standard'
        SET extra_float_digits = 2 AS $$ BEGIN RAISE 'no'; END $$""",
    )
    db.execute("SET intervalstyle = iso_8601; SET extra_float_digits = -3")
    with expect_error("P0001"):
        db.execute(TRAIN)
    assert db.value("SHOW intervalstyle") == "iso_8601"
    assert db.value("SHOW extra_float_digits") == "-3"


def test_a_polymorphic_cast(db):
    with_cast(db, "(anyenum) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN concat($1); END $$")
    assert db.value(TRAIN) == 1


def test_a_cast_that_is_unsafe_in_parallel_keeps_a_prediction_serial(db):
    with_cast(
        db,
        """(grade) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
        $$ BEGIN RETURN concat($1); EXCEPTION WHEN others THEN RETURN NULL; END $$""",
    )
    db.execute(f"""{TRAIN}; SET min_parallel_table_scan_size = 0;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0""")
    for source in ["t", "(SELECT g, 1 AS other FROM t) t"]:
        assert db.value(f"SELECT count(vkf_predict('m', t.*)) FROM {source}") == 1000
