"""Which links and times a training takes, and what it says where it cannot tell."""

import pytest

from support import expect_error
from support.shops import RELATED, create_features, create_shop, derived, train_shop


@pytest.fixture(scope="module")
def shop(module_db):
    create_shop(module_db, 200)
    return module_db


@pytest.fixture
def db(shop):
    with shop.connection.transaction(force_rollback=True):
        yield shop


def routes(db, options, source="examples", target="lapses"):
    """The lines of the notice about links and times."""
    lines = []

    def note(notice):
        if notice.message_primary.startswith("deriving"):
            lines.extend(notice.message_detail.splitlines())

    db.connection.add_notice_handler(note)
    try:
        db.execute(f"SELECT vkf_train('m', '{source}', '{target}', {options})")
    finally:
        db.connection.remove_notice_handler(note)
    return lines


def of(tables, more=""):
    return f"related => '{{{tables}}}', as_of => 'cutoff'{more}"


ORDERS = "Events from customer_id to orders.customer_id, timed by orders.placed_at."


def test_foreign_keys_and_names_give_the_links(db):
    assert routes(db, RELATED) == [
        "A lookup of today's values from customer_id to customers.customer_id.",
        ORDERS,
        "Events from customer_id to orders.customer_id and on to lines.order_id, timed by"
        " orders.placed_at. Further lookups: products by lines.product_id.",
    ]


def test_the_entity_s_table_need_not_be_listed(db):
    assert routes(db, of("orders")) == [ORDERS]


def test_events_take_the_time_of_the_row_that_they_point_at(db):
    db.execute("""
        CREATE TABLE sales AS SELECT product_id, cutoff, mod(product_id, 2) = 0 AS sells
        FROM products, (SELECT DISTINCT cutoff FROM examples) c""")
    lines = routes(db, of("products, lines, orders, customers"), "sales", "sells")
    assert "to lines.product_id, timed by orders.placed_at." in lines[1]
    assert any("no index" in it and "lines.product_id" in it for it in db.notices)


def test_two_links_give_two_sets_of_columns(db):
    db.execute("""
        CREATE TABLE gifts AS
            SELECT customer_id AS giver, 1 + mod(order_id, 200) AS taker, placed_at FROM orders;
        UPDATE examples e SET lapses = (SELECT count(*) FROM gifts WHERE giver = customer_id
        AND placed_at < cutoff)
            > (SELECT count(*) FROM gifts WHERE taker = customer_id AND placed_at < cutoff)""")
    links = (
        '{"gifts.giver": "customers.customer_id", "public.gifts.taker": "customers.customer_id"}'
    )
    routes(db, of("customers, gifts", f", links => '{links}'"))
    assert {it.split(":")[0] for it in derived(db)} >= {"gifts by giver", "gifts by taker"}


def test_links_that_form_a_circle_end(db):
    db.execute("""
        ALTER TABLE customers ADD sponsor integer REFERENCES customers,
            ADD first_order integer REFERENCES orders;
        UPDATE customers c SET sponsor = 1 + mod(customer_id * 7, 200),
            first_order = (SELECT min(order_id) FROM orders o
            WHERE o.customer_id = c.customer_id)""")
    assert ORDERS.removesuffix(".") in "".join(routes(db, RELATED))
    create_features(db)
    both = (
        "SELECT array_agg(vkf_predict_proba('m', e.*, true) ORDER BY customer_id, cutoff) FROM {} e"
    )
    assert db.value(both.format("examples")) == db.value(both.format("features"))


def test_the_target_and_excluded_columns_do_not_come_back_through_the_entity(db):
    db.execute("""
        ALTER TABLE customers ADD gone boolean, ADD reason text,
            ADD cutoff date DEFAULT '2024-08-01';
        UPDATE customers SET gone = chance(customer_id, 9) < 0.5;
        UPDATE customers SET reason = gone;
        CREATE VIEW traits AS SELECT customer_id, cutoff, gone FROM customers""")
    for source, exclude in [("customers", "reason"), ("traits", "customers.reason")]:
        routes(db, of("customers, orders", f", exclude => '{{{exclude}}}'"), source, "gone")
        assert not [it for it in derived(db) if "gone" in it or "reason" in it]
    db.notices.clear()
    routes(db, of("customers, orders"), "traits", "gone")
    assert 'column "customers: reason" alone all but determines the target' in db.notices


