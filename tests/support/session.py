"""A connection with short ways to ask for results."""

import collections
import itertools

import psycopg
import pytest

from throwaway import datasets

_database_numbers = itertools.count(1)


def named_rows(cursor):
    """Named tuples. A column whose name Python cannot use, such as class, goes by position."""
    names = [column.name for column in cursor.description or []]
    return collections.namedtuple("Row", names, rename=True)._make


class Session:
    """An autocommit connection. Rows are named tuples, and parameters are written %s."""

    def __init__(self, cluster, name="postgres", user="postgres"):
        self.cluster = cluster
        self.name = name
        self.notices = []
        self._others = []
        self.connection = psycopg.connect(
            cluster.conninfo(name, user),
            autocommit=True,
            client_encoding="UTF8",
            prepare_threshold=None,
            row_factory=named_rows,
        )
        self.connection.add_notice_handler(lambda note: self.notices.append(note.message_primary))
        self.pid = self.connection.info.backend_pid

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.close()

    def close(self):
        for other in self._others:
            other.close()
        self.connection.close()

    def connect(self, user="postgres", cluster=None):
        """Another connection to this database, or to its copy on a standby; closed with this."""
        self._others.append(Session(cluster or self.cluster, self.name, user))
        return self._others[-1]

    def execute(self, query, parameters=None):
        return self.connection.execute(query, parameters)

    def rows(self, query, parameters=None):
        return self.execute(query, parameters).fetchall()

    def row(self, query, parameters=None):
        rows = self.rows(query, parameters)
        assert len(rows) == 1, f"expected one row, got {len(rows)}"
        return rows[0]

    def value(self, query, parameters=None):
        return self.row(query, parameters)[0]

    def column(self, query, parameters=None):
        return [row[0] for row in self.rows(query, parameters)]

    def load(self, *names):
        """Create the tables of these real data sets, or skip the test if there are none."""
        try:
            for name in names:
                datasets.load(self.cluster, name, self.name)
        except datasets.MissingDataError as missing:
            pytest.skip(str(missing))


def create_database(cluster, options="", extension=True):
    """A session in a new database. `options` are those of CREATE DATABASE."""
    name = f"test_{next(_database_numbers)}"
    with Session(cluster) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
    session = Session(cluster, name)
    if extension:
        session.execute("CREATE EXTENSION vkf_pg")
    return session
