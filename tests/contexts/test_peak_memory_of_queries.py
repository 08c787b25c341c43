"""Exact queries, `classic`, `jsm`, files and explanations stay within 1.25 times the budget.

The budget rises until a call is no longer refused, so its tightest fit is measured, and each
refusal too. $VKF_ALL_PEAKS=1 tries every call on every subject, which takes some minutes.
"""

import itertools
import os

import psycopg
import pytest

from support import Session
from support.peaks import ALLOWANCE, lean_database, private_peak
from support.processes import status

# What docs/reference/limits.md allows beside the budget.
FIXED_MB = 4
BUDGETS = [8, 12, 18, 27, 40, 60, 90]


def noise(salt, below):
    return f"mod(hashint4(i * 131 + {salt}) & 2147483647, {below})"


def rows(count, columns, values):
    listed = ", ".join(f"{noise(n, values)} AS x{n}" for n in range(columns))
    label = f"{noise(0, values)} + {noise(1, values)} < {values} OR {noise(-1, 50)} = 0"
    return f"(SELECT {listed}, {label} AS label FROM generate_series(1, {count}) i) t"


def table(count, columns, values, scale):
    source = rows(count, columns, values)
    return f"""SELECT vkf_context_agg(t.*, 'label', '{{"*": "{scale}"}}') FROM {source}"""


def baskets(count, length, items):
    drawn = ", ".join(f"({items} ^ ({noise(n, 1000)} / 1e3::float8))::int" for n in range(length))
    source = f"generate_series(1, {count}) i"
    return f"SELECT vkf_itemset_agg(ARRAY[{drawn}], {noise(-1, 2)}) FROM {source}"


CONTEXTS = {
    "tall": table(150_000, 8, 5, "nominal"),
    "dense": table(900, 40, 3, "nominal"),
    "ordered": table(3000, 4, 1500, "interval"),
    "baskets": baskets(60_000, 10, 5000),
    "wide": baskets(300, 600, 10**7),
}
SOME = "SELECT count(*) FROM (SELECT {}(context{}) FROM c LIMIT 30000) answer"
SIZE = "SELECT pg_column_size({}) FROM c"
MANY_DRAWS = "'classic', hypotheses => 8000, max_counter_examples => 1000000"
QUERIES = {
    "concepts": SOME.format("vkf_concepts", ""),
    "extents": SOME.format("vkf_concepts", ", extents => true, stability => true"),
    "count": SIZE.format("vkf_concept_count(context, min_support => 20)"),
    "covers": SOME.format("vkf_lattice", ""),
    "draws": SOME.format("vkf_sample_concepts", ", 5000"),
    "implications": SOME.format("vkf_implications", ""),
    "premises": SOME.format("vkf_proper_premises", ""),
    "rules": SOME.format("vkf_association_rules", ", min_support => 2"),
    "basis": SOME.format("vkf_association_rules", ", min_support => 2, basis => true"),
    "hypotheses": SOME.format("vkf_jsm_hypotheses", ""),
    "closed": SOME.format("vkf_jsm_hypotheses", ", minimal => false"),
    "irredundant": SOME.format("vkf_irredundant_tests", ""),
    "good": SOME.format("vkf_good_tests", ", kind => 'all'"),
    "versions": SOME.format("vkf_version_space", ""),
    "diagnostic": SOME.format("vkf_diagnostic_tests", ""),
    "pairs": SIZE.format("vkf_indiscernibility(context)"),
    "diagram": SIZE.format("vkf_lattice_svg(context, min_support => 250)"),
    "objects": SOME.format("vkf_context_objects", ""),
    "attributes": SOME.format("vkf_context_attributes", ""),
    "to_cxt": SIZE.format("vkf_to_cxt(context)"),
    "to_fimi": SIZE.format("vkf_to_fimi(context)"),
    "classic": SIZE.format(f"vkf_train_context('m', context, {MANY_DRAWS})"),
    "jsm": SIZE.format("vkf_train_context('m', context, 'jsm', min_support => 12)"),
}
MODELS = {
    "intents": (rows(2000, 20, 1000), MANY_DRAWS),
    "rules": (rows(6000, 6, 300), "exclude => '{label}', effort => 'high'"),
}
ROW = "SELECT count(*) FROM (TABLE s LIMIT 3) r, {}('big', r.*)"
EXPLANATIONS = {
    "listing": "SELECT count(*) FROM vkf_rules('big')",
    "explain": ROW.format("vkf_explain"),
    "reasons": ROW.format("vkf_reasons"),
    "effects": "SELECT count(*) FROM vkf_effects('big')",
    "importance": "SELECT count(*) FROM vkf_importance('big')",
    "report": "SELECT length(vkf_report('big'))",
    "to_sql": "SELECT length(vkf_to_sql('big'))",
}
FILES = {
    "cxt": "E'B\\n\\n99999\\n9\\n\\n' || string_agg(i || E'\\n', '')"
    " || repeat(E'XX.X..X.X\\n', 99999) FROM generate_series(1, 100008) i",
    "fimi": "string_agg(concat_ws(' ', i, mod(i, 7), 9), E'\\n') FROM generate_series(1, 150000) i",
    "csv": "E',a,b\\n' || string_agg(i || ',1,X', E'\\n') FROM generate_series(1, 200000) i",
}


