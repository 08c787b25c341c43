"""Damaged input gives a value or a clean error. The harness fails on a crash or an internal error.

VKF_FUZZ_ROUNDS and VKF_FUZZ_SEED make a longer or another run.
"""

import base64
import copy
import json
import os
import random

import psycopg
import pytest

from support import expect_error
from support.formats import with_checksum
from support.kept import KEPT, KEPT_SCALES
from support.mixed import CONTEXT_CALLS, SCALES, SCALES_SQL, create_mixed
from support.models import model_queries
from support.processes import cap_memory

ROUNDS = int(os.environ.get("VKF_FUZZ_ROUNDS", "150"))
ODD_VALUES = [None, True, 0, 1, -1, 2, 0.5, 1e300, -1e300, 1e-300, 2**31, 2**32 - 1, 2**63 - 1]
ODD_VALUES += [2**64 - 1, "", "é", "'", "-9223372036854775808", "9223372036854775807", "NaN"]
ODD_VALUES += [[], {}, [[]], "nominal", "interval", "items", "absent", "bits", "jsonb", "classic"]
ODD_VALUES += [{"scalar": {"ordered": it}} for it in ["date", "time", "interval", "real"]]
ODD_VALUES += ["vector", "flag", "parsed", "floats", "lowered", "plain", "rare", "hour", "seen"]
ODD_VALUES += [{"money": 2}, {"position": 1}, {"calendar": "day"}, {"word": "a"}]
METHODS = {"weighted": "max_rules => 16", "jsm": "method => 'jsm', min_support => 5"}
METHODS["additive"] = "max_conditions => 1"


@pytest.fixture
def rng():
    return random.Random(os.environ.get("VKF_FUZZ_SEED", "0"))


@pytest.fixture(autouse=True)
def limited(db):
    create_mixed(db)
    db.execute("SET vkf.max_memory = '64MB'; SET statement_timeout = '2s'; SET jit = off")
    cap_memory(db, 256)


def succeeds(db, query, parameters=None):
    try:
        db.execute(query, parameters)
    except psycopg.Error as error:
        assert error.sqlstate and error.sqlstate[:2] not in ("XX", "08"), (query, parameters)
        return False
    return True


def mutated_json(rng, value):
    """A copy with one part replaced, removed or repeated. Each key is about as likely to be hit."""
    value, places = copy.deepcopy(value), {}

    def collect(parent, path):
        for key in list(parent) if isinstance(parent, dict) else range(len(parent)):
            here = (*path, key if isinstance(key, str) else "")
            places.setdefault(here, []).append((parent, key))
            if isinstance(parent[key], dict | list):
                collect(parent[key], here)

    collect(value, ())
    alike = rng.choice(list(places.values()))
    (parent, key), (other, other_key) = rng.choice(alike), rng.choice(alike)
    action = rng.randrange(5)
    if action == 0:
        del parent[key]
    elif action == 1 and isinstance(parent, list):
        parent.insert(key, parent[key])
    elif action == 2:
        parent[key] = copy.deepcopy(other[other_key])
    else:
        same_type = [it for it in ODD_VALUES if type(it) is type(parent[key])]
        parent[key] = rng.choice(same_type if action == 3 else ODD_VALUES)
    return value


def mutated_bytes(rng, content, alphabet=range(256)):
    start = rng.randrange(len(content))
    removed, added = rng.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 0), (4, 4), (len(content), 0)])
    return content[:start] + bytes(rng.choices(alphabet, k=added)) + content[start + removed :]


def train(db, method):
    db.execute(
        f"SELECT vkf_train('m', 'mixed', 'label', scales => {SCALES_SQL}, {METHODS[method]})"
    )
    as_json = "SELECT vkf_predict('m', to_jsonb(r)) FROM mixed r LIMIT 5"
    return [*model_queries(db, "m", "mixed"), as_json]


def train_on_readings(db):
    db.execute(f"{KEPT}; SELECT vkf_train('m', 'kept', 'y', {KEPT_SCALES}, max_rules => 16)")
    as_json = "SELECT vkf_reasons('m', to_jsonb(r)) FROM kept r LIMIT 5"
    return [*model_queries(db, "m", "kept"), as_json]


@pytest.mark.parametrize("method", [*METHODS, "readings"])
def test_exported_models(db, rng, method):
    queries = train(db, method) if method in METHODS else train_on_readings(db)
    exported, accepted = db.value("SELECT vkf_export('m')"), 0
    assert with_checksum(exported) == exported
    for _ in range(ROUNDS):
        db.execute("DELETE FROM m")
        value = json.dumps(with_checksum(mutated_json(rng, exported)))
        if succeeds(db, "SELECT vkf_import('m', %s)", [value]):
            accepted += 1
            for query in queries:
                succeeds(db, query)
    assert ROUNDS / 10 < accepted < ROUNDS


