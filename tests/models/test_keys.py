"""Columns that name rows or entities, and those that only look as if they did."""

import pytest

from support.agreement import UNIFORM, check_listed_rules, rules, scales, train


def create(db, columns, target="u(i, 'x') + 0.3 * u(i, 'y')", rows=2000):
    db.execute(f"""
        {UNIFORM};
        CREATE TABLE t AS SELECT {columns}, u(i, 'x') AS x, {target} AS y
        FROM generate_series(1, {rows}) i""")


@pytest.mark.parametrize(
    "column",
    [
        "i AS c",
        "3 * i / 2 AS c",
        "md5(i::text) AS c",
        "md5(i::text)::uuid AS c",
        "'user' || i || '@example.com' AS c",
        "initcap(translate(left(md5(i::text), 11), '0123456789', 'ghiklmnopr')) || ' Smith' AS c",
    ],
)
def test_what_only_names_rows_is_left_out(db, column):
    create(db, column)
    train(db, options="linear => '{}'")
    assert db.notices == ['leaving out identifiers "c"']


@pytest.mark.parametrize("name", ["id", '"customerID"', "order_key", "row_no"])
def test_a_counter_that_is_named_as_one_is_left_out_though_the_rows_are_sorted(db, name):
    create(db, f"i AS {name}", "i + 50 * u(i, 'y')")
    train(db)
    assert "leaving out identifiers" in db.notices[0]


@pytest.mark.parametrize("name", ["dose", '"PAID"', "humid", "monkey"])
@pytest.mark.parametrize("rows", [30, 2000])
def test_whole_steps_that_move_the_target_are_a_measurement(db, name, rows):
    create(db, f"i AS {name}", "sqrt(i) + 0.2 * u(i, 'y')", rows)
    assert train(db).score > 0.7
    assert "counts the rows, and the target moves with it" in db.notices[0]


@pytest.mark.parametrize("sql_type", ["integer", "bigint", "numeric(10, 2)", "float8"])
def test_a_repeated_key_is_not_cut_into_ranges(db, sql_type):
    create(db, f"(i % 50)::{sql_type} AS store_id", "u(i % 50, 'store') + 0.1 * u(i, 'y')")
    train(db)
    assert 'reading "store_id" as labels' in db.notices
    assert scales(db)["store_id"] == "nominal"
    assert not any(
        "store_id <" in rule.replace("<>", "") or "store_id >" in rule for rule in rules(db)
    )
    assert db.value("SELECT r2 FROM vkf_evaluate('m', 't')") > 0.95
    check_listed_rules(db)
    is_same = "vkf_predict_value('m', t.*) = vkf_predict_value('m', to_jsonb(t))"
    assert db.value(f"SELECT every({is_same}) FROM t")
    assert db.value("SELECT rows_used FROM vkf_retrain('m')") == 2000
    assert scales(db)["store_id"] == "nominal"


def test_a_key_that_only_pairs_the_rows_of_two_loads_gets_no_rule(db):
    create(db, "i AS id", "u(i, 'x') + u(i, 'y')")
    db.execute("""
        ALTER TABLE t ADD load text DEFAULT 'first';
        INSERT INTO t SELECT id, x, y, 'second' FROM t""")
    train(db)
    assert "id" not in db.column("SELECT column_name FROM vkf_importance('m') WHERE importance > 0")


def test_a_foreign_key_needs_no_telling_name(db):
    create(db, "i % 50 AS seller", "u(i % 50, 'seller')")
    db.execute("""
        CREATE TABLE sellers AS SELECT DISTINCT seller FROM t;
        ALTER TABLE sellers ADD PRIMARY KEY (seller);
        ALTER TABLE t ADD FOREIGN KEY (seller) REFERENCES sellers""")
    train(db)
    assert scales(db)["seller"] == "nominal"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ('"PAID"', ""),
        ("grid", ""),
        ("date_key", ""),
        ("customer_age", ""),
        ("store_id", """scales => '{"store_id": "interval"}'"""),
        ("store_id", """monotone => '{"store_id": 1}'"""),
    ],
)
def test_other_whole_numbers_keep_their_order(db, name, options):
    create(db, f"i % 50 AS {name}", "(i % 50) ^ 3 + u(i, 'y')")
    assert train(db, options=options).score > 0.9
    assert scales(db)[name.strip('"')] == "interval"
