"""Assertions about errors and about things that happen later."""

import re
import time
from contextlib import contextmanager

import psycopg
import pytest


@contextmanager
def expect_error(sqlstate, match=""):
    """The block fails with this SQLSTATE, and `match` occurs in the message, detail or hint."""
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    error = caught.value
    parts = (error.diag.message_primary, error.diag.message_detail, error.diag.message_hint)
    text = "\n".join(filter(None, parts))
    assert error.sqlstate == sqlstate, f"expected {sqlstate}, got {error.sqlstate}: {error}"
    assert re.search(match, text), f"{match!r} is not in {text!r}"


def wait_for(condition, seconds=30):
    """Poll until `condition()` gives a true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} seconds"
        time.sleep(0.02)
    return value


def replay(primary, standby):
    """Waits until a session on a standby sees what one on its primary has flushed."""
    position = primary.value("SELECT pg_current_wal_flush_lsn()")
    wait_for(lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", [position]))
