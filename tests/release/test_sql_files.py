"""Each tests/sql/NAME.sql, run by psql in a new database, prints tests/expected/NAME.out."""

import pytest

from support import ROOT
from support.markdown import tidy

SCRIPTS = sorted((ROOT / "tests/sql").glob("*.sql"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_sql_file(script, db, pytestconfig):
    printed = tidy(db.cluster.psql(script.read_text(), "--echo-all", database=db.name))
    expected = ROOT / "tests/expected" / f"{script.stem}.out"
    if pytestconfig.getoption("update"):
        expected.parent.mkdir(exist_ok=True)
        expected.write_text(printed)
    assert printed == expected.read_text()
