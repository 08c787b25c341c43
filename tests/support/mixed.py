"""A table with a column for each scale, and a class that depends on all of them."""

import json

SCALES = {
    "id": "key",
    "pay": {"bins": 4},
    "age": {"cuts": [30, 50], "nulls": "absent"},
    "size": {"order": ["S", "M", "L"]},
    "pet": {"taxonomy": {"cat": ["mammal"], "dog": ["mammal"], "mammal": ["animal"]}},
}
SCALES_SQL = f"'{json.dumps(SCALES)}'"

# A call of each kind on the context `c`, with an answer of bounded size.
CONTEXT_CALLS = [
    "vkf_context_info(c)",
    "vkf_context_attributes(c)",
    "vkf_context_objects(c)",
    "vkf_context_merge(c)",
    "vkf_to_cxt(c)",
    "vkf_to_fimi(c)",
    "vkf_fit(c)",
    "vkf_fit(c, 'classic', hypotheses => 5, max_counter_examples => 99)",
    "vkf_closure(c, '{}')",
    "vkf_concepts(c, extents => true, max_results => 5)",
    "vkf_lattice_svg(c, min_support => 10)",
    "vkf_implications(c, max_results => 2)",
    "vkf_irredundant_tests(c, max_results => 5)",
    "vkf_jsm_hypotheses(c, max_results => 5)",
    "vkf_diagnostic_tests(c)",
    "vkf_indiscernibility(c)",
]


def create_mixed(db, rows=240):
    db.execute(f"""
        CREATE TABLE mixed AS
        SELECT i AS id, nullif(20 + mod(i * 7, 41), 25) AS age, mod(i * 5, 13) * 1.5 AS pay,
            date '2020-01-01' + mod(i, 17) AS day, mod(i, 19) = 0 AS flag,
            (ARRAY['S', 'M', 'L'])[1 + mod(i, 3)] AS size,
            (ARRAY['cat', 'dog', 'eel', NULL])[1 + mod(i, 4)] AS pet,
            (ARRAY['Köln', 'it''s', NULL, 'a', 'b'])[1 + mod(i, 5)] AS city,
            ARRAY['t' || mod(i, 7), 'u' || mod(i, 2)] AS tags, mod(i, 23)::bit(5) AS bits,
            to_tsvector('simple', 'w' || mod(i, 11)) AS words,
            jsonb_build_object('n', mod(i, 9), 'o', jsonb_build_object('l', ARRAY[mod(i, 6)]))
                AS doc,
            (mod(i, 7) = 0 OR mod(i, 9) > 7 OR mod(i, 20) = 0 OR mod(i, 11) = 3 OR mod(i, 17) > 15
                OR mod(i, 3) = 2 AND mod(i * 7, 41) > 30)::text AS label
        FROM generate_series(1, {rows}) i""")