def cases(subjects, calls, *usual):
    return list(itertools.product(subjects, calls)) if os.environ.get("VKF_ALL_PEAKS") else usual


@pytest.fixture(scope="module")
def db(installation):
    with lean_database(installation) as session:
        yield session


def is_refused(db, budget, query):
    """An endless answer is cut short, and what has no answer counts as one."""
    with Session(db.cluster, db.name) as session:
        session.execute(f"""
            SET vkf.max_memory = '{budget}MB'; SET work_mem = '64kB'; LOAD 'vkf_pg';
            DROP TABLE IF EXISTS m; SET statement_timeout = '2s'""")
        before, code = status(session, "RssAnon"), None
        try:
            session.execute(query)
        except psycopg.Error as error:
            code = error.sqlstate
        peak = (private_peak(session) - before) / 1024
    assert code in (None, "53400", "57014", "54000", "22000", "0A000")
    assert peak <= ALLOWANCE * budget + FIXED_MB, f"under {budget} MB"
    return code == "53400"


def check(db, query):
    for budget in BUDGETS:
        if not is_refused(db, budget, query):
            break


@pytest.mark.parametrize(
    ("context", "call"),
    cases(CONTEXTS, QUERIES, ("wide", "covers"), ("wide", "good"), ("ordered", "classic")),
)
def test_queries(db, context, call):
    db.execute(f"""
        CREATE TABLE IF NOT EXISTS {context} (context) AS {CONTEXTS[context]};
        CREATE OR REPLACE VIEW c AS TABLE {context}""")
    check(db, QUERIES[call])


@pytest.mark.parametrize(
    ("model", "call"),
    cases(MODELS, EXPLANATIONS, ("intents", "explain"), ("intents", "report")),
)
def test_explanations(db, model, call):
    source, options = MODELS[model]
    if not db.value("SELECT to_regclass(%s)", [model]):
        target = "'label'" if "classic" in options else "'y'"
        db.execute(f"""
            DROP TABLE IF EXISTS s;
            CREATE TABLE s AS SELECT *, mod(x0 / 20 * (x1 / 20) + x2 / 100, 12) AS y FROM {source};
            SELECT vkf_train('{model}', 's', {target}, {options}) FROM generate_series(1, 2)""")
    check(db, EXPLANATIONS[call].replace("big", model))


@pytest.mark.parametrize("form", FILES)
def test_files(db, form):
    db.execute(f"CREATE TABLE {form} (content) AS SELECT {FILES[form]}")
    check(db, f"SELECT pg_column_size(vkf_from_{form}(content)) FROM {form}")
