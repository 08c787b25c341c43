"""A value means the same in a row and in JSON."""

import json
import random
import struct
from decimal import Decimal

import pytest

from support import expect_error
from support.values import ODD_SETTINGS, TYPES, VALUES

NUMBER_TYPES = ["smallint", "bigint", "real", "double precision", "numeric"]
MORE_TYPES = """
    CREATE DOMAIN moment AS timestamp; CREATE DOMAIN ratio AS real; CREATE DOMAIN code AS char(3);
    CREATE TYPE pair AS (b integer, a text)"""
# A json column on the nominal scale keeps its blanks, and JSON has no negative zero.
LOSSLESS = {name: values for name, values in VALUES.items() if "COLLATE" not in name} | {
    "real[]": ["{0.7}", "{0.5,NaN}", "{1e-8,0}"],
    "json": VALUES["jsonb"][:8],
    "interval": ["-1 day -2 hours", "-1 day 2 hours", "-1 year -2 months", "1 day 2 hours"],
    "moment[]": ['{"2024-03-04 05:06"}', "{2024-03-04,infinity}"],
    "ratio[]": ["{1e-8}", "{0.7,1e20}"],
    "code[]": ["{a}", "{a,bc}"],
    "strict_mood[]": ["{sad}", '{"it\'s ok",NULL}'],
    "jsonb[]": ['{"\\"a\\"",1}', '{"[1, 2]"}', '{"{\\"a\\": 1}"}'],
    "bytea[]": ['{"\\\\x00"}', "{a,b}"],
    "money": ["1.5", "-2"],
    '"char"': ["a", "b"],
    "oid": ["1", "4294967295"],
}
TRAIN = """SELECT vkf_train('m', 't', 'y', method => 'jsm', max_counter_examples => 1000,
    features => '{x}', scales => %s)"""


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(f"{TYPES}; {MORE_TYPES}")
    return module_db


def train(db, sql_type, values, scale=None):
    db.execute(f"DROP TABLE IF EXISTS t, m; CREATE TABLE t (x {sql_type}, y boolean)")
    insert = f"INSERT INTO t SELECT v::{sql_type}, y FROM unnest(%s::text[]) v, unnest(%s) y"
    db.execute(insert, [values, [True, False] * 2])
    db.execute(TRAIN, [json.dumps({"x": scale} if scale else {})])


def random_number(rng, sql_type):
    if sql_type in ("smallint", "bigint"):
        limit = 2 ** rng.randrange(1, 16 if sql_type == "smallint" else 64)
        return Decimal(rng.randrange(-limit, limit))
    digits = rng.randrange(-(10 ** rng.randrange(1, 20)), 10 ** rng.randrange(1, 20))
    return Decimal(digits).scaleb(rng.randrange(-30, 15))


def neighbours(number, sql_type):
    """Numbers that a float may or may not tell from this one."""
    if sql_type in ("smallint", "bigint"):
        return [number]
    (bits,) = struct.unpack("I", struct.pack("f", number))
    halfway = Decimal(sum(struct.unpack("2f", struct.pack("2I", bits, bits + 1))) / 2)
    nearby = [Decimal(sign).scaleb(-places) for sign in (-1, 1) for places in (7, 16, 17, 25)]
    return [number] + [base * (1 + step) for base in (number, halfway) for step in nearby if number]


