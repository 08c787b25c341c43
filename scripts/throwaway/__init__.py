"""Throwaway PostgreSQL clusters that hold our build, for the demo, the tests and the benchmarks.

Needs only the standard library and no privileges, and never touches an installed server.
"""

from .cluster import Cluster, Setting
from .installation import Installation

__all__ = ["Cluster", "Installation", "Setting"]
