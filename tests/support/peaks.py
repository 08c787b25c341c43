"""The most private memory that a backend has had."""

from contextlib import contextmanager

from throwaway import Cluster

from .processes import status
from .session import create_database

ALLOWANCE = 1.25


@contextmanager
def lean_database(installation):
    """Few shared buffers, so that all are resident before a peak is measured."""
    settings = {"shared_buffers": "1MB", "wal_buffers": "64kB", "jit": "off", "autovacuum": "off"}
    cluster = Cluster(installation).init(settings).start()
    with create_database(cluster) as session:
        yield session
    cluster.stop("immediate")


def private_peak(session):
    """In kB."""
    return status(session, "VmHWM") - status(session, "RssFile") - status(session, "RssShmem")
