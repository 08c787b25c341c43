"""Input at and past each limit of docs/reference/limits.md, in a backend whose memory is capped."""

import json

import pytest

from support import expect_error
from support.processes import cap_memory, cpu_seconds

BUDGET_MB = 128
# This caps address space, of which a list that grows takes twice its size. It has room for threads'
# stacks and for copies of the largest value. test_peak_memory.py measures what is resident.
CAP_MB = 2 * BUDGET_MB + 128

TRAIN = "SELECT * FROM vkf_train('m', 't', 'label'{})"
CONTEXT = "SELECT (vkf_context_info(vkf_context_agg(t.*, 'label'))).attributes FROM t"


@pytest.fixture
def capped(db):
    session = db.connect()
    session.execute(f"SET vkf.max_memory = '{BUDGET_MB}MB'; SET jit = off")
    cap_memory(session, CAP_MB)
    return session


def create(db, columns, rows, label="mod(i, 2)"):
    db.execute(f"""
        CREATE TABLE t AS SELECT {columns}, {label} AS label FROM generate_series(1, {rows}) i""")


def train(db, options=""):
    return db.row(TRAIN.format(options and f", {options}"))


def share_right(db, rows=1000):
    return db.value(f"""
        SELECT avg((vkf_predict('m', t.*) = label::text)::integer) FROM (TABLE t LIMIT {rows}) t""")


def test_1600_columns(db, capped):
    noise = ", ".join(f"mod(hashint4(i * 2000 + {n}), 3)::smallint AS c{n}" for n in range(1598))
    create(db, f"{noise}, mod(i, 2) = 0 AS signal", 200)
    train(capped)
    assert share_right(capped) == 1
    assert capped.value("SELECT count(*) FROM t WHERE vkf_predict('m', t.*) = label::text") == 200
    assert capped.value("SELECT activated FROM vkf_retrain('m', max_drop => 0)")
    assert capped.value("SELECT count(*) FROM vkf_drift('m', 't')") == 1600
    assert capped.value(CONTEXT) > 1599


def test_a_million_distinct_strings(db, capped):
    create(db, "'s' || i AS name, mod(i, 2) AS signal", 1_000_001)
    train(capped)
    assert 'leaving out identifiers "name"' in capped.notices
    train(capped, "features => '{name, signal}'")
    assert share_right(capped) == 1
    with expect_error("54000", "too many attributes"):
        train(capped, """scales => '{"name": "nominal"}', method => 'classic'""")
    with expect_error("54000", 'the limit is 1000000. Column "name"'):
        db.execute(CONTEXT)
    db.execute("DELETE FROM t WHERE name IN ('s1', 's2', 's3')")
    assert db.value(CONTEXT) == 1_000_000


def test_values_of_ten_megabytes(db, capped):
    create(db, "repeat(mod(i, 2)::text, 10 << 20) AS body", 6)
    train(db)
    assert share_right(db) == 1
    db.execute("UPDATE t SET body = body || ctid::text; INSERT INTO t SELECT body || '!', 0 FROM t")
    for query in [TRAIN.format(", features => '{body}'"), CONTEXT]:
        with expect_error("53400"):
            capped.execute(query)


def test_a_row_that_is_larger_than_the_budget(db, capped):
    create(db, "repeat('x', 30 << 20) AS body", 1)
    columns = ", ".join(f"body AS c{n}" for n in range(20))
    db.execute(f"ALTER TABLE t RENAME TO one; CREATE VIEW t AS SELECT {columns}, label FROM one")
    with expect_error("53400"):
        train(capped)