@pytest.mark.parametrize("rows", [0, 2**64 - 1])
def test_an_impossible_count_is_refused(db, rows):
    train(db, "weighted")
    exported = db.value("SELECT vkf_export('m')")
    for each in exported["model"]["classes"]:
        each["rows"] = rows
    with expect_error("22023", "inconsistent"):
        db.execute("SELECT vkf_import('m', %s)", [json.dumps(with_checksum(exported))])


def test_model_tables(db, rng):
    queries = [*train(db, "weighted"), "TABLE vkf_models", "SELECT vkf_activate('m', 1)"]
    queries.append("SELECT vkf_retrain('m', max_drop => 0.1, keep => 1)")
    header = db.value("SELECT header FROM m WHERE id = 0")
    db.execute("ALTER TABLE m DROP CONSTRAINT m_pkey, ALTER version DROP NOT NULL")
    db.execute("ALTER TABLE m ALTER id DROP NOT NULL; CREATE TABLE original AS TABLE m")
    integers, bits = ["0", "-1", "2", "2147483647"], ["B''", "~intent", "intent || B'1'"]
    edits = {"version": integers, "id": integers, "support": integers, "intent": bits}
    edits |= {"premise": bits, "class": ["''"], "active": ["true", "false"], "header": ["'1'"]}
    edits |= {"weight": ["'NaN'", "'-Infinity'", "3.9e9", "-1e300", "5e-324"]}
    outcomes = set()
    for turn in range(ROUNDS // 2):
        db.execute("DELETE FROM m; INSERT INTO m TABLE original")
        if turn % 2:
            value = json.dumps(with_checksum(mutated_json(rng, header)))
            db.execute("UPDATE m SET header = %s WHERE id = 0", [value])
        else:
            column, rows = rng.choice(list(edits)), rng.choice(["id = 0", "id = 1", "true"])
            db.execute(
                f"UPDATE m SET {column} = {rng.choice([*edits[column], 'NULL'])} WHERE {rows}"
            )
        outcomes |= {succeeds(db, query) for query in queries}
    assert outcomes == {True, False}


def test_scales(db, rng):
    scales = SCALES | {"day": {"cuts": ["2020-01-05"]}, "*": {"scale": "nominal", "nulls": "value"}}
    queries = [
        "SELECT vkf_train('m', 'mixed', 'label', scales => %s, max_rows => 40)",
        "SELECT vkf_to_cxt(vkf_context_agg(m.*, 'label', %s)) FROM mixed m",
    ]
    values = (json.dumps(mutated_json(rng, scales)) for _ in range(ROUNDS))
    assert {succeeds(db, query, [it]) for it in values for query in queries} == {True, False}


def try_context(db, expression, parameter):
    db.execute("DELETE FROM fuzzed")
    if not succeeds(db, f"INSERT INTO fuzzed VALUES ({expression})", [parameter]):
        return False
    for call in CONTEXT_CALLS:
        succeeds(db, f"SELECT {call} FROM fuzzed")
    return True


def with_mutated_header(rng, content):
    """A context's header is JSON, after six bytes and its length in two."""
    end = 8 + (content[6] & 127) + (content[7] << 7)
    header = json.dumps(mutated_json(rng, json.loads(content[8:end]))).encode()
    return content[:6] + bytes([len(header) & 127 | 128, len(header) >> 7]) + header + content[end:]


def test_contexts(db, rng):
    db.execute("CREATE TEMP TABLE fuzzed (c vkf_context)")
    query = f"SELECT vkf_context_agg(m.*, 'label', {SCALES_SQL})::text FROM mixed m WHERE id <= 12"
    valid, outcomes = base64.b64decode(db.value(query)), set()
    for _ in range(ROUNDS):
        for content in (mutated_bytes(rng, valid), with_mutated_header(rng, valid)):
            outcomes.add(
                try_context(db, "%s::text::vkf_context", base64.b64encode(content).decode())
            )
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("function", "valid"),
    [
        ("vkf_from_cxt", b"B\n\n2\n3\n\ng\nh\na\nb\nc\nX.X\n.X.\n"),
        ("vkf_from_csv", b';a;"b;c"\r\ng;X;\r\nh;0;1\r\n'),
        ("vkf_from_fimi", b"1 2 30\n\n2 4\n"),
    ],
    ids=["cxt", "csv", "fimi"],
)
def test_context_files(db, rng, function, valid):
    db.execute("CREATE TEMP TABLE fuzzed (c vkf_context)")
    files = (mutated_bytes(rng, valid, b"09999-xX. \t\r\nB").decode() for _ in range(ROUNDS // 3))
    assert {try_context(db, f"{function}(%s)", file) for file in files} == {True, False}
