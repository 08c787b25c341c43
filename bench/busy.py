"""The cost of one prediction beside writes, and among many large models."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from . import data
from .server import Bench
from .table import Ratios

MODELS, VERSIONS = 24, 10
TRIGGER = """
    CREATE OR REPLACE FUNCTION score() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN {}; RETURN NULL; END $$"""
SCORE = "NEW.class := vkf_predict({}, NEW)"
WRITE = "INSERT INTO audit VALUES (NEW.class)"


def run(bench: Bench) -> None:
    rules = _prepare(bench)
    with Ratios(f"One prediction in a trigger: {rules:,} rules, {VERSIONS} versions") as table:
        one, in_turn = SCORE.format("'m0'"), SCORE.format("NEW.model")

        def compare(work: str, seconds: float) -> None:
            table.cost(work, seconds, "a quiet database", quiet, at_most=2)

        quiet = _per_row(bench, one)
        compare("the trigger also writes", _per_row(bench, one, WRITE))
        bench.execute(f"BEGIN; SELECT vkf_activate('m0', {VERSIONS - 1})")
        compare("that, after an activation in its transaction", _per_row(bench, one, WRITE))
        bench.execute("ROLLBACK")
        with _connect(bench) as writer, writer.transaction(force_rollback=True):
            writer.execute("SELECT vkf_retrain('m0')")
            compare("that, beside an open retraining", _per_row(bench, one, WRITE))
            with _commits(bench):
                compare("that, while others commit", _per_row(bench, one, WRITE))
        compare(f"{MODELS} such models in turn", _per_row(bench, in_turn))


def _prepare(bench: Bench) -> int:
    bench.store("letter", data.real("letter").drop("fold"))
    options = ", max_rules => 100" if bench.quick else ""
    rules: int = bench.value(f"SELECT hypotheses FROM vkf_train('m0', 'letter', 'class'{options})")
    bench.execute(f"""
        CREATE TABLE export AS SELECT vkf_export('m0');
        SELECT vkf_import('m' || i / {VERSIONS}, (TABLE export))
        FROM generate_series(1, {MODELS * VERSIONS - 1}) i;
        SELECT vkf_activate('m0', 1);
        CREATE TABLE arriving AS
        SELECT *, ('m' || mod(row_number() OVER (), {MODELS}))::regclass AS model
        FROM letter LIMIT {bench.size(10_000)};
        CREATE TABLE sink (LIKE arriving);
        CREATE TABLE audit (class text);
        {TRIGGER.format("NULL")};
        CREATE TRIGGER score BEFORE INSERT ON sink FOR EACH ROW EXECUTE FUNCTION score()""")
    return rules


def _per_row(bench: Bench, prediction: str, other_work: str = "NULL") -> float:
    """What the prediction adds to a trigger that does the other work."""

    def seconds(body: str) -> float:
        bench.execute(TRIGGER.format(body))
        return bench.seconds("INSERT INTO sink TABLE arriving", runs=3)

    turns = [(seconds(f"{prediction}; {other_work}"), seconds(other_work)) for _ in range(3)]
    scoring, plain = map(min, zip(*turns, strict=True))
    return float((scoring - plain) / bench.size(10_000))


def _connect(bench: Bench) -> psycopg.Connection[tuple[object, ...]]:
    return psycopg.connect(bench.cluster.conninfo(bench.database), autocommit=True)


@contextmanager
def _commits(bench: Bench) -> Iterator[None]:
    """Another backend commits one row after another."""
    loop = "DO $$ BEGIN LOOP INSERT INTO audit VALUES (''); COMMIT; END LOOP; END $$"

    def work() -> None:
        with suppress(psycopg.errors.QueryCanceled):
            connection.execute(loop)

    with _connect(bench) as connection:
        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            while thread.is_alive():
                connection.cancel_safe()
                thread.join(0.1)
