"""A row that is passed by its address, and scored with its page, gets the usual prediction.

VKF_TABLES makes a longer run of the generated tables.
"""

import os
import random

import pytest

from support import expect_error

LONG = "(SELECT string_agg(md5(({0} + k)::text), '') FROM generate_series(1, {1}) k)"
# For each type, a value that grows with or depends on a number from 0 to 99.
VALUES = {
    "smallint": "{0} - 50",
    "integer": "({0} - 50) * 1000003",
    "bigint": "({0} - 50) * 100000000000003",
    "real": "CASE {0} WHEN 7 THEN 'NaN' ELSE ({0} - 50) / 7.0 END",
    "float8": "CASE {0} WHEN 7 THEN 'NaN' WHEN 9 THEN '-Infinity' ELSE {0}::float8 / 7 - 5 END",
    "numeric": "CASE {0} WHEN 7 THEN 'NaN' WHEN 9 THEN 1 / 3e0 ELSE ({0} - 50) * 1.25 END",
    "date": "CASE {0} WHEN 7 THEN 'infinity' ELSE date '1999-01-01' + {0} * 11 END",
    "timestamptz": "timestamptz '1999-01-01 00:00Z' + {0} * interval '251 hours'",
    "time": "time '00:00' + {0} * interval '7 minutes'",
    "interval": "{0} * interval '7 hours'",
    "boolean": "{0} > 40",
    '"char"': "chr(65 + {0} / 20)",
    "char(5)": "({0} / 10)::text",
    "varchar(40)": "repeat('é', {0} / 5)",
    "text": "CASE WHEN {0} < 96 THEN repeat('ab', {0} / 20) || {0} / 10 "
    "WHEN {0} = 96 THEN repeat('x', 200) WHEN {0} = 97 THEN repeat('x', 9000) "
    f"ELSE {LONG.format(0, 90)} END",
    "mood": "(enum_range(NULL::mood))[1 + {0} / 34]",
    "uuid": "md5(({0} / 20)::text)::uuid",
    "integer[]": "ARRAY[{0} / 20, 7]",
    "jsonb": "jsonb_build_object('a', {0})",
    "name": "'n' || {0} / 20",
}
COMMON = ["integer", "bigint", "float8", "numeric", "boolean", "text", "varchar(40)", "date"]
OPTIONS = {
    "two": ["", ", unseen => 'null'", ", method => 'classic', undecided => 'vote'"],
    "many": [""],
    "amount": ["", ", order_by => 'id'", ", linear => '{x}'"],
}
FILTERS = ["true", "id % 5 > 0", "id % 9 = 0", "id % 101 = 0", "id BETWEEN 500 AND 1500"]


def plan(db, query):
    return "\n".join(db.column(f"EXPLAIN (VERBOSE) {query}"))


def is_addressed(db, query):
    return "ctid)::internal" in plan(db, query)


def create_random_table(db, rng):
    """The table `t`, which has been altered and updated, and the view `examples` of it."""
    choices = rng.choice([COMMON, COMMON, list(VALUES)])
    types = [rng.choice(choices) for _ in range(rng.choice([2, 6, 20, 40]))]
    nulls = [rng.choice([0, 0, 3, 50]) for _ in types]

    def level(column):
        return f"(abs(hashint8(id * 100 + {column})) % 100)"

    def value(column):
        given = f"({VALUES[types[column]].format(level(column))})::{types[column]}"
        return f"CASE WHEN {level(column + 50)} >= {nulls[column]} THEN {given} END"

    def insert(first, last, columns):
        names, values = [f"c{it}" for it in columns], map(value, columns)
        db.execute(f"""
            INSERT INTO t (id, x, {", ".join(names)}) SELECT id, id % 17, {", ".join(values)}
            FROM generate_series({first}, {last}) id""")

    *early, late = range(len(types))
    declared = [f"c{it} {types[it]}" for it in early]
    declared.insert(
        rng.randrange(len(declared)), f"gone {rng.choice(['text', 'bigint'])} DEFAULT 7"
    )
    db.execute(f"CREATE TABLE t (id integer PRIMARY KEY, {', '.join(declared)}, x float8)")
    insert(1, 600, early)
    # These rows stay behind, dead, and with a column that is later of another type.
    with db.connection.transaction(force_rollback=True):
        db.execute("ALTER TABLE t ADD never bigint; UPDATE t SET never = -2 WHERE id % 10 = 0")
    default = rng.choice(["NULL", f"({VALUES[types[late]].format(33)})::{types[late]}"])
    default = db.value(f"SELECT quote_nullable({default})")
    db.execute(f"ALTER TABLE t DROP gone, ADD c{late} {types[late]} DEFAULT {default}")
    insert(601, 2500, range(len(types)))
    db.execute("UPDATE t SET x = NULL WHERE id % 13 = 0; DELETE FROM t WHERE id % 29 = 0")
    total = " + ".join(level(it) for it in {*rng.sample(early, min(6, len(early))), late})
    db.execute(f"""
        CREATE VIEW examples AS
        SELECT *, amount > avg(amount) OVER () AS two,
            'k' || ntile(5) OVER (ORDER BY amount) AS many
        FROM (SELECT *, {total} + id % 17 * 9 + id / 20.0 AS amount FROM t WHERE id % 4 <> 0) t""")