@pytest.mark.parametrize(
    "value",
    [
        "ARRAY(SELECT generate_series(1, 1000000 + i))",
        "to_jsonb(array_fill(i, ARRAY[1000000]))",
        "jsonb_build_object(repeat('k', 5 << 20), to_jsonb(array_fill(i, ARRAY[100])))",
    ],
    ids=["array", "json", "json_key"],
)
def test_one_value_with_too_many_elements(db, capped, value):
    create(db, f"{value} AS large", 1)
    for query in [TRAIN.format(""), CONTEXT]:
        with expect_error("54000", "1000000 elements, with 64 MB"):
            capped.execute(query)


@pytest.mark.parametrize(
    "value",
    ["array_fill(mod(i, 2), ARRAY[1000000])", "rpad(mod(i, 2)::text, 1000000, '0')::varbit"],
    ids=["array", "bits"],
)
def test_one_value_with_a_million_elements(db, capped, value):
    create(db, f"{value} AS large", 2)
    train(capped, "method => 'jsm'" if "array" in value else "max_rules => 2")
    assert share_right(capped) > 0


@pytest.mark.parametrize("kind", ["json", "jsonb"])
def test_json_depth(db, capped, kind):
    def nested(depth):
        return f"""(repeat('{{"a": ', {depth}) || mod(i, 2) || repeat('}}', {depth}))::{kind}"""

    create(db, f"{nested(64)} AS document", 40)
    train(capped)
    assert share_right(capped) == 1
    for depth in (65, 3000):
        row = f"(SELECT {nested(depth)} AS document, i AS label FROM generate_series(1, 2) i) r"
        for call in ["vkf_predict('m', r.*)", "vkf_context_agg(r.*)"]:
            with expect_error("54000", "nested more than 64 deep"):
                capped.execute(f"SELECT {call} FROM {row}")


def test_json_paths(db, capped):
    create(db, "jsonb_build_object('k' || mod(i, 9999), true) AS document", 20_000)
    train(capped)
    db.execute("""INSERT INTO t VALUES ('{"one": true, "two": true}', 0)""")
    with expect_error("54000", "more than 10000 JSON paths"):
        train(capped)


def test_classes(db, capped):
    create(db, "mod(i, 10000) AS x", 20_000, "'c' || mod(i, 10000)")
    with expect_error("53400"):
        train(capped)
    train(capped, """method => 'jsm', scales => '{"x": "nominal"}', positive => 'c1'""")
    assert capped.value("""SELECT vkf_predict('m', '{"x": 1}')""") == "c1"
    db.execute("INSERT INTO t VALUES (0, 'one more')")
    with expect_error("54000", "more than 10000 classes"):
        train(capped)
    db.execute("DELETE FROM t WHERE x >= 1999")
    train(db, "max_seconds => 0.5")
    assert len(db.value("""SELECT vkf_predict_proba('m', '{"x": 1}')""")) == 2000


def test_classes_that_leave_no_room_for_rules_are_refused_before_the_search(db):
    create(db, "mod(mod(i, 5000), 71) AS a, mod(i, 5000) / 71 AS b", 50_000, "'k' || mod(i, 5000)")
    used = cpu_seconds(db)
    with expect_error("53400"):
        train(db)
    assert cpu_seconds(db) - used < 2


def test_numbers_as_too_many_classes(db):
    create(db, "mod(i, 2) AS x", 30_000, "mod(i, 10001)")
    with expect_error("54000", "more than 10000 classes"):
        db.execute(TRAIN.format(", task => 'classification'"))


def test_positions_of_a_bit_string(db):
    create(db, "repeat('0', 1000001)::varbit AS large", 2)
    for query in [TRAIN.format(""), CONTEXT, "SELECT vkf_bits_agg(large) FROM t"]:
        with expect_error("54000", "1000001 positions"):
            db.execute(query)


def test_bins(db):
    create(db, "mod(i, 2) AS x", 10)
    assert train(db, """scales => '{"x": {"bins": 10000}}'""").hypotheses
    for bins, code in [(10001, "54000"), (1e30, "54000"), (1, "22023"), (2.5, "22023")]:
        with expect_error(code, "bins"):
            train(db, f"""scales => '{{"x": {{"bins": {bins}}}}}'""")


