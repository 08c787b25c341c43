"""Kinds of rows that PostgreSQL 18 added, which the planner's rewrite of `row.*` must respect."""

import pytest


@pytest.fixture
def trained(db, installation):
    """Only the virtual column tells the class."""
    if installation.major < 18:
        pytest.skip("needs PostgreSQL 18")
    db.execute(
        """CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL,
                           big boolean);
           INSERT INTO t (id, n, big) SELECT i, i % 10, i % 10 > 6 FROM generate_series(1, 300) i;
           SELECT FROM vkf_train('m', 't', 'big', features => '{twice}')"""
    )
    return db


@pytest.mark.parametrize(
    "query",
    [
        "SELECT vkf_predict('m', t.*), big FROM t",
        "SELECT vkf_predict('m', t.*), big FROM generate_series(0, 20) id LEFT JOIN t USING (id)",
        "SELECT (SELECT vkf_predict('m', t.*)), big FROM t",
        "SELECT vkf_predict('m', t.*), bool_and(big) FROM t GROUP BY t.*",
        "UPDATE t SET big = vkf_predict('m', t.*)::boolean RETURNING new.big::text, old.big",
        "UPDATE t SET n = 9 - n RETURNING vkf_predict('m', old.*), old.n > 6",
        "UPDATE t SET n = 9 - n RETURNING vkf_predict('m', new.*), new.n > 6",
        "DELETE FROM t RETURNING vkf_predict('m', new.*), new.big",
    ],
)
def test_virtual_columns_and_old_and_new_rows(trained, query):
    rows = trained.rows(f"WITH q (predicted, big) AS ({query}) SELECT predicted, big::text FROM q")
    assert rows
    assert [row.predicted for row in rows] == [row.big for row in rows]
