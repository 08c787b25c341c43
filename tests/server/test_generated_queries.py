"""In random queries, a call on a row gives what the same call on `to_jsonb(row)` gives.

VKF_QUERIES and VKF_QUERY_SEED, the first seed, make a longer or another run.
"""

import os
from collections import Counter
from dataclasses import dataclass

import psycopg
import pytest

from support import Session, create_database
from support.queries import create_schema, features_of, generate

DEFAULT_COUNT = 600
COUNT = int(os.environ.get("VKF_QUERIES", DEFAULT_COUNT))
FIRST_SEED = int(os.environ.get("VKF_QUERY_SEED", "0"))
FAILURES_SHOWN = 3
WITHOUT_REWRITE = "UPDATE pg_proc SET prosupport = 0 WHERE proname LIKE 'vkf%'"


@dataclass
class Outcome:
    """The rows of each statement that has a result, as multisets, up to the first error."""

    results: list[Counter]
    error: str | None = None
    is_from_c: bool = False
    crashed: bool = False


class Runner:
    """Runs scripts without leaving a trace, and outlives crashes of the server."""

    def __init__(self, cluster):
        self.db = create_database(cluster)
        self.version = self.db.connection.info.server_version // 10000
        create_schema(self.db, self.version)

    def run(self, script, seconds):
        outcome = Outcome([])
        try:
            self.db.execute(f"BEGIN; SET LOCAL statement_timeout = '{seconds}s'")
            for statement in script:
                if (cursor := self.db.execute(statement)).description:
                    outcome.results.append(Counter(repr(tuple(row)) for row in cursor))
        except psycopg.Error as error:
            outcome.error = f"{error.sqlstate}: {error.diag.message_primary or error}"
            outcome.is_from_c = (error.diag.source_file or "").endswith(".c")
        outcome.crashed = self.db.connection.broken
        if outcome.crashed:
            self._recover()
        else:
            self.db.execute("ROLLBACK; DEALLOCATE ALL")
        return outcome

    def server_rejects(self, script, outcome):
        """PostgreSQL's planner has internal errors of its own, on whole rows of join aliases."""
        if not outcome.error or outcome.crashed:
            return False
        if not outcome.error.startswith("XX"):
            return True
        return outcome.is_from_c and self.run([WITHOUT_REWRITE, *script], 60).error == outcome.error

    def _recover(self):
        self.db.close()
        self.db.cluster.stop("immediate")
        self.db = Session(self.db.cluster.start(), self.db.name)


@pytest.fixture
def runner(new_cluster):
    # Without autovacuum the statistics stay as they are, and so does the plan of a seed.
    # The log keeps crashes but not errors, which the test judges one by one.
    runner = Runner(new_cluster({"autovacuum": "off", "jit": "off", "log_min_messages": "log"}))
    yield runner
    runner.db.close()


def disagreement(expected, actual):
    for outcome, form in ((expected, " in the to_jsonb form"), (actual, "")):
        if outcome.error:
            return ("the server crashed" if outcome.crashed else f"error {outcome.error}") + form
    for wanted, got in zip(expected.results, actual.results, strict=True):
        if wanted != got:
            return f"wrong rows: lacks {list(wanted - got)[:2]}, has {list(got - wanted)[:2]}"
    return None


def report(failures):
    """The shortest failures in full, since they are the easiest to read."""
    shortest = sorted(failures, key=lambda seed: len(failures[seed]))[:FAILURES_SHOWN]
    heading = f"{len(failures)} of {COUNT} queries failed, with the seeds {list(failures)}"
    return "\n\n".join([heading, *(f"seed {seed}: {failures[seed]}" for seed in shortest)])


@pytest.mark.timeout(300 + COUNT)
def test_rows_agree_with_json(runner):
    failures, rejections, features, with_rows = {}, Counter(), set(), 0
    for seed in range(FIRST_SEED, FIRST_SEED + COUNT):
        if seed % 100 == 0:
            runner.db.execute("VACUUM")
        case = generate(seed, runner.version)
        reference = case.script(as_json=True)
        # A query that is slow as JSON is dropped; one that only just passes must not fail next.
        expected = runner.run(reference, seconds=2)
        if runner.server_rejects(reference, expected):
            rejections[expected.error] += 1
            continue
        features |= case.features
        with_rows += bool(expected.results and expected.results[0])
        if fault := disagreement(expected, runner.run(case.script(), seconds=60)):
            failures[seed] = ";\n".join([fault, *case.script()])
    print(f"{COUNT} queries, {with_rows} with rows, rejected: {rejections.most_common()}")
    if failures:
        pytest.fail(report(failures), pytrace=False)
    if COUNT >= DEFAULT_COUNT:
        assert rejections.total() < 0.03 * COUNT
        assert with_rows > 0.75 * COUNT
        assert features == features_of(runner.version)


def test_answers_depend_on_each_column(runner):
    """Or a call that took the wrong column could go unnoticed."""
    changes = ("'amount', items", "'items', amount", "'kind', translate(kind, 'abc', 'bca')")
    for model in ("grades", "flags"):
        for change in changes:
            changed = runner.db.value(f"""
                SELECT avg((vkf_predict_proba('{model}', to_jsonb(e)) <>
                    vkf_predict_proba('{model}', to_jsonb(e) || jsonb_build_object({change})))::int)
                FROM examples e""")
            assert changed > 0.2, (model, change)
