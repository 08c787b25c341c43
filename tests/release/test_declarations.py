"""The library checks the names and types of a function's arguments before it reads any."""

import psycopg
import pytest

from support import expect_error

MISMATCH = "42P13"
FUNCTIONS = """
    SELECT proname::text, proargtypes::regtype[]::text[]
    FROM pg_proc
    WHERE proname LIKE 'vkf\\_%' AND prorettype <> 'trigger'::regtype
        AND 'internal'::regtype <> ALL (proargtypes)"""
# A strict function is not entered with a NULL.
VALUES = {
    "vkf_context": "vkf_from_fimi('1')",
    "text[]": "'{}'::text[]",
    "regclass[]": "'{}'::regclass[]",
    "anyarray": "ARRAY[1]",
    "record": "ROW(1)",
    '"any"': "1",
}


def test_every_function_is_declared_as_the_library_expects(db):
    functions = db.rows(FUNCTIONS)
    assert len(functions) > 60
    for name, types in functions:
        arguments = ", ".join(VALUES.get(type, f"'1'::{type}") for type in types)
        try:
            with db.connection.transaction():
                db.execute(f"SELECT {name}({arguments})")
        except psycopg.Error as error:
            assert error.diag.source_file == "vkf_pg", (name, error)
            assert error.sqlstate != MISMATCH, (name, error)


def test_the_functions_that_only_the_server_calls_are_declared_so_too(db):
    db.execute("""
        CREATE TABLE t AS SELECT i % 10 n, i % 10 > 6 big FROM generate_series(1, 500) i;
        SELECT vkf_train('m', 't', 'big');
        UPDATE m SET weight = weight""")
    assert db.value("SELECT bool_and(vkf_predict('m', t.*) = big::text) FROM t")
    db.execute("""
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0""")
    query = "SELECT vkf_context_agg(t.*) AS c FROM t"
    assert "Partial Aggregate" in "".join(db.column(f"EXPLAIN {query}"))
    db.execute(f"CREATE TABLE contexts AS {query}")
    with db.connection.cursor() as cursor:
        with cursor.copy("COPY contexts TO STDOUT (FORMAT binary)") as copy:
            sent = b"".join(copy)
        with cursor.copy("COPY contexts FROM STDIN (FORMAT binary)") as copy:
            copy.write(sent)
    assert db.column("SELECT (vkf_context_info(c)).objects FROM contexts") == [500, 500]


def declare(db, arguments):
    db.execute(f"""
        CREATE FUNCTION size({arguments}) RETURNS bigint
        AS '$libdir/vkf_pg', 'vkf_sample_size' LANGUAGE c""")


@pytest.mark.parametrize(
    ("arguments", "detail"),
    [
        ("attributes text, epsilon float8, delta float8", 'another type for "attributes"'),
        ("attributes bigint, epsilom float8, delta float8", 'no argument "epsilom"'),
        ("attributes bigint, epsilon float8", 'needs "delta"'),
        ("bigint, float8, float8", 'no argument ""'),
    ],
)
def test_another_declaration_is_an_error(db, arguments, detail):
    declare(db, arguments)
    assert db.value("SELECT vkf_sample_size(1, 0.5, 0.5)") > 0
    for _ in range(2):
        with expect_error(MISMATCH, detail):
            db.execute(f"SELECT size({', '.join(['NULL'] * len(arguments.split(',')))})")


def test_each_declaration_of_one_symbol_keeps_its_own_order(db):
    declare(db, "delta float8, attributes bigint, epsilon float8")
    assert db.value("""
        SELECT bool_and(size(0.01, n, 0.2) = vkf_sample_size(n, 0.2, 0.01))
        FROM generate_series(1, 5) n""")
