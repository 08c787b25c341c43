"""What the tests share, beside the fixtures in conftest.py."""

from pathlib import Path

from .expect import expect_error, wait_for
from .session import Session, create_database

ROOT = Path(__file__).resolve().parents[2]

__all__ = ["ROOT", "Session", "create_database", "expect_error", "wait_for"]
