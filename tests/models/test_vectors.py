"""Arrays of numbers, and pgvector's types, by their positions."""

import pytest

from support import expect_error
from support.agreement import (
    UNIFORM,
    add_new_rows,
    check_listed_rules,
    check_model,
    check_new_rows,
    first_reason,
    rules,
    scales,
    train,
)

ARRAY = "ARRAY[u(i, 'a'), u(i, 'b'), u(i, 'c')]"
SUM = "u(i, 'a') + 2 * u(i, 'b') + 3 * u(i, 'c')"
ODD_ARRAYS = ["{}", "{NULL,0.9,NaN}", "{0.1,0.2,0.3}", "{{0.9,0.9},{0.9,0.9}}"]
OTHER_LENGTHS = ["{0.9}", "{0.1,0.2,0.3,0.4}"]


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
    add_new_rows(db, "v", ["[0:2]={0.9,0.1,0.9}", "[3:5]={0.9,0.1,0}", "[99999:100001]={1,1,1}"])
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
    assert sorted(drift[2:-1]) == [("v[1]", False), ("v[2]", False)]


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
    db.execute(
        "CREATE TABLE t AS SELECT unnest(%s::text[])::real[] AS v",
        [[*ODD_ARRAYS, *OTHER_LENGTHS, None]],
    )
    parts = """SELECT vkf_context_agg(t.*, NULL, '{"v": "vector"}') c FROM t GROUP BY v"""
    context = f"(SELECT vkf_context_merge(c::text::vkf_context) FROM ({parts}) parts)"
    found = db.rows(f"SELECT * FROM vkf_context_attributes({context})")
    assert "v[4] IS NOT NULL" in [row.rule for row in found]
    assert all(db.value(f"SELECT count(*) FROM t WHERE {it.rule}") == it.support for it in found)


def test_a_row_is_charged_for_its_own_vector(db):
    db.execute("""
        CREATE TABLE t AS
        SELECT array_fill(u(i, 'v')::real, ARRAY[CASE i WHEN 50000 THEN 1536 ELSE 2 END]) AS v,
            u(i, 'v') > 0.5 AS y
        FROM generate_series(1, 50000) i;
        SET vkf.max_memory = '40MB'""")
    context = """SELECT vkf_context_agg(t.*, 'y', '{"v": "vector"}') FROM t"""
    assert db.value(f"SELECT pg_column_size(({context}))") < 2_000_000
    assert train(db).rows_used == db.value("SELECT rows FROM vkf_evaluate('m', 't')") == 50000
    assert db.value("SELECT count(*) FROM vkf_segments('t', 'y')") > 0


@pytest.mark.parametrize(
    "value",
    [
        f"({ARRAY})[:CASE WHEN i % 10 = 0 THEN 2 ELSE 3 END]",
        f"({ARRAY})[:2 + i % 2]",
        "ARRAY[(5000 * u(i, 'a'))::int, (5000 * u(i, 'b'))::int]",
        f"to_jsonb({ARRAY})",
        f"to_json(({ARRAY})[:2 + i % 2])",
        "jsonb_build_array((90 * u(i, 'a'))::int, (90 * u(i, 'b'))::int, null)",
    ],
)
def test_measurements_are_read_by_position(db, value):
    create(db, value, "u(i, 'a') > u(i, 'b')")
    assert train(db).score > 0.99
    assert db.notices == ['reading "v" as vectors']
    check_listed_rules(db)


@pytest.mark.parametrize("sql_type", ["json", "jsonb"])
def test_positions_of_json_are_exact_sql(db, sql_type):
    create(db, f"to_{sql_type}({ARRAY})")
    train(db, options="unseen => 'null'")
    arrays = ['[0.9, "0.9", null]', "[[1], {}, 1e400]", "[0, 1, 0.5]", "[]", "[1]", "[1, 1, 1, 1]"]
    add_new_rows(db, "v", [*arrays, "0.9", '"a"', "null", '{"0": 1}', "true"])
    check_new_rows(db, "new")


@pytest.mark.parametrize(
    ("value", "notices"),
    [
        ("to_jsonb(ARRAY[i % 2, 10 + i % 7])", []),
        ("jsonb_build_array(i % 2, 'a')", []),
        (
            f"jsonb_build_object('k', i % 2, 'series', {ARRAY})",
            ['arrays in column "v" are read as sets, although their numbers hardly repeat'],
        ),
    ],
)
def test_other_json_stays_a_document(db, value, notices):
    create(db, value, "i % 2 = 0")
    assert train(db).accuracy == 1
    assert (scales(db), db.notices[: len(notices)]) == ({"v": "json"}, notices)


@pytest.mark.parametrize("other", OTHER_LENGTHS)
def test_a_vector_of_another_length_is_refused(db, other):
    create(db, ARRAY)
    train(db)
    add_new_rows(db, "v", [other, "{0.1,0.2,0.3}", "{0.9,0.9,0.9}"])
    for call in ["vkf_predict_value('m', n.*)", "vkf_predict_value('m', to_jsonb(n))"]:
        with expect_error("22000", r'column "v" has the length \d\n.* had the length 3'):
            db.execute(f"SELECT {call} FROM new n")
    with expect_error("22P02", "training never met this value of v"):
        db.execute("SELECT " + db.value("SELECT vkf_to_sql('m')") + " FROM new")
    drift = "SELECT unseen_share FROM vkf_drift('m', 'new') WHERE column_name = 'v'"
    assert db.value(drift) == pytest.approx(0.25, abs=0.1)
    train(db, options="unseen => 'null'")
    assert db.value("SELECT count(vkf_predict_value('m', n.*)) FROM new n") == 3
    check_new_rows(db, "new")


def test_series_may_have_any_length(db):
    create(db, "array_fill(u(i, 'a'), ARRAY[1 + i % 9])", "u(i, 'a')")
    train(db)
    add_new_rows(db, "v", ["{0.1,0,0,0,0,0,0,0,0,0,0,0}", "{0.9}"])
    check_model(db)


def test_a_vector_that_is_cut_gets_a_notice(db):
    db.execute("""
        CREATE TABLE t AS SELECT array_fill(u(i, 'a')::real, '{16001}') AS v, u(i, 'a') > 0.5 AS y
        FROM generate_series(1, 30) i""")
    train(db)
    assert 'vectors in column "v" are cut after 16000 positions' in db.notices


@pytest.mark.parametrize("sql_type", ["vector", "halfvec"])
def test_pgvector(db, pgvector, sql_type):
    create(db, f"{ARRAY}::{sql_type}")
    assert train(db).score > 0.95
    assert (scales(db), db.notices) == ({"v": "vector"}, [])
    add_new_rows(db, "v", ["[0.1,0.2,0.3]", "[0.9,0.8,0.7]", "[-0,1e4,1e-4]"])
    check_model(db)
    as_array = "SELECT vkf_predict_value('m', r) FROM (SELECT v::real[] FROM t) r"
    assert db.column(as_array) == db.column("SELECT vkf_predict_value('m', t.*) FROM t")
    context = "(SELECT vkf_context_agg(t.*, 'y') FROM t)"
    assert db.value(f"SELECT score FROM vkf_train_context('n', {context})") > 0.95


def test_a_wiped_vector_stops_a_retraining(db):
    create(db, f"u(i, 'a') AS a, {ARRAY}")
    train(db, options="max_rules => 20")
    db.execute("UPDATE t SET v = '{0,0,0}'")
    assert 'column "v[1]" ranged' in db.value("SELECT reason FROM vkf_retrain('m')")