def test_pairs_of_a_taxonomy(db):
    create(db, "'a' AS x", 2)
    query = "SELECT (vkf_context_info(vkf_context_agg(t.*, 'label', %s))).attributes FROM t"
    # A chain of 1,414 labels has 998,991 pairs.
    parents = {f"n{i}": [f"n{i + 1}"] for i in range(1413)} | {"a": [f"p{i}" for i in range(1009)]}
    assert db.value(query, [json.dumps({"x": {"taxonomy": parents}})]) == 1414 + 1010
    with expect_error("54000", "1000000 pairs"):
        db.execute(query, [json.dumps({"x": {"taxonomy": parents | {"b": ["c"]}}})])


def test_draws_and_folds(db):
    create(db, "mod(i, 2) AS x", 10)
    assert train(db, "method => 'classic', hypotheses => 1000000000, max_seconds => 0.1").hypotheses
    for option in ["hypotheses => 1000000001", "epsilon => 1e-12, delta => 0.1"]:
        with expect_error("54000", "1000000000"):
            train(db, f"method => 'classic', {option}")
    with expect_error("54000", '"folds" is too large'):
        db.execute("SELECT vkf_cross_validate('t', 'label', folds => 1001)")


def test_size_of_a_context(db):
    with expect_error("54000", "larger than 500 MB"):
        db.execute("SELECT repeat(repeat('A', 1 << 20), 667)::vkf_context")


def test_json_arguments(db, capped):
    create(db, "mod(i, 2) AS x", 10)
    db.execute("""
        CREATE TABLE arguments AS
        SELECT ('[' || repeat('{"a": 1}, ', 600000) || '1]')::jsonb AS wide,
            (repeat('[', 3000) || repeat(']', 3000))::jsonb AS deep""")
    for column, code in [("wide", "53400"), ("deep", "22023")]:
        for call in ["vkf_import('m', {})", "vkf_train('m', 't', 'label', scales => {})"]:
            with expect_error(code):
                capped.execute(f"SELECT {call.format(column)} FROM arguments")


def test_a_source_that_calls_itself(db, capped):
    create(db, "mod(i, 2) AS x", 10)
    train(db)
    db.execute("""
        CREATE VIEW looping AS TABLE t;
        CREATE OR REPLACE VIEW looping AS SELECT t.* FROM t, vkf_evaluate('m', 'looping')""")
    with expect_error("54001"):
        capped.execute("SET max_stack_depth = '200kB'; TABLE looping")


def test_counts_stay_exact_when_numbers_are_kept_as_ranges(db):
    """That happens to a table which takes over a third of the budget."""
    columns = ", ".join(
        f"nullif(hashint4(i * 16 + {n}), i) / 7e8::float8 AS x{n}" for n in range(7)
    )
    others = """hashint4(-i) AS n, date '2020-01-01' + mod(i, 800) AS day,
        nullif(mod(i, 9), 0) / 4.0 AS few"""
    label = "hashint4(i * 16) / 7e8 + hashint4(-i) / 1e9 + mod(i, 9) / 4.0 > mod(i, 800) % 7"
    create(db, f"{columns}, {others}", 230_000, label)
    db.execute("SET vkf.max_memory = '52MB'")
    result = train(db)
    assert (result.rows_used, result.accuracy > 0.99) == (230_000, True)
    rules = db.rows("SELECT rule, support + counter_examples FROM vkf_rules('m') LIMIT 50")
    counts = ", ".join(f"count(*) FILTER (WHERE {rule})" for rule, _ in rules)
    assert db.value(f"SELECT ARRAY[{counts}] FROM t") == [covered for _, covered in rules]
    drift = "SELECT max(psi + unseen_share) FROM vkf_drift('m', 't') WHERE column_name ~ '^[xnf]'"
    assert db.value(drift) < 1e-9
