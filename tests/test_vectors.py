"""Arrays of numbers, and pgvector's types, by their positions."""

import pytest

from support import expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_model,
    first_reason,
    rules,
    scales,
    train,
)

ARRAY = "ARRAY[u(i, 'a'), u(i, 'b'), u(i, 'c')]"
SUM = "u(i, 'a') + 2 * u(i, 'b') + 3 * u(i, 'c')"
ODD_ARRAYS = ["{}", "{0.9}", "{NULL,0.9,NaN}", "{0.1,0.2,0.3,0.4}", "{{0.9,0.9},{0.9,0.9}}"]


@pytest.fixture(autouse=True)
def uniform(db):
    db.execute(UNIFORM)


@pytest.fixture
def pgvector(db, installation):
    if not installation.has_extension("vector"):
        pytest.skip("needs pgvector, which this PostgreSQL installation lacks")
    db.execute("CREATE EXTENSION vector")


def create(db, value, target=SUM):
    db.execute(
        f"CREATE TABLE t AS SELECT {value} AS v, {target} AS y FROM generate_series(1, 2000) i"
    )


@pytest.mark.parametrize("element", ["real", "float8", "numeric"])
@pytest.mark.parametrize("gap", [None, "NULL", "'NaN'"])
def test_positions_are_exact_sql(db, element, gap):
    create(db, f"{ARRAY}::{element}[]")
    if gap:
        db.execute(f"UPDATE t SET v[2] = {gap} WHERE v[2] > 0.9")
    assert train(db).score > 0.95
    assert db.notices == ['reading "v" as vectors']
    add_new_rows(db, "v", [*ODD_ARRAYS, "{Infinity,-Infinity,0.2}"])
    check_model(db)
    add_new_rows(db, "v", ["[0:2]={0.9,0.1,0.9}", "[3:4]={0.9,0.1}", "[99999:99999]={1}"])
    check_model(db)


@pytest.mark.parametrize("shifted", ["true", "y > 5.5"])
@pytest.mark.parametrize("first", [-7, 0, 2])
def test_positions_count_from_the_first_element(db, first, shifted):
    create(db, f"{ARRAY}::real[]")
    plain = train(db).score
    db.execute(f"UPDATE t SET v = ('[{first}:{first + 2}]=' || v::text)::real[] WHERE {shifted}")
    assert train(db).score == plain
    add_new_rows(db, "v", [*ODD_ARRAYS, "[0:2]={0.9,0.1,0.9}"])
    check_model(db)
    with expect_error("2202E", 'a vector in column "v" does not start at subscript 1'):
        db.execute("""SELECT vkf_context_agg(t.*, 'y', '{"v": "vector"}') FROM t""")


def test_a_position_is_named(db):
    create(db, f"{ARRAY}::real[]", "u(i, 'b') > 0.5")
    assert train(db).accuracy > 0.995
    assert rules(db)[0].startswith("v[2] ")
    reason = first_reason(db, "v[2]")
    assert reason[:2] == ("v[2]", reason.shown)
    assert "position 2 of <b><bdi>v</bdi></b>" in db.value("SELECT vkf_report('m')")
    db.execute("CREATE VIEW later AS SELECT ARRAY[v[1], v[2], v[3] / 2] AS v FROM t")
    drift = db.rows("SELECT column_name, psi > 0.25 FROM vkf_drift('m', 'later')")
    assert drift[:2] == [("v", True), ("v[3]", True)]
    assert sorted(drift[2:]) == [("v[1]", False), ("v[2]", False)]


@pytest.mark.parametrize(
    ("value", "scale"),
    [
        ("ARRAY[i % 2, i % 3 / 2, 0, 1]", "vector"),
        ("ARRAY[i % 2, 10 + i % 7]", "set"),
        ("(ARRAY[i % 2, 9.5, 4.25])[:1 + i % 3]", "set"),
    ],
)
def test_vectors_are_told_from_sets(db, value, scale):
    create(db, value, "i % 2 = 0")
    assert train(db).accuracy == 1
    assert scales(db) == {"v": scale}


@pytest.mark.parametrize(
    ("first", "rest", "scale"),
    [
        ("ARRAY[i % 2, 9.5]", "(ARRAY[i % 2, 9.5, 4.25])[:1 + i % 3]", "set"),
        ("ARRAY[i % 2, 7]", "ARRAY[i % 2, i % 2]", "vector"),
    ],
)
def test_the_first_rows_do_not_decide(db, first, rest, scale):
    create(db, f"CASE WHEN i <= 1000 THEN {first} ELSE {rest} END", "i % 2 = 0")
    train(db)
    assert scales(db) == {"v": scale}


def test_a_scale_overrides_the_default(db):
    create(db, "ARRAY[i % 2, 10 + i % 7]", "i % 2 = 0")
    for scale in ["vector", "interval"]:
        assert train(db, options=f"""scales => '{{"v": "{scale}"}}'""").accuracy == 1
        assert (scales(db), db.notices) == ({"v": "vector"}, [])
    db.execute("ALTER TABLE t ALTER v TYPE real[]")
    train(db, options="""scales => '{"v": "set"}'""")
    assert scales(db) == {"v": "set"}
    with expect_error("42804", 'scale "vector" does not fit column "v"'):
        db.execute("ALTER TABLE t ALTER v TYPE text[]")
        train(db, options="""scales => '{"v": "vector"}'""")


def test_contexts_of_different_lengths_merge(db):
    db.execute("CREATE TABLE t AS SELECT unnest(%s::text[])::real[] AS v", [[*ODD_ARRAYS, None]])
    parts = """SELECT vkf_context_agg(t.*, NULL, '{"v": "vector"}') c FROM t GROUP BY v"""
    context = f"(SELECT vkf_context_merge(c::text::vkf_context) FROM ({parts}) parts)"
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context})")
    assert "v[4] IS NOT NULL" in [row.rule for row in found]
    assert all(db.value(f"SELECT count(*) FROM t WHERE {it.rule}") == it.support for it in found)


def test_one_long_vector_among_many_stays_within_the_budget(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT array_fill(i::real, ARRAY[CASE i WHEN 50000 THEN 16000 ELSE 1 END]) v
        FROM generate_series(1, 50000) i""")
    with expect_error("53400", "vkf.max_memory"):
        db.execute("""SELECT vkf_context_agg(t.*, NULL, '{"v": "vector"}') FROM t""")


@pytest.mark.parametrize("sql_type", ["vector", "halfvec"])
def test_pgvector(db, pgvector, sql_type):
    create(db, f"{ARRAY}::{sql_type}")
    assert train(db).score > 0.95
    assert (scales(db), db.notices) == ({"v": "vector"}, [])
    add_new_rows(db, "v", ["[0.9]", "[0.1,0.2,0.3]", "[0.9,0.8,0.7,0.6]", "[-0,1e4,1e-4]"])
    check_model(db)
    as_array = "SELECT vkf_predict_value('m', r) FROM (SELECT v::real[] FROM t) r"
    assert db.column(as_array) == db.column("SELECT vkf_predict_value('m', t.*) FROM t")
    context = "(SELECT vkf_context_agg(t.*, 'y') FROM t)"
    assert db.value(f"SELECT score FROM vkf_train_context('n', {context})") > 0.95


def test_a_wiped_vector_stops_a_retraining(db):
    create(db, f"u(i, 'a') AS a, {ARRAY}")
    train(db, options="max_rules => 20")
    db.execute("UPDATE t SET v = '{0,0,0}'")
    assert 'values of column "v"' in db.value("SELECT reason FROM vkf_retrain('m')")
