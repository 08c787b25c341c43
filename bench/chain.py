"""The classic chain's draws, as chain.rs measures them."""

import os
import subprocess

from throwaway import datasets

from .server import Bench
from .table import Ratios


def run(_bench: Bench) -> None:
    datasets.folder()
    _header, *lines = subprocess.check_output([os.environ["VKF_CHAIN"]], text=True).splitlines()
    with Ratios("One draw of the coupled chain") as table:
        for name, *rates in (line.split("\t") for line in lines):
            eager, one, two = (1 / float(rate) for rate in rates[:3])
            table.speedup(f"{name}, 1 thread", one, "a plain eager chain", eager, at_least=3)
            table.speedup(f"{name}, 2 threads", two, "1 thread", one, at_least=1.8)
