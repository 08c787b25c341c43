"""The exact queries, on stored contexts, beside programs that do one of their jobs."""

import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

import desbordante
import fim
import polars as pl

from . import data
from .server import Bench, timed
from .table import Ratios

COUNT = "SELECT vkf_concept_count(c, min_support => %s) FROM stored"


@dataclass
class Case:
    name: str
    rows: list[list[int]]
    min_support: int = 1
    # fcars has no least support, and is not made for large sparse contexts.
    suits_fcars: bool = True


def run(bench: Bench) -> None:
    with Ratios("Counting concepts") as table:
        _concepts(bench, table)
    with Ratios("Factors and introducers") as table:
        _factors(bench, table)
        _introducers(bench, table)
    # HyFD and a target read NULL differently, so both sides get a value in its place.
    mushroom = data.real("mushroom").drop("fold").fill_null("missing")
    bench.store("mushroom", mushroom)
    with Ratios("Tests and hypotheses of mushroom") as table:
        with table.attempt("hypotheses"):
            _hypotheses(bench, table)
        with table.attempt("diagnostic tests"):
            _diagnostic_tests(bench, table, mushroom)


def nominal(name: str) -> list[list[int]]:
    numbers: dict[tuple[int, object], int] = {}
    rows = data.real(name).drop("fold", "fnlwgt", strict=False).iter_rows()
    return [[numbers.setdefault(cell, len(numbers)) for cell in enumerate(row)] for row in rows]


def _cases(bench: Bench) -> Iterator[Case]:
    yield Case("tic_tac_toe", nominal("tic_tac_toe"))
    yield Case("mushroom", nominal("mushroom"))
    if bench.quick:
        return
    yield Case("nursery", nominal("nursery"))
    yield Case("vote", nominal("vote"))
    yield Case("kr_vs_kp, support 1,500", nominal("kr_vs_kp"), 1500, suits_fcars=False)
    yield Case("adult, support 10", nominal("adult"), 10, suits_fcars=False)
    rng = random.Random(1)
    dense = [[item for item in range(40) if rng.random() < 0.4] for _ in range(500)]
    yield Case("random, 500 × 40, 40% full", dense)
    yield Case("random, 3,000 × 300, 3% full", [rng.sample(range(300), 9) for _ in range(3000)])
    shares = [1 / (rank + 5) for rank in range(3000)]
    baskets = [rng.choices(range(3000), shares, k=rng.randint(2, 15)) for _ in range(50_000)]
    baskets = [sorted(set(basket)) for basket in baskets]
    yield Case("baskets, 50,000 × 3,000", baskets, suits_fcars=False)


def _concepts(bench: Bench, table: Ratios) -> None:
    times: dict[str, list[tuple[float, float]]] = {"pyfim": [], "fcars": []}
    for case in _cases(bench):
        with table.attempt(case.name):
            arrays = [f"{{{','.join(map(str, row))}}}" for row in case.rows]
            _store(bench, "vkf_itemset_agg(row::int[]) AS c FROM unnest(%s::text[]) row", arrays)
            count = bench.value(COUNT, case.min_support)
            ours = bench.seconds(COUNT, case.min_support, runs=3)
            peers = {"pyfim": _pyfim(case)}
            if case.suits_fcars:
                peers["fcars"] = _fcars(case, bench.threads)
            for peer, (theirs, found) in peers.items():
                # The peers differ on whether the top and the bottom count.
                if abs(found - count) > 1:
                    raise RuntimeError(f"{peer} finds {found} concepts, not {count}")
                table.speedup(f"{case.name}: {count:,} concepts", ours, peer, theirs)
                times[peer].append((ours, theirs))
    for peer, goal in [("pyfim", 4), ("fcars", 2)]:
        ours, theirs = map(geometric_mean, zip(*times[peer], strict=True))
        table.speedup("geometric mean", ours, peer, theirs, at_least=goal)


def _permissions(users: int, rights: int, roles: int) -> list[list[int]]:
    """Each user has a few planted roles, and one in ten also a stray right."""
    rng = random.Random(roles)
    planted = [rng.sample(range(rights), rng.randint(5, 25)) for _ in range(roles)]
    grants = [sum(rng.sample(planted, rng.randint(1, 3)), []) for _ in range(users)]
    return [sorted({*own, *rng.sample(range(rights), int(rng.random() < 0.1))}) for own in grants]


