"""Customers with orders, their lines and products, for the tests of related tables."""

CHANCE = """
    CREATE FUNCTION chance(i bigint, salt integer) RETURNS float8 IMMUTABLE
    RETURN (hashint8extended(i, salt) & 16777215) / 16777216.0"""

RELATED = "related => '{customers, orders, lines, products}', as_of => 'cutoff'"
EXAMPLES = """
    SELECT customer_id, cutoff,
        NOT EXISTS (
            SELECT FROM orders o WHERE o.customer_id = c.customer_id
            AND placed_at >= cutoff AND placed_at < cutoff + '60 days'
        ) AS lapses
    FROM customers c, generate_series(timestamp '2024-05-01', '2024-10-01', '1 month') cutoff"""


def create_shop(db, customers=400):
    """Each customer orders at a pace of their own until they leave. The table `examples` says who
    orders nothing in the 60 days after a cut-off."""
    db.execute(f"""
        {CHANCE};
        CREATE TABLE customers (customer_id integer PRIMARY KEY, country text, joined date);
        CREATE TABLE products (product_id integer PRIMARY KEY, category text);
        CREATE TABLE orders (
            order_id integer PRIMARY KEY, customer_id integer REFERENCES customers,
            placed_at timestamp, total numeric
        );
        CREATE TABLE lines (
            order_id integer REFERENCES orders, product_id integer REFERENCES products,
                units integer
        );
        CREATE INDEX ON orders (customer_id);
        CREATE INDEX ON lines (order_id);
        INSERT INTO customers
        SELECT i, 'country ' || mod(i, 4), date '2023-01-01' + mod(i * 7, 300)
        FROM generate_series(1, {customers}) i;
        INSERT INTO products SELECT i, 'category ' || mod(i, 5) FROM generate_series(1, 20) i;
        INSERT INTO orders
        SELECT id, i, timestamp '2024-01-01' + day * interval '1 day', (chance(id,
            1) * 99)::numeric(4, 2)
        FROM generate_series(1, {customers}) i, generate_series(1, 30) n,
            LATERAL (SELECT 100 * i + n) a (id), LATERAL (SELECT 365 * chance(id, 2)) b (day)
        WHERE chance(id, 3) < chance(i, 4) AND day < 600 * chance(i, 5);
        INSERT INTO lines
        SELECT order_id, 1 + floor(20 * chance(order_id, n)), n
        FROM orders, generate_series(6, 7) n;
        CREATE TABLE examples AS {EXAMPLES};
        ANALYZE""")


def train_shop(db, options=""):
    return db.row(f"SELECT * FROM vkf_train('m', 'examples', 'lapses', {RELATED}{options})")


def create_features(db, model="m", source="examples", view="features"):
    query = db.value("SELECT vkf_features_query(%s, %s)", [model, source])
    db.execute(f"DROP VIEW IF EXISTS {view}; CREATE VIEW {view} AS {query}")


def derived(db, model="m"):
    return db.column("SELECT column_name FROM vkf_features(%s)", [model])


def chances(db, source="examples", model="m"):
    return db.column(f"""
        SELECT vkf_predict_proba('{model}', e.*, true) FROM {source} e
        ORDER BY customer_id, cutoff""")
