"""Long calls show their progress, and stop within 200 ms."""

import functools
import time

import pytest

from support import expect_error, wait_for
from support.models import train_churn
from support.processes import ENDLESS_VIEW, cpu_seconds, in_background, wait_for_progress

BOUND = 0.2
TRIES = 4

# Each object lacks one attribute of its own, which gives 2^60 concepts and tests.
HARD = """
    CREATE TABLE hard AS
    SELECT i AS id, (SELECT array_agg(j) FROM generate_series(1, 60) j WHERE j <> i) AS items,
        i > 1 AS label
    FROM generate_series(1, 60) i;
    CREATE TABLE noise AS
    SELECT bits, mod(i, 2) AS label, bits::bit(5)::integer AS prefix
    FROM generate_series(1, 20000) i, CAST('x' || md5(i::text) AS bit(128)) AS bits;
    CREATE TABLE contexts AS
    SELECT (SELECT vkf_itemset_agg(items, label) FROM hard) AS hard,
        (SELECT vkf_bits_agg(bits, label) FROM noise) AS noise"""
CLASSIC = "method => 'classic', hypotheses => 1000000000, positive => 'true'"
CALLS = {
    "reading": "vkf_train('m', 'endless', 'churned', max_rows => 1000)",
    "weighted": "vkf_train('m', 'noise', 'prefix', seed => s) FROM generate_series(1, 9999) s",
    "classic": f"vkf_train('m', 'hard', 'label', {CLASSIC}, features => '{{items}}')",
    "jsm": "vkf_train('m', 'noise', 'label', method => 'jsm', features => '{bits}')",
    "validation": "vkf_train('m', 'customers', 'churned', validation => 'endless')",
    "fit": f"vkf_fit(hard, {CLASSIC}) FROM contexts",
    "segments": "vkf_segments('noise', 'prefix', NULL, 9 + s % 2) FROM generate_series(1, 9999) s",
    "cross_validate": "vkf_cross_validate('noise', 'prefix', folds => 1000)",
    "evaluate": "vkf_evaluate('churn', 'endless')",
    "gains": "vkf_gains('churn', 'endless')",
    "confusion": "vkf_confusion('churn', 'endless')",
    "drift": "vkf_drift('churn', 'endless')",
}


@pytest.fixture(scope="module")
def observer(module_db):
    train_churn(module_db)
    module_db.execute(f"{ENDLESS_VIEW}; {HARD}")
    return module_db


def stops_in_time(measure):
    """A busy machine delays some tries, so the best one counts."""
    delays = []
    while len(delays) < TRIES and min(delays, default=BOUND) >= BOUND:
        delays.append(measure())
    assert min(delays) < BOUND, delays


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_timeout_stops_the_call_and_its_threads(observer, call):
    def delay():
        started = time.monotonic()
        with expect_error("57014", "statement timeout"):
            db.execute(f"SELECT {call}")
        return time.monotonic() - started - 0.3

    with observer.connect() as db:
        db.execute("SET statement_timeout = '300ms'")
        stops_in_time(delay)
        used = cpu_seconds(db)
        time.sleep(0.1)
        assert cpu_seconds(db) - used < 0.03
        assert db.value("SELECT to_regclass('m')") is None


LARGE = """
    CREATE TABLE large AS
    SELECT texts, vkf_itemset_agg(numbers) OVER () AS numbers,
        (SELECT vkf_itemset_agg(ARRAY[1], name) FROM unnest(texts) name) AS classes
    FROM (
        SELECT array_agg('name ' || n) AS texts, array_agg(n) AS numbers
        FROM generate_series(1, 990000) i, hashint4(i) n
    ) one"""
LARGE_CALLS = {
    "bits": "vkf_bits_agg(repeat('1', 1000000)::varbit)",
    "array": "vkf_itemset_agg(texts)",
    "attributes": "vkf_context_info(numbers)",
    "classes": "vkf_context_info(classes)",
}


@pytest.fixture(scope="module")
def large(observer):
    observer.execute(LARGE)


@pytest.mark.parametrize("call", LARGE_CALLS.values(), ids=LARGE_CALLS)
@pytest.mark.usefixtures("large")
def test_a_cancel_does_not_wait_for_a_pass_over_one_large_value(observer, call):
    """It counts the processor's time, which a busy machine does not stretch."""

    def delay(after):
        with observer.connect() as db:
            running = in_background(db, f"SELECT {call} IS NULL FROM large")
            wait_for(lambda: running.done() or cpu_seconds(db) > after)
            used = cpu_seconds(db)
            db.connection.cancel_safe()
            error = running.exception()
            assert error is None or error.sqlstate == "57014"
            return cpu_seconds(db) - used

    for after in 0.05, 0.3, 0.6:
        stops_in_time(functools.partial(delay, after))


@pytest.mark.parametrize("name", ["reading", "weighted", "classic", "jsm"])
@pytest.mark.parametrize(("signal", "code"), [("cancel", "57014"), ("terminate", "57P01")])
def test_another_connection_stops_the_call(observer, name, signal, code):
    def delay():
        with observer.connect() as db:
            running = in_background(db, f"SELECT {CALLS[name]}")
            wait_for(lambda: cpu_seconds(db) > 0.2)
            started = time.monotonic()
            observer.execute(f"SELECT pg_{signal}_backend({db.pid})")
            with expect_error(code):
                running.result()
            wait_for(lambda: not observer.rows(busy, [db.pid]))
            return time.monotonic() - started

    busy = "SELECT pid FROM pg_stat_activity WHERE pid = %s AND state = 'active'"
    stops_in_time(delay)


def test_progress_reaches_the_caller_and_other_connections(observer):
    with observer.connect() as db:
        db.execute("SET application_name = 'nightly'")
        running = in_background(db, f"SELECT {CALLS['classic']}")
        first = wait_for_progress(observer, db)
        notice = wait_for(lambda: db.notices)[0]
        later = wait_for_progress(observer, db)
        assert first.done < later.done < later.total
        assert notice.startswith(f"vkf_pg: {later.phase}, ") and notice.endswith(f"{later.total}")
        name = "SELECT application_name FROM pg_stat_activity WHERE pid = %s"
        assert observer.value(name, [db.pid]) == "nightly"
        db.connection.cancel_safe()
        with expect_error("57014"):
            running.result()
        assert observer.rows("SELECT FROM vkf_progress WHERE pid = %s", [db.pid]) == []
