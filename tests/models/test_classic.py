"""The scales that `classic` and `jsm` choose, and the vote."""

import json

import pytest

from support import expect_error

UNIFORM = "(hashint4(i * 31 + {}) / 4294967296.0::float8 + 0.5)"
A, B, C, LUCK = (UNIFORM.format(n) for n in range(4))
CLASS = (
    f"CASE WHEN {A} > 0.6 AND mod(i, 3) > 0 THEN 'up' WHEN {B} < 0.3 THEN 'it''s' ELSE 'down' END"
)


def create(db, noise=0.0, rows=1500):
    """Only a, b and kind matter."""
    db.execute(f"""
        CREATE TABLE everything AS
        SELECT {A} AS a, {B} AS b, nullif({C}, least({C}, 0.1)) AS c, 'k' || mod(i, 3) AS kind,
            'n' || ({UNIFORM.format(5)} * 6)::int AS other, i > {rows} AS is_new,
            CASE WHEN {LUCK} < {noise} THEN 'up' ELSE {CLASS} END AS y
        FROM generate_series(1, 2 * {rows}) i;
        CREATE VIEW t AS SELECT a, b, c, kind, other, y FROM everything WHERE NOT is_new;
        CREATE VIEW fresh AS SELECT a, b, c, kind, other, y FROM everything WHERE is_new""")


def train(db, options="", method="classic"):
    db.notices.clear()
    return db.row(f"SELECT * FROM vkf_train('m', 't', 'y', '{method}'{options})")


def columns(db):
    return db.column("SELECT column_name FROM vkf_attributes('m')")


@pytest.mark.parametrize("method", ["classic", "jsm"])
def test_few_cuts_are_chosen_where_the_classes_change(db, method):
    create(db)
    assert train(db, method=method).attributes < 30
    assert {"a", "b", "kind"} <= set(columns(db)) and "other" not in columns(db)
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'fresh')") > 0.97
    assert not [it for it in db.notices if "undecided" in it]
    for rule, support in db.rows("SELECT rule, support FROM vkf_rules('m') WHERE id < 30"):
        assert db.row(f"SELECT count(*) AS a, count(DISTINCT y) AS b FROM t WHERE {rule}") == (
            support,
            1,
        )


def test_a_scale_that_is_given_is_kept(db):
    create(db)
    scales = {"c": {"cuts": [0.25, 0.5]}, "other": "nominal"}
    train(db, f", scales => '{json.dumps(scales)}'")
    assert columns(db).count("other") == 7
    assert "c < 0.25" in db.column("SELECT rule FROM vkf_attributes('m')")


def test_the_theorems_sample_is_draws_alone(db):
    create(db, rows=200)
    attributes = train(db, ", epsilon => 0.5, delta => 0.1").attributes
    drawn = db.column("SELECT sum(weight) FROM vkf_rules('m') GROUP BY class")
    assert drawn == [db.value("SELECT vkf_sample_size(%s, 0.5, 0.1)", [attributes])] * 3


def test_a_new_label_is_not_taken_for_a_rare_one(db):
    db.execute(f"""
        CREATE TABLE t AS SELECT method, {A} AS a, method <> 'card' AS y FROM (
            SELECT i, CASE WHEN mod(i, 10) = 0 THEN 'rare ' || mod(i, 40) ELSE 'card' END AS method
            FROM generate_series(1, 2000) i) s""")
    train(db)
    assert db.value("""SELECT vkf_predict('m', '{"method": "new", "a": 0.5}')""") != "true"


@pytest.mark.parametrize("method", ["classic", "jsm"])
def test_a_vote_decides_every_row_as_explained_and_as_in_sql(db, method):
    create(db, noise=0.3, rows=300 if method == "classic" else 80)
    scales = """, scales => '{"a": {"bins": 5}, "b": {"bins": 5}, "*": {"bins": 3}}'"""
    scales = scales.replace('"*"', '"kind": "nominal", "other": "nominal", "c"')
    train(db, scales, method)
    assert any("undecided" in it for it in db.notices)
    published = db.column("SELECT vkf_predict('m', f.*) FROM fresh f")
    train(db, f"{scales}, undecided => 'vote'", method)
    assert not any("undecided" in it for it in db.notices)
    explained = """(
        SELECT e.class FROM vkf_explain('m', f.*) e GROUP BY 1
        ORDER BY sum(support) DESC, (SELECT count(*) FROM t WHERE y = e.class) DESC, 1 LIMIT 1)"""
    voted = db.column("SELECT vkf_predict('m', f.*) FROM fresh f")
    assert None in published and None not in voted
    assert all(before in (None, after) for before, after in zip(published, voted, strict=True))
    exported = "vkf_predict_with((SELECT vkf_export('m')), to_jsonb(f))"
    for expression in [explained, exported, db.value("SELECT vkf_to_sql('m')")]:
        assert db.column(f"SELECT {expression} FROM fresh f") == voted
    db.execute("SELECT vkf_retrain('m')")
    assert (
        db.value(
            "SELECT undetermined + contradictory FROM vkf_evaluate('m', 'fresh', version => 3)"
        )
        == 0
    )


def test_a_vote_on_items_heeds_what_a_row_shares(db):
    """A new basket has one item of its class, which makes up half of a hypothesis."""
    db.execute("""
        CREATE TABLE t AS
        SELECT ARRAY[y || mod(i, 7), y || mod(i, 7) || 'too'] AS items, y
        FROM generate_series(1, 280) i, LATERAL (VALUES (chr(97 + mod(i, 2)))) v (y)
        UNION ALL SELECT ARRAY['lone'], 'c' FROM generate_series(1, 300);
        CREATE TABLE fresh AS SELECT DISTINCT items[:1] AS items, y FROM t
        UNION ALL SELECT ARRAY['unknown'], 'c'""")
    train(db, """, undecided => 'vote', scales => '{"items": "set"}'""")
    for expression in ["vkf_predict('m', f.*)", db.value("SELECT vkf_to_sql('m')")]:
        assert db.value(f"SELECT bool_and({expression} = y) FROM fresh f")


def test_a_vote_is_refused_where_it_has_no_meaning(db):
    create(db, rows=100)
    with expect_error("22023", "undecided"):
        train(db, ", undecided => 'vote'", "weighted")
    with expect_error("22023", "undecided"):
        train(db, ", undecided => 'vote', positive => 'up'")
    with expect_error("22023", "vote"):
        train(db, ", undecided => 'guess'")


@pytest.mark.parametrize("options", ["", ", min_support => 5", ", min_support => 19"])
@pytest.mark.parametrize("scales", ["{}", '{"*": "interval"}'])
def test_wide_noise_ends_in_a_model_or_an_error(db, options, scales):
    noise = ", ".join(f"{UNIFORM.format(1000 * n)} AS x{n}" for n in range(800))
    db.execute(f"CREATE TABLE t AS SELECT {noise}, mod(i, 2) AS y FROM generate_series(1, 40) i")
    db.execute(f"""DO $$ BEGIN
        ASSERT (vkf_train('m', 't', 'y', 'classic', scales => '{scales}'{options})).hypotheses > 0;
        EXCEPTION WHEN data_exception THEN ASSERT '{options}' <> ''; END $$""")