def test_a_date_after_as_of_is_not_known_yet(db):
    db.execute("""
        ALTER TABLE customers ADD left_on date;
        UPDATE customers SET left_on = '2025-01-01' WHERE mod(customer_id, 2) = 0;
        CREATE TABLE exits (customer_id integer PRIMARY KEY REFERENCES customers, at date,
            reason text);
        INSERT INTO exits SELECT customer_id, left_on, 'price' FROM customers
        WHERE left_on IS NOT NULL;
        UPDATE examples SET lapses = mod(customer_id, 2) = 0""")
    routes(db, of("customers, exits", ", exclude => '{customers.country, customers.joined}'"))
    assert db.value("SELECT count(*) FROM vkf_rules('m')") == 0


def test_rows_without_times_need_no_as_of(db):
    db.execute("""
        CREATE TABLE baskets AS SELECT order_id, EXISTS (
            SELECT FROM lines l JOIN products USING (product_id)
            WHERE l.order_id = o.order_id AND category = 'category 2') AS has_it
        FROM orders o""")
    routes(db, "related => '{lines, products}'", "baskets", "has_it")
    assert "with category = category 2" in derived(db)[0]
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'baskets')") == 1


@pytest.mark.parametrize(
    ("change", "options", "sqlstate", "message"),
    [
        ("", "related => '{orders}'", "22023", '"orders.placed_at", but "as_of" is not given'),
        (
            "ALTER TABLE customers DROP country, DROP joined",
            of("customers"),
            "22023",
            "no column can",
        ),
        ("DELETE FROM examples", of("orders"), "22023", "no rows"),
        ("", "as_of => 'cutoff'", "22023", 'needs "related"'),
        ("", of("orders, products"), "22023", 'to related table "products"'),
        ("", "related => '{orders}', as_of => 'lapses'", "42804", "no column of dates"),
        ("", "related => '{orders, NULL}'", "22004", "nulls"),
        ("", of("orders_pkey"), "42809", "not a table or view"),
        ("", of("orders", ", links => '[1]'"), "22023", "JSON object"),
        ("", of("orders", """, links => '{"orders.x": null}'"""), "42703", '"orders.x" in "links"'),
        ("", of("orders", """, links => '{"orders.customer_id": null}'"""), "22023", "no link"),
        ("", of("orders", """, times => '{"notes": null}'"""), "42P01", '"notes"'),
        ("", of("orders", """, times => '{"orders": "total"}'"""), "42804", '"orders.total"'),
        ("", of("orders", ", exclude => '{orders.x}'"), "42703", '"orders.x" in "exclude"'),
        (
            "",
            of("orders", """, links => '{"orders.total": "examples.customer_id"}'"""),
            "42804",
            "cannot link",
        ),
        (
            "",
            of("orders", """, links => '{"examples.customer_id": "orders.customer_id"}'"""),
            "22023",
            "repeat",
        ),
        (
            "ALTER TABLE orders ADD paid_on date",
            of("orders"),
            "22023",
            '"orders.placed_at", "orders.paid_on"',
        ),
        (
            "ALTER TABLE orders ALTER placed_at TYPE text",
            of("orders"),
            "42804",
            "named like a time",
        ),
        (
            "UPDATE examples SET cutoff = NULL WHERE customer_id = 7",
            of("orders"),
            "22004",
            '"cutoff" is NULL',
        ),
        ("UPDATE examples SET cutoff = 'infinity'", of("orders"), "22004", "infinite"),
        (
            "ALTER TABLE orders ALTER placed_at TYPE timestamptz; SET LOCAL TimeZone = 'Japan'",
            of("orders"),
            "42804",
            "has a time zone",
        ),
        (
            "CREATE TABLE exits (customer_id integer PRIMARY KEY, reason text)",
            of("customers, exits"),
            "22023",
            "could point at each of",
        ),
        (
            "ALTER TABLE orders RENAME order_id TO id; CREATE VIEW notes AS SELECT 1 AS id",
            of("orders, notes"),
            "22023",
            'to related table "notes"',
        ),
    ],
)
def test_what_cannot_be_told_is_an_error(db, change, options, sqlstate, message):
    db.execute(change)
    with expect_error(sqlstate, message), db.connection.transaction():
        routes(db, options)