def _factors(bench: Bench, table: Ratios) -> None:
    cases = {name: nominal(name) for name in ["mushroom", "vote", "zoo"]}
    cases["2,000 users with 20 roles"] = _permissions(2000, 200, 20)
    cases["10,000 users with 100 roles"] = _permissions(10_000, 1000, 100)
    query = "SELECT count(*) FROM stored, vkf_factors(c, %s)"
    for name, rows in cases.items():
        arrays = [f"{{{','.join(map(str, row))}}}" for row in rows]
        _store(bench, "vkf_itemset_agg(row::int[]) AS c FROM unnest(%s::text[]) row", arrays)
        lines = "".join(f"{' '.join(map(str, row))}\n" for row in rows)
        plain = subprocess.check_output([os.environ["VKF_GRECOND"]], input=lines, text=True).split()
        ours = [bench.value(query, coverage) for coverage in (0.9, 1.0)]
        work = f"{name}: {ours[0]} and {ours[1]} factors, beside {plain[1]} and {plain[2]}"
        seconds = bench.seconds(query, 1.0, runs=5)
        table.speedup(work, seconds, "a plain GreConD", float(plain[0]), at_least=4)


def _introducers(bench: Bench, table: Ratios) -> None:
    bench.store("adult", data.real("adult").drop("fold"))
    scales = dict.fromkeys(["age", "fnlwgt", "capital_gain", "capital_loss"], {"bins": 8})
    _store(bench, "vkf_context_agg(a.*, 'class', %s::jsonb) AS c FROM adult a", json.dumps(scales))
    query = "SELECT count(*) FROM stored, vkf_introducers(c)"
    work = f"adult: {bench.value(query):,} introducers"
    table.cost(work, bench.seconds(query, runs=3), "a second", 1, at_most=1)


def _store(bench: Bench, selection: str, *parameters: object) -> None:
    bench.execute("DROP TABLE IF EXISTS stored")
    bench.execute(f"CREATE TABLE stored AS SELECT {selection}", *parameters)


def _pyfim(case: Case) -> tuple[float, int]:
    """It has one thread, and is asked only for counts."""
    counts: list[dict[object, float]] = []
    options = {"target": "c", "supp": -case.min_support, "report": "#"}
    seconds = timed(lambda: counts.append(fim.fpgrowth(case.rows, **options)), runs=2)
    return seconds, round(sum(counts[0].values()))


def _fcars(case: Case, threads: int) -> tuple[float, int]:
    """It gets the attributes rarest first, which makes it several times faster."""
    supports = Counter(item for row in case.rows for item in row)
    ranks = {item: rank for rank, (item, _) in enumerate(reversed(supports.most_common()))}
    output = subprocess.run(
        [os.environ["VKF_FCARS"]],
        input="".join(f"{' '.join(str(ranks[item]) for item in row)}\n" for row in case.rows),
        env={"RAYON_NUM_THREADS": str(threads)},
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()
    return float(output[0]), int(output[1])


def _hypotheses(bench: Bench, table: Ratios) -> None:
    _store(bench, "vkf_context_agg(m.*, 'class') AS c FROM mushroom m")
    theirs, _ = _pyfim(Case("mushroom", nominal("mushroom")))
    for function in ["vkf_jsm_hypotheses", "vkf_irredundant_tests"]:
        ours = bench.seconds(f"SELECT count(*) FROM stored, {function}(c)", runs=3)
        table.speedup(f"`{function}`", ours, "pyfim, all concepts", theirs, at_least=1)


def _diagnostic_tests(bench: Bench, table: Ratios, mushroom: pl.DataFrame) -> None:
    contexts = "(SELECT vkf_context_agg(m.*, target) FROM mushroom m) AS c"
    _store(bench, f"{contexts} FROM unnest(%s::text[]) target", mushroom.columns)
    query = "SELECT count(*) FROM stored, vkf_diagnostic_tests(c)"
    count, ours = bench.value(query), bench.seconds(query, runs=2)
    # On several threads it also lists a few dependencies that are not minimal.
    (alone, found), (threaded, _) = _hyfd(mushroom, 1), _hyfd(mushroom, bench.threads)
    if found != count:
        raise RuntimeError(f"HyFD finds {found} dependencies, not {count}")
    work = f"`vkf_diagnostic_tests`, every column as the target: {count:,} tests"
    table.speedup(work, ours, "Desbordante's HyFD", min(alone, threaded), at_least=2)


def _hyfd(rows: pl.DataFrame, threads: int) -> tuple[float, int]:
    hyfd = desbordante.fd.algorithms.HyFD()
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        rows.write_csv(file.name)
        hyfd.load_data(table=(file.name, ",", True))
    return timed(lambda: hyfd.execute(threads=threads)), len(hyfd.get_fds())
