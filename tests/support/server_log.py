"""Finds crashes and internal errors in the servers' logs."""

import re

# The SQLSTATE comes from log_line_prefix.
TROUBLE = re.compile(
    r"^.*(\] XX000 (ERROR|FATAL):|\] \w{5} PANIC:|was terminated by signal"
    r"|terminating any other active server processes).*\n(.*\n){0,3}",
    re.MULTILINE,
)


class LogWatch:
    def __init__(self):
        self._offsets = {}

    def add(self, cluster):
        self._offsets[cluster] = 0
        return cluster

    def new_trouble(self):
        """What went wrong since the last call."""
        found = []
        for cluster, offset in self._offsets.items():
            self._offsets[cluster] = cluster.log.stat().st_size
            found += [match[0] for match in TROUBLE.finditer(cluster.read_log(offset))]
        return "".join(found)