def test_names_fit_the_server_s_limit_and_stay_text(db):
    long = 'ü"; DROP TABLE x --' * 3
    db.execute(f"""
        ALTER TABLE orders RENAME TO "{long.replace('"', '""')}";
        UPDATE products SET category = repeat('''ü\\', 40) || category;
        UPDATE examples e SET lapses = lapses OR mod(customer_id, 9) = 0""")
    orders = db.value("SELECT oid FROM pg_class WHERE relname = %s", [long])
    db.execute(f"SELECT vkf_train('m', 'examples', 'lapses', {of(f'{orders}, lines, products')})")
    create_features(db)
    columns = [it.name for it in db.execute("TABLE features LIMIT 0").description]
    assert columns[3:] == derived(db) and len(columns) > 4


def test_the_order_of_rows_and_tables_does_not_matter(db):
    train_shop(db)
    exported = db.value("SELECT vkf_export('m')")
    for table in ["examples", "lines"]:
        db.execute(f"""
            WITH gone AS (DELETE FROM {table} RETURNING *)
            INSERT INTO {table} SELECT * FROM gone ORDER BY md5(gone::text)""")
    db.execute(
        "UPDATE orders SET total = total WHERE mod(order_id, 3) = 0; SET LOCAL vkf.max_threads = 1"
    )
    routes(db, of("products, lines, orders, customers"))
    assert db.value("SELECT vkf_export('m')") == exported


def test_a_source_borrows_the_link_of_a_foreign_key_with_its_column_s_name(db):
    db.execute("ALTER TABLE customers RENAME customer_id TO id")
    lookup = "A lookup of today's values from customer_id to customers.id."
    assert routes(db, of("customers, orders")) == [lookup, ORDERS]


@pytest.mark.parametrize(
    ("value", "is_left_out"),
    [("max(placed_at)", True), ("min(placed_at) - interval '1 hour'", False)],
)
def test_a_date_that_is_overwritten_is_left_out(db, value, is_left_out):
    db.execute(f"""
        ALTER TABLE customers ADD noted_at timestamp;
        UPDATE customers c
        SET noted_at = (SELECT {value} FROM orders o WHERE o.customer_id = c.customer_id)""")
    db.notices.clear()
    assert train_shop(db).score < 0.92
    assert any('leaving out "customers.noted_at"' in it for it in db.notices) == is_left_out
    assert not (is_left_out and "customers: days since noted_at" in derived(db))


@pytest.mark.parametrize("date", ["placed_at", "placed_at::date"])
def test_an_example_that_is_an_event_does_not_look_up_its_own_outcome(db, date):
    db.execute(f"""
        CREATE TABLE large AS
        SELECT order_id, customer_id, placed_at AS cutoff, total > 50 AS is_large FROM orders;
        ALTER TABLE orders ALTER placed_at TYPE {"date" if "::" in date else "timestamp"}""")
    db.notices.clear()
    routes(db, of("orders"), "large", "is_large")
    assert 'leaving out the columns that are looked up in "orders"' in db.notices
    assert db.value("SELECT score FROM vkf_versions('m')") < 0.6


def test_the_outcomes_of_earlier_rows_are_read_only_from_a_view(db):
    db.execute("""
        ALTER TABLE orders ADD is_late boolean;
        UPDATE orders SET is_late = chance(customer_id, 9) < 0.5;
        CREATE VIEW earlier AS TABLE orders""")
    options = "related => '{{customers, {}}}', as_of => 'placed_at'".format
    assert "list a view" in routes(db, options("orders"), "orders", "is_late")[-1]
    assert not [it for it in derived(db) if "is_late" in it]
    routes(db, options("earlier"), "orders", "is_late")
    assert [it for it in derived(db) if "is_late" in it]


def test_a_time_in_a_number_is_not_passed_over_for_a_lookup_s_date(db):
    db.execute("""
        ALTER TABLE products ADD launched date DEFAULT '2020-01-01';
        CREATE TABLE facts AS
        SELECT customer_id, to_char(placed_at, 'YYYYMMDD')::int AS date_key, 1 AS product_id
        FROM orders;
        CREATE TABLE days (date_key integer PRIMARY KEY, day date);
        INSERT INTO days SELECT DISTINCT date_key, date_key::text::date FROM facts""")
    with expect_error("42804", '"date_key".*named like a time'), db.connection.transaction():
        routes(db, of("customers, facts, products"))
    assert "timed by days.day" in routes(db, of("customers, facts, days"))[1]
