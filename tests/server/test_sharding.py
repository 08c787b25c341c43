"""Tables that are sharded with postgres_fdw, and distributed with Citus."""

import pytest

from support import Session, create_database, expect_error
from support.shops import chances, create_shop, train_shop

COLUMNS = "id int, tenant int, age int, plan text, class text"
ROWS = """
    SELECT i, i % 8, 18 + i % 53, 'plan ' || i % 3, (i % 53 < 20 AND i % 3 = 0 OR i % 41 = 0)::text
    FROM generate_series(1, 4000) i
"""
OPTIONS = "exclude => '{id,tenant}', max_rules => 5"
SCALES = """'{"id": "key", "tenant": "ignore"}'"""


def plan(db, query):
    return "\n".join(db.column(f"EXPLAIN (VERBOSE, COSTS OFF) {query}"))


def objects(db, context):
    return sorted(
        map(
            tuple,
            db.rows(f"SELECT object, class, attributes FROM vkf_context_objects(({context}))"),
        )
    )


def check_training(db, source):
    """`t` is spread over several servers, and `local` has the same rows."""
    result = db.row(f"SELECT * FROM vkf_train('m', '{source}', 'class', {OPTIONS})")
    assert (result.rows_used, result.accuracy > 0.95) == (4000, True)
    exported = db.value("SELECT vkf_export('m')")
    assert db.value("SELECT activated FROM vkf_retrain('m')")
    assert db.value("SELECT vkf_export('m')") == exported
    db.execute(f"SELECT vkf_train('of_local', 'local', 'class', {OPTIONS})")
    assert db.value("SELECT vkf_export('of_local')") == exported


def remote_predictions(db):
    """Expressions that read no table, and what they must select."""
    expected = db.column("SELECT id FROM local t WHERE vkf_predict('m', t.*) = 'true' ORDER BY id")
    assert 400 < len(expected) < 700
    with_value = db.value("SELECT format('vkf_predict_with(%L, t.*)', vkf_export('m'))")
    return {
        "vkf_predict_with": with_value,
        "CASE WHEN": db.value("SELECT vkf_to_sql('m')"),
    }, expected


