"""Fixtures: real servers, and a fresh database for each test."""

import itertools

import pytest

from throwaway import Cluster, Installation

pytest.register_assert_rewrite("support")

from support import Session, create_database  # noqa: E402
from support.expect import replay  # noqa: E402
from support.server_log import LogWatch  # noqa: E402

_role_numbers = itertools.count(1)
_logs = LogWatch()


def pytest_addoption(parser):
    parser.addoption(
        "--update", action="store_true", help="rewrite the expected output of SQL files and docs"
    )
    parser.addoption(
        "--standby",
        action="store_true",
        help="have a standby replay the shared server's log",
    )


@pytest.fixture(scope="session")
def installation():
    with Installation.stage() as staged:
        yield staged


@pytest.fixture(scope="session")
def cluster(installation, pytestconfig):
    """The server that most tests share. Take `new_cluster` to stop, crash or reconfigure one."""
    primary = _logs.add(Cluster(installation)).init().start()
    if not pytestconfig.getoption("standby"):
        yield primary
        return
    with Session(primary) as writer:
        writer.execute("SELECT pg_create_physical_replication_slot('standby', true)")
    standby = _logs.add(Cluster(installation)).init_standby(primary)
    standby.configure({"primary_slot_name": "standby"}).start()
    yield primary
    with Session(primary) as writer, Session(standby) as reader:
        replay(writer, reader)


@pytest.fixture(autouse=True)
def server_stays_healthy(request):
    """Fails a test during which a server crashed or raised an internal error."""
    yield
    trouble = _logs.new_trouble()
    if trouble and not request.node.get_closest_marker("crashes"):
        pytest.fail(f"a server crashed or raised an internal error:\n{trouble}", pytrace=False)


def _fresh_database(cluster):
    cluster.wait_until_ready()
    with create_database(cluster) as session:
        yield session
    cluster.wait_until_ready()
    with Session(cluster) as admin:
        admin.execute(f"DROP DATABASE {session.name} WITH (FORCE)")


@pytest.fixture
def db(cluster):
    """A superuser's session in a new database that has the extension."""
    yield from _fresh_database(cluster)


@pytest.fixture(scope="module")
def module_db(cluster):
    """Like `db`, but shared by the tests of a file."""
    yield from _fresh_database(cluster)


@pytest.fixture
def new_role(cluster):
    """Makes ordinary roles on the shared server, and returns their names."""

    def create():
        name = f"role_{next(_role_numbers)}"
        with Session(cluster) as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN")
        return name

    return create


@pytest.fixture
def new_cluster(installation):
    """Makes servers that belong to this test alone."""
    made = []

    def create(settings=None, *, standby_of=None, start=True):
        server = _logs.add(Cluster(installation))
        made.append(server)
        if standby_of:
            server.init_standby(standby_of).configure(settings or {})
        else:
            server.init(settings)
        return server.start() if start else server

    yield create
    for server in made:
        server.stop("immediate")


@pytest.fixture
def cron_db(installation, new_cluster):
    """A session on a server of its own, in a database that has vkf_pg and pg_cron."""
    if not installation.has_extension("pg_cron"):
        pytest.skip("needs pg_cron, which this PostgreSQL installation lacks")
    with Session(new_cluster(start=False).preload_cron().start()) as session:
        session.execute("CREATE EXTENSION vkf_pg; CREATE EXTENSION pg_cron")
        yield session
