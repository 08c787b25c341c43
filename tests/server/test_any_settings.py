"""Training, retraining and predicting give one answer under any settings of a connection."""

import json
import random

import pytest

from support import Session, create_database, expect_error
from support.currencies import CURRENCIES, offer_currencies
from support.values import TYPES, VALUES
from throwaway import Cluster

SETTINGS = {
    "search_path": ["public", "pg_catalog", "decoy, public", "app, decoy"],
    "TimeZone": ["UTC", "Asia/Kathmandu", "America/Sao_Paulo", "-7"],
    "timezone_abbreviations": ["Default", "Australia", "India"],
    "DateStyle": ["ISO", "SQL, DMY", "German", "Postgres, MDY"],
    "IntervalStyle": ["postgres", "sql_standard", "iso_8601", "postgres_verbose"],
    "lc_monetary": ["C", *CURRENCIES],
    "extra_float_digits": ["1", "-3", "3", "-15"],
    "bytea_output": ["hex", "escape"],
    "quote_all_identifiers": ["on", "off"],
    "role": ["none", "keeper"],
}
HOURS = "timestamptz '2023-01-01 00:00Z' + i * interval '31 hours'"
# Beside those of every type: a column, its values, and its scale.
COLUMNS = {
    "money": ("(mod(i, 9) * 2.25)::money", None),
    "money[]": ("ARRAY[mod(i, 4) * 2.25, 100]::money[]", None),
    "in_berlin": (HOURS, {"calendar": "Europe/Berlin"}),
    "in_est": (HOURS, {"calendar": "EST"}),
    "cuts": (HOURS, {"cuts": ["2023-03-01 10:00 EST", "2023-05-01 03:00 IST"]}),
    "prose": ("'we are ' || (ARRAY['running', 'walking'])[1 + mod(i, 2)]", {"words": "app.ours"}),
}


@pytest.fixture(scope="module")
def server(installation):
    with pytest.MonkeyPatch.context() as monkeypatch:
        offer_currencies(installation, monkeypatch)
        cluster = Cluster(installation).init().start()
    with Session(cluster) as admin:
        admin.execute("CREATE ROLE keeper")
    yield cluster
    cluster.stop("immediate")


@pytest.fixture
def db(server):
    with create_database(server) as db:
        db.execute(f"""
            {TYPES}; CREATE SCHEMA app; CREATE SCHEMA decoy;
            GRANT ALL ON SCHEMA app, decoy, public TO keeper; SET ROLE keeper;
            CREATE TEXT SEARCH CONFIGURATION app.ours (COPY = english);
            CREATE TEXT SEARCH CONFIGURATION decoy.ours (COPY = simple);
            CREATE TYPE decoy.mood AS ENUM ('other')""")
        yield db


def under_random_settings(db, rng, **fixed):
    for name, values in SETTINGS.items():
        db.execute("SELECT set_config(%s, %s, false)", [name, fixed.get(name, rng.choice(values))])


def exact(query):
    return f"SELECT encode(float8send({query}), 'hex') FROM public.t ORDER BY i"