@pytest.mark.parametrize("seed", range(int(os.environ.get("VKF_TABLES", "12"))))
def test_generated_tables(db, seed):
    rng = random.Random(seed)
    db.execute("CREATE TYPE mood AS ENUM ('low', 'even', 'high')")
    create_random_table(db, rng)
    db.execute(f"SET vkf.vector_instructions = {seed % 3 > 0}")
    for target, choices in OPTIONS.items():
        options = rng.choice(choices)
        others = ",".join(OPTIONS.keys() - {target})
        db.execute(f"""
            SELECT vkf_train('{target}', 'examples', '{target}', exclude => '{{{others}}}',
                max_rows => 1000{options})""")
        call = {"amount": "vkf_predict_interval", "many": "vkf_predict_proba"}.get(target)
        call = call or ("vkf_predict" if "classic" in options else "vkf_predict_proba")
        select = f"SELECT id, {call}('{target}', r.*)::text, vkf_encode('{target}', r.*)::text"
        expected = dict.fromkeys(db.rows(f"{select} FROM (TABLE t OFFSET 0) r"))
        for condition in FILTERS:
            query = f"{select} FROM t r WHERE {condition}"
            rows = db.rows(query)
            assert is_addressed(db, query) and len(rows) > 10
            assert [row for row in rows if row not in expected] == [], (target, condition)
        assert len({row[1] for row in expected}) > 1


@pytest.fixture
def orders(db):
    """Some thirty pages of rows, and a model by which a row's class is its `big`."""
    db.execute("""
        CREATE TABLE orders AS
        SELECT id, id % 100 AS amount, 'k' || id % 3 AS kind, id % 100 >= 50 AND id % 3 > 0 AS big
        FROM generate_series(1, 6000) id;
        SELECT vkf_train('m', 'orders', 'big', features => '{amount,kind}', unseen => 'error')""")


CALL = "vkf_predict('m', o.*)"
WRONG = f"SELECT count(*) FILTER (WHERE {CALL} <> big::text) FROM orders o"


def test_addresses_are_passed_only_in_the_order_of_a_scan(db, orders):
    for query in [
        WRONG,
        f"SELECT id FROM orders o WHERE {CALL} = 'true' ORDER BY amount",
        f"SELECT id, {CALL} FROM orders o ORDER BY 2 DESC LIMIT 5",
        f"SELECT {CALL}, count(*) FROM orders o GROUP BY 1",
        f"SELECT {CALL} FROM (SELECT kind, id AS amount FROM orders) o",
        f"INSERT INTO orders (kind) SELECT {CALL} FROM orders o",
        "SELECT vkf_predict_with((SELECT vkf_export('m')), o.*) FROM orders o",
    ]:
        assert is_addressed(db, query), query
    for query in [
        f"SELECT {CALL} FROM orders o ORDER BY amount",
        f"SELECT min({CALL}) FROM orders o GROUP BY amount",
        f"SELECT array_agg({CALL} ORDER BY amount) FROM orders o",
        f"SELECT {CALL}, rank() OVER (ORDER BY amount) FROM orders o",
        f"SELECT {CALL} FROM orders o JOIN orders p USING (id)",
        f"SELECT {CALL} FROM orders o FOR UPDATE",
        f"UPDATE orders o SET kind = {CALL}",
        f"SELECT {CALL} FROM (SELECT kind, id + 1 AS amount FROM orders) o",
        f"SELECT {CALL} FROM (SELECT kind, id AS amount, id FROM orders) o",
    ]:
        assert "vkf_columns" in plan(db, query) and not is_addressed(db, query), query


