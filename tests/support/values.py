"""Awkward values of every supported type."""

import json

TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'glad');
    CREATE DOMAIN strict_mood AS mood;
    CREATE DOMAIN amount AS numeric;
    CREATE DOMAIN words AS text[];
"""
BLIND = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
HAS_ICU = "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')"
FLOATS = [
    "NaN",
    "Infinity",
    "-Infinity",
    "-0",
    "0",
    "0.1",
    "0.7",
    "0.3",
    "-2.5",
    "16777217",
    "1e-30",
    "3e38",
]
TEXTS = [
    "",
    " ",
    "a",
    "a ",
    "A",
    "it's",
    "back\\slash",
    "naïve",
    "日本",
    "x\ny",
    "'; DROP TABLE t; --",
    "NULL",
]
DOCUMENTS = [
    *[
        {"a": value}
        for value in [1, 1.0, 2.5, -3, 10**25, "1", "x", 'q"\\', True, None, {}, [], [1], {"b": 2}]
    ],
    *[{"a": {"b": value}, "it's": value} for value in [7, 0.1, "é", [["x"]], ["x", 1.50, None]]],
    *[
        {},
        [],
        [1, "a"],
        ["a", {"a": 1}],
        5,
        0.5,
        "a",
        None,
        False,
        {"0": 1},
        {"": {"$": 3}},
        {"": {"$": 4}},
    ],
]
VALUES = {
    "smallint": ["-32768", "-1", "0", "1", "2", "32767"],
    "integer": ["-2147483648", "29", "30", "31", "1000", "2147483647"],
    "bigint": [
        "-9223372036854775808",
        "0",
        "9007199254740992",
        "9007199254740993",
        "9223372036854775807",
    ],
    "real": FLOATS,
    "double precision": [*FLOATS, "5e-324", "1.7976931348623157e308", "0.30000000000000004"],
    "numeric": [
        *FLOATS,
        "0.10",
        "0.09999999999999999999999",
        "0.1000000000000000000001",
        "1e400",
        "-1e-400",
    ],
    "amount": [
        "-0.00005",
        "12345678.9",
        "1234567890123456.7",
        "10000",
        "0.0001",
        "99999999999999.9",
    ],
    "date": [
        "-infinity",
        "4713-01-01 BC",
        "0001-12-31 BC",
        "2000-02-29",
        "2024-03-04",
        "5874897-12-31",
        "infinity",
    ],
    "time": ["00:00", "00:00:00.000001", "08:30", "12:00", "23:59:59.5", "24:00"],
    "timestamp": [
        "-infinity",
        "0044-03-15 12:00 BC",
        "1999-12-31 23:59:59.999999",
        "2024-03-04",
        "294276-12-31",
        "infinity",
    ],
    "timestamptz": [
        "-infinity",
        "1850-06-01 00:00+00",
        "2024-03-04 01:02+05:30",
        "2024-03-04 01:02+00",
        "infinity",
    ],
    "interval": [
        "-1 year",
        "-1 days +02:00",
        "-00:00:00.5",
        "0",
        "30 days",
        "1 month",
        "36 hours",
        "100000 years",
        "178000000 years",
    ],
    "boolean": ["true", "false"],
    "text": TEXTS,
    "varchar(30)": TEXTS,
    "char(22)": TEXTS,
    "name": TEXTS,
    "text COLLATE blind": TEXTS,
    "mood": ["sad", "it's ok", "glad"],
    "strict_mood": ["sad", "it's ok", "glad"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "inet": ["10.0.0.1", "10.0.0.1/8", "::1"],
    "bytea": ["\\x", "\\x00ff", "\\x5c27"],
    "timetz": ["12:00+01", "11:00+00", "00:00-08"],
    "daterange": ["empty", "[2024-03-04,2024-04-03]", "(,2000-01-01)"],
    "numrange": ["[1.0,2)", "[1.00,2)", "empty"],
    "text[]": ["{}", "{a}", "{a,a,b}", "{NULL,b}", '{{a,c},{"it\'s",""}}'],
    "varchar[]": ["{}", "{a}", "{a,b}", '{"a "}'],
    "char(3)[]": ["{a}", '{"a ",b}', "{c}"],
    "words": ["{a}", "{a,b}", "{c}"],
    "integer[]": ["{}", "{1}", "{1,-2}", "{10,NULL}"],
    "real[]": ["{0.7}", "{0.5,NaN}", "{-0,0.1}", "{0}"],
    "date[]": ["{2024-03-04}", "{2024-04-03,infinity}"],
    "boolean[]": ["{t}", "{t,f}", "{f}"],
    "mood[]": ["{sad}", "{glad,sad}", "{}"],
    "inet[]": ["{10.0.0.1}", "{::1,10.0.0.0/8}"],
    "tsvector": ["", "cat:1 dog:2A", "cat", "Cat 'it''s'", "'a b' 'x:*' é", "'back\\\\slash' !"],
    "bit(3)": ["000", "101", "011", "111"],
    "varbit": ["", "1", "01", "0000000011"],
    "jsonb": [json.dumps(document) for document in DOCUMENTS],
    "json": [json.dumps(document) for document in DOCUMENTS],
}
ODD_SETTINGS = """
    SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kathmandu';
    SET extra_float_digits = -3; SET bytea_output = escape; SET standard_conforming_strings = off
"""