@pytest.mark.parametrize("seed", range(6))
def test_one_answer(db, seed):
    rng, columns, scales = random.Random(seed), {}, {}
    types = [it for it in VALUES if "COLLATE" not in it]
    for kind in types[seed::6]:
        values = ", ".join(
            "E'" + it.replace("\\", "\\\\").replace("'", "''") + "'" for it in VALUES[kind]
        )
        pick = f"1 + mod(abs(hashint4(i + {len(columns)} * 1000)), {len(VALUES[kind])})"
        columns[kind] = f"(ARRAY[{values}])[{pick}]::{kind}"
    for name, (value, scale) in COLUMNS.items():
        columns[name] = value
        scales |= {name: scale} if scale else {}
    signal = " + ".join(f"""mod(abs(hashtext(coalesce("{it}"::text, ''))), 2)""" for it in columns)
    db.execute(f"""
        CREATE TABLE t AS SELECT *, (({signal}) * 1.25 + i / 40.0)::money AS due
        FROM (SELECT i, {", ".join(f'{value} AS "{name}"' for name, value in columns.items())}
            FROM generate_series(1, 300) i) s""")
    train = """SELECT public.vkf_train('public.m', 'public.t', 'due', exclude => '{i}',
        task => 'regression', scales => %s)"""
    export = "SELECT public.vkf_export('public.m')::text"
    questions = [
        exact("public.vkf_predict_value('public.m', t.*)"),
        exact("public.vkf_predict_value_with((SELECT public.vkf_export('public.m')), t.*)"),
        "SELECT float8send(rmse) FROM public.vkf_evaluate('public.m', 'public.t')",
        "SELECT rule FROM public.vkf_rules('public.m')",
        "SELECT public.vkf_to_sql('public.m')",
        export,
    ]
    db.execute(train, [json.dumps(scales)])
    expected = [db.column(it) for it in questions]
    assert len(expected[3]) > 5
    for _ in range(3):
        # A first training takes the decimals of `money` from its connection.
        under_random_settings(db, rng, lc_monetary=rng.choice(["C", "two"]))
        db.execute(train, [json.dumps(scales)])
        assert db.column(export) == expected[-1]
        under_random_settings(db, rng)
        assert db.value("SELECT activated FROM public.vkf_retrain('public.m')")
        under_random_settings(db, rng)
        assert [db.column(it) for it in questions] == expected
        assert db.column(exact(expected[4][0])) == expected[0]


def test_a_retraining_keeps_its_text_search_configuration(db):
    db.execute("""
        SET search_path = app, public;
        CREATE TABLE public.t AS SELECT mod(i, 2) = 0 AS y,
            (ARRAY['running ', 'walking '])[1 + mod(i, 2)] || i AS note
        FROM generate_series(1, 400) i""")
    for scales in ['{"note": {"words": "ours"}}', '{"*": {"words": "ours"}}']:
        db.execute("SET search_path = app, public")
        db.execute("SELECT vkf_train('public.m', 't', 'y', scales => %s)", [scales])
        rules = db.column("SELECT rule FROM vkf_rules('m')")
        for path in ["public", "decoy, public"]:
            db.execute(f"SET search_path = {path}; SELECT vkf_retrain('m')")
            assert db.column("SELECT rule FROM vkf_rules('m')") == rules
        assert "app.ours" in rules[0]


def test_a_zone_whose_name_is_an_abbreviation_follows_its_summer_time(db):
    if not db.value("SELECT EXISTS (SELECT FROM pg_timezone_names WHERE name = 'CET')"):
        pytest.skip("needs the zone CET")
    db.execute("""
        CREATE TABLE t AS
        SELECT at, extract(hour FROM at AT TIME ZONE 'Europe/Berlin') BETWEEN 9 AND 16 AS open
        FROM generate_series(timestamptz '2023-01-01', '2023-12-31', '1 hour') at;
        SELECT vkf_train('m', 't', 'open', scales => '{"at": {"calendar": "CET"}}')""")
    hour = """SELECT value FROM vkf_reasons('m', '{"at": "2024-07-01 09:30 Europe/Berlin"}')
        WHERE column_name = 'at (hour)'"""
    assert db.value(hour) == "9"
    assert db.value("SELECT accuracy FROM vkf_evaluate('m', 't')") == 1


def test_a_monotone_moment_has_no_zone(db):
    scales = """'{"d": {"calendar": "Europe/Berlin"}}'"""
    db.execute(f"""
        CREATE TABLE t AS SELECT timestamptz '2020-01-01 00:00Z' + i * interval '1 day' AS d,
            i > 600 AS y FROM generate_series(1, 900) i;
        SELECT vkf_train('m', 't', 'y', scales => {scales}, monotone => '{{"d": 1}}')""")
    late = "unnest('{2030-01-01, 294276-12-31, infinity}'::timestamptz[]) d"
    assert db.column(f"SELECT vkf_predict('m', x) FROM (SELECT d FROM {late}) x") == ["true"] * 3
    with expect_error("42804", "time zone"):
        db.execute(f"""
            SELECT vkf_fit(vkf_context_agg(t.*, 'y', {scales}), monotone => '{{"d": 1}}') FROM t""")