def test_an_index_that_has_all_columns_is_scanned_alone(db, orders):
    db.execute("CREATE INDEX ON orders (amount) INCLUDE (kind)")
    db.execute("VACUUM ANALYZE orders")
    query = f"SELECT {CALL} FROM (SELECT amount, kind FROM orders) o WHERE amount < 5"
    assert "Index Only Scan" in plan(db, query) and is_addressed(db, WRONG)


def test_each_row_has_its_own_exposure(db, orders):
    db.execute("""
        SELECT vkf_train('rate', 'orders', 'amount', features => '{kind,big}', loss => 'poisson',
            exposure => 'id');
        CREATE TABLE later AS SELECT nullif(id % 7, 0) AS id, kind, big FROM orders""")
    query = "SELECT id, vkf_predict_value('rate', {}) FROM later"
    rows = db.rows(query.format("later.*"))
    assert rows == db.rows(query.format("to_jsonb(later)"))
    assert all((exposure is None) == (value is None) for exposure, value in rows)


def test_rows_that_are_not_asked_for_raise_no_error(db, orders, new_role):
    user = db.connect(new_role())
    db.execute("""
        UPDATE orders SET kind = 'secret' WHERE id % 10 = 0;
        CREATE INDEX by_id ON orders (id); CLUSTER orders USING by_id;
        GRANT SELECT ON orders, m TO PUBLIC;
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY shown ON orders USING (id % 10 > 0)""")
    assert is_addressed(user, WRONG) and user.value(WRONG) == 0
    with expect_error("22023", "secret"):
        db.execute(f"{WRONG} WHERE id % 10 > 0 OR id = 3000")


def test_a_row_that_takes_the_place_of_a_deleted_one_is_read_anew(db, orders):
    db.execute(f"PREPARE wrong AS {WRONG}")
    for flipped in ["99 - amount", "amount / 2"]:
        assert db.value("EXECUTE wrong") == 0
        db.execute("CREATE TEMP TABLE moved AS TABLE orders; DELETE FROM orders WHERE id > 1")
        db.execute("VACUUM (TRUNCATE false) orders")
        db.execute(f"""
            INSERT INTO orders SELECT id, {flipped}, kind, {flipped} >= 50 AND kind <> 'k0'
            FROM moved WHERE id > 1; DROP TABLE moved""")
    assert db.value("EXECUTE wrong") == 0


def test_a_cursor_keeps_its_rows_while_others_change_them(db, orders):
    db.execute(f"BEGIN; DECLARE c SCROLL CURSOR FOR SELECT {CALL} = big::text FROM orders o")
    assert db.column("FETCH 1000 FROM c") == [True] * 1000
    other = db.connect()
    other.execute("UPDATE orders SET amount = 99 - amount")
    other.execute("VACUUM orders")
    assert db.column("FETCH ALL FROM c") == [True] * 5000
    assert db.column("FETCH BACKWARD ALL FROM c") == [True] * 6000


def test_partitions_may_store_their_columns_in_any_order(db, orders):
    db.execute("""
        ALTER TABLE orders RENAME TO plain;
        CREATE TABLE orders (LIKE plain) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF orders FOR VALUES FROM (0) TO (3000);
        CREATE TABLE late (gone text, big boolean, kind text, amount integer, id integer);
        ALTER TABLE late DROP gone;
        ALTER TABLE orders ATTACH PARTITION late DEFAULT;
        INSERT INTO orders TABLE plain""")
    assert is_addressed(db, WRONG) and db.value(WRONG) == 0
    db.execute("""
        SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
        SET max_parallel_workers_per_gather = 2""")
    assert "Gather" in plan(db, WRONG) and db.value(WRONG) == 0
    db.execute("""
        CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
        CREATE FOREIGN TABLE far PARTITION OF orders FOR VALUES FROM (-9) TO (0) SERVER nowhere""")
    assert not is_addressed(db, f"{WRONG} WHERE id > 0")


def test_no_query_can_name_an_address_of_its_own(db, orders):
    names = "'{id,amount,kind}', 'orders'::regclass, 'orders'::regclass::oid"
    for address in ["tid '(0,1)'", "ctid", "ctid::text::tid"]:
        with expect_error("42804"):
            db.execute(f"SELECT vkf_predict('m', vkf_columns({names}, {address})) FROM orders")
    with expect_error("42846"):
        db.execute(f"SELECT vkf_predict('m', vkf_columns({names}, ctid::internal)) FROM orders")
