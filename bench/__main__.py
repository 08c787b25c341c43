"""Measure vkf_pg beside its peers, and print Markdown tables."""

import argparse
import importlib
import sys
import time
import traceback

from throwaway import Cluster, Installation, datasets

from .server import SETTINGS, Bench
from .table import Table

# Each is a module with `run(bench)`.
SECTIONS = [
    "accuracy",
    "real",
    "scores",
    "nights",
    "damage",
    "refits",
    "tuned",
    "unseen",
    "losses",
    "forecasts",
    "intervals",
    "claims",
    "related",
    "constraints",
    "scorecard",
    "rules",
    "large",
    "columns",
    "throughput",
    "compiled",
    "predict",
    "busy",
    "functions",
    "explaining",
    "metrics",
    "scaling",
    "chain",
    "classic",
    "fca",
    "baskets",
    "segments",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="small inputs, as a trial")
    parser.add_argument("--threads", type=int, default=2, help="for both sides; default: 2")
    parser.add_argument("--sets", nargs="+", help="the real data sets to use; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    return arguments


def run_section(name: str, cluster: Cluster, arguments: argparse.Namespace) -> None:
    print(f"## {name}\n", flush=True)
    start = time.monotonic()
    try:
        cluster.wait_until_ready()
        with Bench(cluster, name, arguments.quick, arguments.threads, arguments.sets) as bench:
            importlib.import_module(f"bench.{name}").run(bench)
    except datasets.MissingDataError as missing:
        print(f"Skipped: {missing}.\n")
    except Exception:
        traceback.print_exc()
        Table.failures.append(name)
    print(f"[{name}: {time.monotonic() - start:.0f} s]", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    with Installation.stage() as installation:
        cluster = Cluster(installation).init(SETTINGS).start()
        for name in arguments.sections or SECTIONS:
            run_section(name, cluster, arguments)
    if Table.failures:
        sys.exit(f"failed: {'; '.join(Table.failures)}")


if __name__ == "__main__":
    main()
