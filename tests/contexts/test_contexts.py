"""The aggregates, the vkf_context type and training from it."""

import pytest

from support import expect_error

PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2
"""


@pytest.fixture
def pets(db):
    db.execute("""
        CREATE TABLE pets (name text, pet text, size text, age int, class text);
        INSERT INTO pets VALUES
            ('Tom', 'cat', 'S', 3, 'indoor'), ('Rex', 'dog', 'L', 7, 'outdoor'),
            ('Kea', 'bird', 'M', NULL, 'outdoor'), ('Ivy', NULL, 'S', 12, NULL)
    """)
    return db


@pytest.fixture
def many(db):
    db.execute("""
        CREATE TABLE many AS
        SELECT i AS id, i % 7 AS a, 'v' || i % 11 AS b, ARRAY[i % 3, 3 + i % 5] AS tags,
               (i % 64)::bit(6) AS flags, (i % 7 > 3 AND i % 11 > 2)::text AS class
        FROM generate_series(1, 20000) i;
        ANALYZE many
    """)
    return db


def objects(db, context):
    query = f"SELECT object, class, attributes FROM vkf_context_objects(({context}))"
    return [tuple(row) for row in db.rows(query)]


def attributes(db, scales):
    context = "SELECT vkf_context_agg(p.*, 'class', %s) FROM pets p"
    return dict(
        db.rows(f"SELECT attribute, support FROM vkf_context_attributes(({context}))", [scales])
    )


def test_rows_become_named_objects(pets):
    context = (
        """SELECT vkf_context_agg(p.*, 'class', '{"name": "key", "size": "ignore"}') FROM pets p"""
    )
    assert objects(pets, context) == [
        ("Tom", "indoor", ["pet = 'cat'", "age < 7", "age < 12", "age IS NOT NULL"]),
        ("Rex", "outdoor", ["pet = 'dog'", "age < 12", "age >= 7", "age IS NOT NULL"]),
        ("Kea", "outdoor", ["pet = 'bird'", "age IS NULL"]),
        ("Ivy", None, ["pet IS NULL", "age >= 7", "age >= 12", "age IS NOT NULL"]),
    ]
    info = pets.row(f"SELECT * FROM vkf_context_info(({context}))")
    assert info[:3] == (4, 10, 14)
    assert info[4:9] == (["indoor", "outdoor"], ["pet", "age"], "class", "name", 3)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ('"age": "nominal"', {"age = 3": 1, "age = 7": 1, "age = 12": 1, "age IS NULL": 1}),
        ('"age": {"cuts": [5], "nulls": "absent"}', {"age < 5": 1, "age >= 5": 2}),
        ('"age": {"bins": 2, "nulls": "absent"}', {"age < 10": 2, "age >= 10": 1}),
        (
            '"size": {"order": ["S", "M", "L"]}',
            {"size = 'S'": 2, "size IN ('S', 'M')": 3, "size IN ('M', 'L')": 2, "size = 'L'": 1},
        ),
        (
            '"pet": {"taxonomy": {"cat": ["mammal"], "dog": ["mammal"]}, "nulls": "absent"}',
            {
                "pet = 'bird'": 1,
                "pet = 'cat'": 1,
                "pet = 'dog'": 1,
                "pet IN ('cat', 'dog', 'mammal')": 2,
            },
        ),
    ],
)
def test_scales(pets, scale, expected):
    assert attributes(pets, '{"*": "ignore", ' + scale + "}") == expected


@pytest.mark.parametrize(
    ("scales", "sqlstate", "message"),
    [
        ("[]", "22023", "scales"),
        ('{"colour": "key"}', "42703", "colour"),
        ('{"age": "ordinal"}', "22023", "ordinal"),
        ('{"pet": "interval"}', "42804", "pet"),
        ('{"size": {"order": ["S", "M"]}}', "22023", '"L"'),
        ('{"pet": {"taxonomy": {"a": ["b"], "b": ["a"]}}}', "22023", "own ancestor"),
        ('{"name": "key", "pet": "key"}', "22023", "already the key"),
    ],
)
def test_bad_scales(pets, scales, sqlstate, message):
    with expect_error(sqlstate, message):
        attributes(pets, scales)


def test_itemsets_bits_and_crosses(db):
    sets = (
        "(VALUES ('{10,2,2}'::int[], true, 'x'), ('{}', false, 'y'), (NULL, NULL, 'z')) v (s, l, k)"
    )
    assert objects(db, f"SELECT vkf_itemset_agg(s, l, k) FROM {sets}") == [
        ("x", "true", ["2", "10"]),
        ("y", "false", []),
        ("z", None, []),
    ]
    assert objects(db, f"SELECT vkf_itemset_agg(s, NULL, k) FROM {sets}")[0] == (
        "x",
        None,
        ["2", "10"],
    )
    bits = "SELECT vkf_bits_agg(b) FROM (VALUES (B'100'), (B'01000')) v (b)"
    assert objects(db, bits) == [("1", None, ["1"]), ("2", None, ["2"])]
    assert db.value(f"SELECT attributes FROM vkf_context_info(({bits}))") == 5
    crosses = """
        SELECT vkf_incidence_agg(g, m, l) FROM (VALUES
            (1, 'b', NULL), (2, NULL, 'no'), (NULL, 'c', NULL), (1, 'a', 'yes'), (1, 'a', 'yes')
        ) v (g, m, l)
    """
    assert objects(db, crosses) == [("1", "yes", ["a", "b"]), ("2", "no", [])]
    assert db.column(f"SELECT attribute FROM vkf_context_attributes(({crosses}))") == [
        "a",
        "b",
        "c",
    ]
    with expect_error("22023", "more than one label"):
        objects(db, crosses.replace("(1, 'b', NULL)", "(1, 'b', 'no')"))


AGGREGATES = [
    """vkf_context_agg(m.*, 'class', '{"id": "key"}')""",
    "vkf_itemset_agg(tags, class, id)",
    "vkf_bits_agg(flags, class, id)",
    "vkf_incidence_agg(id / 3, b, id / 3 % 2)",
]


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_parallel_and_merged_contexts_equal_serial_ones(many, aggregate):
    whole = f"SELECT {aggregate} FROM many m"
    many.execute("SET max_parallel_workers_per_gather = 0")
    expected = sorted(objects(many, whole))
    merged = f"SELECT vkf_context_merge(c) FROM (SELECT {aggregate} c FROM many m GROUP BY a) s"
    assert sorted(objects(many, merged)) == expected
    many.execute(PARALLEL)
    assert any("Partial Aggregate" in line for line in many.column(f"EXPLAIN {whole}"))
    many.execute(f"CREATE TABLE stored AS {whole}")
    assert sorted(objects(many, "TABLE stored")) == expected


def test_group_by_filter_and_windows(many):
    sizes = many.rows("""
        SELECT (vkf_context_info(vkf_context_agg(m.*) FILTER (WHERE id < 5))).objects,
               count(*) FILTER (WHERE id < 5)
        FROM many m GROUP BY a
    """)
    assert sorted(map(tuple, sizes)) == [(0, 0)] * 3 + [(1, 1)] * 4
    running = """
        SELECT (vkf_context_info(vkf_incidence_agg(id / 2, a) OVER (ORDER BY id))).objects
        FROM many WHERE id < 5
    """
    assert many.column(running) == [1, 2, 2, 3]


@pytest.mark.parametrize(
    "other",
    [
        "vkf_context_agg(p.*)",
        """vkf_context_agg(p.*, 'class', '{"age": "nominal"}')""",
        """vkf_context_agg(p.*, 'class', '{"age": "ignore"}')""",
        "vkf_itemset_agg(ARRAY[pet], class)",
    ],
)
def test_incompatible_contexts_do_not_merge(pets, other):
    with expect_error("42804", "incompatible contexts"):
        pets.execute(f"""
            SELECT vkf_context_merge(c) FROM (
                SELECT vkf_context_agg(p.*, 'class') c FROM pets p UNION ALL SELECT {other}
                FROM pets p
            ) s
        """)


def test_options_that_change_within_a_group_are_refused(pets):
    with expect_error("42804", "targets differ"):
        pets.execute(
            "SELECT vkf_context_agg(p.*, CASE size WHEN 'S' THEN 'class' ELSE 'pet' END) "
            "FROM pets p"
        )


@pytest.mark.parametrize("form", ["text", "binary"])
def test_copy_keeps_a_context(many, form):
    many.execute(f"CREATE TABLE a AS SELECT {AGGREGATES[0]} c FROM many m; CREATE TABLE b (LIKE a)")
    cursor = many.connection.cursor()
    with cursor.copy(f"COPY a TO STDOUT (FORMAT {form})") as reading:
        data = b"".join(bytes(block) for block in reading)
    with cursor.copy(f"COPY b FROM STDIN (FORMAT {form})") as writing:
        writing.write(data)
    assert objects(many, "TABLE b") == objects(many, "TABLE a")


def test_malformed_text_is_refused(pets):
    text = pets.value("SELECT vkf_context_agg(p.*)::text FROM pets p")
    for damaged in ["", "nonsense!", text[:-8], text[4:]]:
        with expect_error("22P02", "vkf_context"):
            pets.execute("SELECT %s::text::vkf_context", [damaged])


def test_groups_share_the_memory_budget(many):
    many.execute("SET vkf.max_memory = '1MB'")
    with expect_error("53400", "vkf.max_memory"):
        many.execute("SELECT vkf_context_agg(m.*) FROM many m")
    assert (
        many.value(
            "SELECT (vkf_context_info(vkf_context_agg(m.*))).objects FROM many m WHERE id <= 99"
        )
        == 99
    )


@pytest.mark.parametrize(
    "options",
    ["", ", max_rows => 500", ", method => 'classic', hypotheses => 5", ", method => 'jsm'"],
)
def test_a_context_trains_the_same_model_as_its_table(many, options):
    many.execute("SET max_parallel_workers_per_gather = 0")
    context = "(SELECT vkf_context_agg(m.*, 'class') FROM many m)"
    options += ", exclude => '{tags,flags}'"
    many.execute(f"SELECT vkf_train('from_table', 'many', 'class'{options})")
    many.execute(f"SELECT vkf_train_context('from_context', {context}{options})")
    expected = many.value("SELECT vkf_export('from_table')")
    assert many.value("SELECT vkf_export('from_context')") == expected
    assert many.value(f"SELECT vkf_fit({context}{options})") == expected


def test_a_model_of_itemsets_predicts_from_items(many):
    many.execute("SELECT vkf_train_context('m', vkf_itemset_agg(tags, tags @> '{1,4}')) FROM many")
    answers = many.row(
        """SELECT vkf_predict('m', '{"items": [4, 1, 99]}') a, vkf_predict('m', """
        """'{"items": [1]}') b"""
    )
    assert tuple(answers) == ("true", "false")


def test_a_context_without_classes_cannot_train(pets):
    with expect_error("22023", "no classes"):
        pets.execute("SELECT vkf_fit(vkf_context_agg(p.*)) FROM pets p")
