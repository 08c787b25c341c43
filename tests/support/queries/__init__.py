"""Random queries that pass rows to the extension, each composed from a seed.

Every table and subquery has the same six columns, in an order of its own. So any part fits into
any other, and a call that reads the wrong columns gives another answer rather than an error. The
column `note` carries the answers of inner calls out to the result.
"""

from . import expressions, selects, sources, statements, writes  # noqa: F401 (they fill the rules)
from .grammar import STATEMENT, Case, features_of
from .schema import create_schema

__all__ = ["Case", "create_schema", "features_of", "generate"]


def generate(seed, version):
    """The case of this seed, for this major version of PostgreSQL."""
    case = Case(seed, version)
    case.steps = STATEMENT(case)
    statements.choose_settings(case)
    return case