@pytest.fixture
def sharded(db, cluster):
    db.execute(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE TABLE t ({COLUMNS}) PARTITION BY HASH (tenant);
        CREATE TABLE local ({COLUMNS})
    """)
    for index in range(2):
        with create_database(cluster) as shard:
            shard.execute(f"CREATE TABLE t{index} ({COLUMNS})")
        db.execute(f"""
            CREATE SERVER s{index} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{cluster.directory}', dbname '{shard.name}', extensions 'vkf_pg',
                async_capable 'true', batch_size '1000');
            CREATE USER MAPPING FOR postgres SERVER s{index};
            CREATE FOREIGN TABLE t{index} PARTITION OF t
                FOR VALUES WITH (MODULUS 2, REMAINDER {index}) SERVER s{index}
        """)
    db.execute(f"INSERT INTO t {ROWS}; INSERT INTO local {ROWS}")
    return db


def test_postgres_fdw(sharded):
    check_training(sharded, "t")
    expressions, expected = remote_predictions(sharded)
    queries = [f"SELECT id FROM t WHERE {it} = 'true' ORDER BY id" for it in expressions.values()]
    assert [sharded.column(query) for query in queries] == [expected] * 2
    remote = [line for line in plan(sharded, queries[0]).splitlines() if "Remote SQL" in line]
    assert ["vkf_predict_with" in line for line in remote] == [True, True]
    assert (
        sharded.column("SELECT id FROM t WHERE vkf_predict('m', t.*) = 'true' ORDER BY id")
        == expected
    )


@pytest.mark.parametrize("table", ["t", "t0"])
def test_contexts_of_foreign_tables(sharded, table):
    sharded.execute("SET enable_partitionwise_aggregate = on")
    context = (
        "SELECT vkf_context_merge(c) FROM (SELECT vkf_context_agg(t.*, 'class', {}) c FROM {} t "
        "GROUP BY tenant) s"
    )
    local = f"(SELECT * FROM local WHERE id IN (SELECT id FROM {table}))"
    assert objects(sharded, context.format(SCALES, table)) == objects(
        sharded, context.format(SCALES, local)
    )


@pytest.fixture
def citus(installation, new_cluster):
    if not installation.has_extension("citus"):
        pytest.skip("needs Citus, which this PostgreSQL installation lacks")
    settings = {
        "shared_preload_libraries": "citus,pg_stat_statements",
        "pg_stat_statements.track": "all",
        "citus.node_conninfo": "",
        "citus.shard_count": 4,
    }
    coordinator, *workers = [new_cluster(settings) for _ in range(3)]
    for node in coordinator, *workers:
        node.run("psql", "--command", "CREATE EXTENSION citus")
    with Session(coordinator) as db:
        db.execute("SELECT citus_set_coordinator_host(%s)", [str(coordinator.directory)])
        for worker in workers:
            db.execute("SELECT citus_add_node(%s, 5432)", [str(worker.directory)])
        db.execute(
            f"CREATE EXTENSION vkf_pg; CREATE TABLE t ({COLUMNS}); CREATE TABLE local (LIKE t)"
        )
        db.execute("SELECT create_distributed_table('t', 'tenant')")
        db.execute(f"INSERT INTO local {ROWS}; INSERT INTO t TABLE local")
        yield db


def test_citus(citus):
    check_training(citus, "t")
    expressions, expected = remote_predictions(citus)
    for mark, expression in expressions.items():
        query = f"SELECT id, {expression} FROM t WHERE {expression} = 'true' ORDER BY id"
        assert mark in plan(citus, query).split("->  Task")[1]
        assert citus.column(query) == expected

    aggregate = f"vkf_context_agg(t.*, 'class', {SCALES})"
    whole = objects(citus, f"SELECT {aggregate} FROM local t")
    by_tenant = f"SELECT vkf_context_merge(c) FROM (SELECT {aggregate} c FROM t GROUP BY tenant) s"
    on_coordinator, on_worker = plan(citus, by_tenant).split("->  Task")
    assert ("vkf_context_merge" in on_coordinator, "vkf_context_agg" in on_worker) == (True, True)
    by_shard = (
        f"SELECT vkf_context_merge(result::vkf_context) "
        f"FROM run_command_on_shards('t', $$SELECT {aggregate} FROM %s t$$)"
    )
    for context in by_tenant, by_shard, f"SELECT {aggregate} FROM t":
        assert objects(citus, context) == whole

    for row in ["t.*", "to_jsonb(t)"]:
        for condition in ["true", "tenant = 3"]:
            with expect_error("0A000", "vkf_predict_with"):
                citus.execute(f"SELECT vkf_predict('m', {row}) FROM t WHERE {condition}")
    gathered = (
        "SELECT id FROM (SELECT * FROM t OFFSET 0) t WHERE vkf_predict('m', t.*) = 'true' "
        "ORDER BY id"
    )
    assert citus.column(gathered) == expected


def test_citus_tables_of_one_shard_and_of_columns(citus):
    citus.execute(f"""
        SELECT vkf_train('m', 'local', 'class', {OPTIONS});
        CREATE EXTENSION IF NOT EXISTS citus_columnar;
        CREATE TABLE single (LIKE local);
        CREATE TABLE reference (LIKE local);
        CREATE TABLE columns (LIKE local) USING columnar;
        SELECT create_distributed_table('single', NULL), create_reference_table('reference');
        INSERT INTO reference TABLE local;
        INSERT INTO columns TABLE local""")
    with expect_error("0A000", "vkf_predict_with"):
        citus.execute("SELECT vkf_predict('m', s.*) FROM single s")
    joined = """
        SELECT vkf_predict('m', t.*)
        FROM generate_series(-1, 50) i LEFT JOIN {} t ON t.id = i ORDER BY i"""
    expected = citus.column(joined.format("local"))
    assert set(expected) == {None, "true", "false"}
    for table in ["columns", "reference"]:
        assert citus.column(joined.format(table)) == expected


MANY_ROWS = """
    SELECT i AS id, mod(i, 64) AS tenant, hashint4(i) / 2e9::float8 AS x, 'k' || mod(i, 7) AS k,
        ARRAY['a' || mod(i, 5), 'b' || mod(i, 11)] AS tags,
        1 + mod(i, 3) AS weight, mod(i, 3) AS small,
        CASE WHEN mod(i, 1000) = 0 THEN 'rare' WHEN mod(i, 99) > 0 THEN (hashint4(i) > 0)::text END
            AS class,
        nullif(hashint4(i) / 1000 + mod(i, 7), 0) / 1e3 AS amount
    FROM generate_series(1, 200000) i"""

RARE_ROWS = '$.**.classes[*] ? (@.name == "rare").rows'


def train_and_count(db, source, target, options):
    """The result, the model, and the most rows that one of its queries got from the workers."""
    db.execute("DROP TABLE IF EXISTS m; SELECT pg_stat_statements_reset()")
    call = f"vkf_train('m', '{source}', '{target}', max_rules => 8, {options})"
    result = db.row(f"SELECT rows_seen, rows_used FROM {call}")
    on_workers = """
        SELECT sum(result::bigint) FROM run_command_on_workers($$
            SELECT coalesce(sum(rows), 0) + 0 * count(pg_stat_statements_reset()) FROM
            (SELECT sum(rows) AS rows FROM pg_stat_statements WHERE query LIKE '%many\\_%') s$$)"""
    return tuple(result), db.value("SELECT vkf_export('m')"), db.value(on_workers)


def test_citus_samples_on_the_workers(citus):
    citus.execute(f"""
        CREATE EXTENSION pg_stat_statements;
        CREATE TABLE here AS {MANY_ROWS};
        CREATE TABLE many (LIKE here);
        SELECT create_distributed_table('many', 'tenant');
        INSERT INTO many TABLE here;
        CREATE VIEW some_of_many AS SELECT * FROM many WHERE id > 5000;
        CREATE VIEW some_of_here AS SELECT * FROM here WHERE id > 5000;
        SET vkf.max_memory = '2MB'""")
    features = "features => '{x, k, tags}'"
    train_and_count(citus, "here", "class", "features => '{k}'")
    for source, target, options in [
        ("{}", "class", features),
        ("{}", "amount", features),
        ("{}", "class", f"{features}, weights => 'weight', seed => 3"),
        ("{}", "amount", f"{features}, max_rows => 2000"),
        ("some_of_{}", "class", f"{features}, max_rows => 2000"),
    ]:
        *local, _ = train_and_count(citus, source.format("here"), target, options)
        *distributed, sent = train_and_count(citus, source.format("many"), target, options)
        assert distributed == local
        assert distributed[0][1] < sent < 50_000

    # Each of these few kinds of rows must be sampled, and not taken or left as a whole.
    (seen, used), _, sent = train_and_count(citus, "many", "class", "features => '{k, small}'")
    assert (seen, used < sent < 120_000) == (200_000, True)
    assert citus.value("SELECT jsonb_path_query_first(vkf_export('m'), %s)", [RARE_ROWS]) == 200
    shares = citus.value("""SELECT vkf_predict_proba('m', '{"k": "k1", "small": 1}')""")
    assert shares == pytest.approx({"true": 0.5, "false": 0.5, "rare": 0.001}, abs=0.03)

    with expect_error("54000", "classes"):
        citus.execute("SELECT vkf_train('e', 'many', 'id', task => 'classification')")
    with expect_error("22003", 'weights "x"'):
        citus.execute("SELECT vkf_train('e', 'many', 'class', weights => 'x')")


def test_related_tables_on_citus(citus):
    create_shop(citus)
    citus.execute("""
        ALTER TABLE lines ADD customer_id integer, DROP CONSTRAINT lines_order_id_fkey,
            DROP CONSTRAINT lines_product_id_fkey;
        UPDATE lines l SET customer_id = o.customer_id FROM orders o WHERE o.order_id = l.order_id;
        ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (customer_id, order_id);
        ALTER TABLE lines ADD FOREIGN KEY (customer_id, order_id) REFERENCES orders;
        CREATE TABLE local_examples AS TABLE examples""")
    train_shop(citus)
    exported, expected = citus.value("SELECT vkf_export('m')::text"), chances(citus)
    citus.execute("SELECT create_reference_table('products')")
    for table in ["customers", "orders", "lines", "examples"]:
        citus.execute("SELECT create_distributed_table(%s, 'customer_id')", [table])
    train_shop(citus)
    assert citus.value("SELECT vkf_export('m')::text") == exported
    assert chances(citus, "local_examples") == expected

    features = citus.value("SELECT vkf_features_query('m', 'examples')")
    scored = f"""
        SELECT vkf_predict_with($m${exported}$m$, f.*) FROM ({features}) f
        ORDER BY customer_id, cutoff"""
    assert "Subplan" not in plan(citus, scored)
    assert "vkf_predict_with" in plan(citus, scored).split("->  Task")[1]
    assert citus.column(scored) == [str(it > 0.5).lower() for it in expected]