@pytest.mark.parametrize("scale", ["interval", "nominal", "order", "taxonomy", "set"])
@pytest.mark.parametrize("sql_type", NUMBER_TYPES)
def test_random_numbers(db, sql_type, scale):
    rng = random.Random(f"{sql_type} {scale}")
    numbers = sorted({Decimal(0), *(random_number(rng, sql_type) for _ in range(25))})
    texts = [str(number) for number in numbers]
    chosen = {"order": {"order": texts}, "taxonomy": {"taxonomy": {it: ["a"] for it in texts[::2]}}}
    if scale == "set":
        train(db, f"{sql_type}[]", [f"{{{text}}}" for text in texts])
    else:
        train(db, sql_type, texts, chosen.get(scale, scale))
    typed, wrap = f"v::{sql_type}", "{}"
    if scale == "set":
        typed, wrap = f"ARRAY[{typed}]", "ARRAY[{}]"
    documents = [f"jsonb_build_object('x', {wrap.format(it)})" for it in ("v", "v::numeric")]
    forms = ", ".join(f"vkf_encode('m', {row})" for row in ["r.*", "to_jsonb(r)", *documents])
    query = f"""
        SELECT v, ARRAY[{forms}]::text[]
        FROM unnest(%s::text[]) v, LATERAL (SELECT {typed} AS x) r"""
    probes = [str(near) for number in numbers for near in neighbours(number, sql_type)]
    found = db.rows(query, [probes])
    assert [text for text, encodings in found if len(set(encodings)) > 1] == []
    assert len({encodings[0] for _, encodings in found}) >= len(numbers)


@pytest.mark.parametrize("trained", NUMBER_TYPES[2:])
def test_a_category_is_found_from_another_number_type(db, trained):
    values = ["1e-8", "0.5", "1e20"]
    train(db, trained, values, "nominal")
    for given in NUMBER_TYPES[2:]:
        row = f"SELECT v::{given} AS x FROM unnest(%s::text[]) v"
        found = db.column(f"SELECT vkf_encode('m', r.*) FROM ({row}) r", [values])
        assert found == ["100", "010", "001"]


@pytest.mark.parametrize("number", ["1e400", '"1e400"', "1e-400"])
def test_a_number_that_the_type_cannot_hold_is_refused(db, number):
    train(db, "double precision", ["1", "2"])
    with expect_error("22003", 'for column "x"'):
        db.execute(f"""SELECT vkf_predict('m', '{{"x": {number}}}')""")


def test_an_integer_column_takes_any_finite_number(db):
    train(db, "integer", ["1", "2", "3"])
    encode = "SELECT vkf_encode('m', jsonb_build_object('x', {}))"
    assert len({db.value(encode.format(it)) for it in ["2", "2.0", "'2.0'", "2.5", "'2.5'"]}) == 1
    with expect_error("22P02", 'for column "x"'):
        db.execute(encode.format("'Infinity'"))


@pytest.mark.parametrize("scale", [None, "nominal"])
@pytest.mark.parametrize("sql_type", LOSSLESS)
def test_every_type_survives_to_jsonb(db, sql_type, scale):
    train(db, sql_type, [*(it for it in LOSSLESS[sql_type] if it != "null"), None], scale)
    differences = "SELECT x::text FROM t WHERE vkf_encode('m', t.*) <> vkf_encode('m', to_jsonb(t))"
    assert db.column(differences) == []
    with db.connect() as odd:
        odd.execute(f"{ODD_SETTINGS}; RESET DateStyle; RESET extra_float_digits")
        odd.execute("SET array_nulls = off")
        assert odd.column(differences) == []


def test_a_composite_value_has_to_come_as_text(db):
    train(db, "pair", ["(1,a)", "(2,b)"])
    with expect_error("42804", "Cast the value to text"):
        db.execute("SELECT vkf_predict('m', to_jsonb(t)) FROM t")
    as_text = "vkf_encode('m', jsonb_build_object('x', x::text))"
    assert db.value(f"SELECT bool_and(vkf_encode('m', t.*) = {as_text}) FROM t")


def test_a_subnormal_numeric_is_its_nearest_double(db):
    db.execute("""
        CREATE TABLE tiny AS SELECT x, x > 0 AS y
        FROM unnest('{-1,0,1e-320,1}'::float8[]) x, generate_series(1, 50);
        SELECT vkf_train('of_tiny', 'tiny', 'y')""")
    assert db.row("""
        SELECT vkf_predict('of_tiny', r) AS of_row, vkf_predict('of_tiny', to_jsonb(r)) AS of_json
        FROM (SELECT 1e-320 AS x) r""") == ("true", "true")
