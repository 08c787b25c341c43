"""A header holds no value of a single row that no rule needs."""

import re
import struct

import pytest
import xxhash

OUTLIERS = {"salary": 987654321, "debt": -123456789}


def float_key(number):
    bits = int.from_bytes(struct.pack("<d", number), "little", signed=True)
    return bits ^ (bits >> 63 & (2**63 - 1))


@pytest.mark.parametrize("rows", [12, 40, 4000])
@pytest.mark.parametrize(
    "options",
    [
        "method => 'weighted'",
        """scales => '{"*": {"bins": 50}, "job": {"taxonomy": {"clerk": ["staff"]}}}'""",
        "method => 'classic', hypotheses => 20",
        "method => 'jsm'",
    ],
)
def test_a_header_holds_no_single_value(db, rows, options):
    db.execute(f"""
        CREATE TABLE people AS
        SELECT 30011 + i * 1010 AS salary, i * 1010 + 7 AS debt, i * pi() AS score, 'clerk' AS job,
            ARRAY['tea'] AS likes, mod(i, 2) = 0 AS sick, mod(i, 2) = 0 AS label
        FROM generate_series(1, {rows}) i;
        INSERT INTO people
        VALUES ({OUTLIERS["salary"]}, {OUTLIERS["debt"]}, 1.234e30, 'pope', '{{opium}}',
            true, true);
        SELECT vkf_train('m', 'people', 'label', {options})""")
    header = db.value("SELECT header::text FROM m WHERE id = 0")
    rules = " ".join(db.column("SELECT rule FROM vkf_rules('m')"))
    keys = {int(key) for key in re.findall(r'"(-?\d+)"', header)}
    for salary, debt, score in db.rows("SELECT salary, debt, score FROM people"):
        for value, key in [(salary, salary), (debt, debt), (score, float_key(score))]:
            assert str(value).replace("e+", "e") in rules or not keys & {key, key + 1}
    for label in ["pope", "opium"]:
        assert label in rules or label not in header
        assert xxhash.xxh3_64_hexdigest(label)[8:] not in header
    assert xxhash.xxh3_64_hexdigest("clerk")[8:] in header
    assert db.value("SELECT max(unseen_share) FROM vkf_drift('m', 'people')") == 0
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'people')") > 0.9


@pytest.mark.parametrize("beyond", ["infinity", "1e300", "NaN"])
def test_a_cut_does_not_lead_from_a_known_value_to_its_neighbour(db, beyond):
    def marks(secret):
        db.execute(f"""
            CREATE OR REPLACE VIEW readings AS
            SELECT CASE WHEN i <= 2 THEN {secret} ELSE float8 '{beyond}' END AS x,
                mod(i, 2) AS y, mod(i, 2) AS label
            FROM generate_series(1, 40) i;
            SELECT vkf_train('m', 'readings', 'label')""")
        return db.value("SELECT header #> '{training,profiles,0}' FROM m WHERE active")

    assert marks(1234.5678) == marks(1234.8765)


def test_a_header_holds_no_rare_json_path_that_no_rule_tests(db):
    db.execute("""
        CREATE TABLE files AS
        SELECT jsonb_build_object('k', mod(i, 3), 'sick', mod(i, 4) = 0) AS doc,
            mod(i, 4) = 0 AS label
        FROM generate_series(1, 400) i;
        INSERT INTO files
        VALUES ('{"k": 0, "sick": true, "alice": {"age": 41, "likes": ["tea"], "job": "pope"}}',
            true)""")
    # By default, the rules of classic and jsm say that the path is NULL.
    absent = """scales => '{"*": {"nulls": "absent"}}'"""
    for options in ["'weighted'", f"'jsm', {absent}", f"'classic', min_support => 2, {absent}"]:
        db.execute(f"SELECT vkf_train('m', 'files', 'label', {options})")
        header = db.value("SELECT header::text FROM m WHERE active")
        assert "sick" in header and "alice" not in header
        assert db.value("SELECT accuracy FROM vkf_evaluate('m', 'files')") == 1


def test_a_header_holds_no_weight_of_a_row(db):
    def census(unit):
        db.execute(f"""
            CREATE OR REPLACE VIEW paid AS
            SELECT i, i > 1 AS label, (40000 + 7 * i) * float8 '{unit}' AS salary
            FROM generate_series(1, 40) i;
            SELECT vkf_train('m', 'paid', 'label', 'weighted', '{{i}}', weights => 'salary',
                scales => '{{"i": {{"cuts": [2]}}}}')""")
        return db.value("SELECT header #> '{training,census}' FROM m WHERE active")

    assert census(1) == census(4)
    assert "40007" not in db.value("SELECT header::text FROM m WHERE version = 1 AND id = 0")


def test_drift_tells_new_values_from_rare_ones(db):
    db.execute("""
        CREATE TABLE visits AS
        SELECT CASE WHEN i <= 300 THEN 'rare' || i ELSE 'page' || mod(i, 5) END AS page,
            mod(i, 2) AS label
        FROM generate_series(1, 1000) i;
        SELECT vkf_train('m', 'visits', 'label', features => '{page}');
        INSERT INTO visits SELECT 'new', 0 FROM generate_series(1, 250)""")
    assert db.value("SELECT unseen_share FROM vkf_drift('m', 'visits') LIMIT 1") == pytest.approx(
        0.2
    )
