"""JSON with many rare keys costs what its values take."""

from support.agreement import UNIFORM, check_listed_rules, check_new_rows, rules, train

# Three of 600 keys in each document, which hold numbers, labels or arrays.
DOCUMENTS = """
    CREATE TABLE t AS
    SELECT doc, (doc ? 'k1' OR (doc->'k3')::integer >= 50 OR doc->>'k4' = 'b'
        OR doc->'k5' ? 'a' OR doc->>'z' = 'true') IS TRUE::integer + u(i, 'y') / 10 AS y
    FROM generate_series(1, %s) i, LATERAL (
        SELECT jsonb_build_object('z', i %% 50 = 0) || jsonb_object_agg('k' || key, CASE key %% 3
            WHEN 0 THEN to_jsonb((100 * u(i, 'v'))::integer)
            WHEN 1 THEN to_jsonb(chr(97 + i %% 3))
            ELSE jsonb_build_array(chr(97 + i %% 2), i %% 5) END) AS doc
        FROM generate_series(1, 3) j, CAST(floor(600 * u(i, 'k' || j)) AS integer) place,
            -- The keys that matter are the rarest.
            CAST(place + CASE WHEN place < 6 AND i %% 7 < 2 THEN 6 ELSE 0 END AS integer) key
    ) d"""


def test_rare_keys_are_learned_from_all_rows_in_little_memory(db):
    db.execute(UNIFORM)
    db.execute(DOCUMENTS % 20_000)
    db.execute("SET vkf.max_memory = '100MB'")
    trained = train(db)
    assert trained.rows_used == 20_000
    assert trained.score > 0.85
    assert all(any(key in rule for rule in rules(db)) for key in ["k1'", "k3'", "k4'", "k5'"])
    check_listed_rules(db)
    db.execute("CREATE TABLE new AS SELECT * FROM t LIMIT 1000")
    check_new_rows(db, "new")


def test_each_attribute_of_a_context_has_the_rows_of_its_rule(db):
    db.execute(UNIFORM)
    db.execute(DOCUMENTS % 300)
    db.execute("CREATE TABLE stored AS SELECT vkf_context_agg(d.*) c FROM (SELECT doc FROM t) d")
    attributes = db.rows("""
        SELECT rule, support, cardinality(vkf_extent(c, ARRAY[attribute])) AS extent
        FROM stored, vkf_context_attributes(c) WHERE bit % 29 = 0""")
    assert len(attributes) > 40
    for rule, support, extent in attributes:
        assert db.value(f"SELECT count(*) FROM t WHERE {rule}") == support == extent, rule
