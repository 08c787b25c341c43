"""Closed itemsets and association rules of baskets, beside pyfim."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from statistics import geometric_mean
from typing import Any

import fim

from throwaway import datasets

from .fca import nominal
from .server import Bench, timed
from .table import Ratios

COUNT = "SELECT vkf_concept_count(c, min_support => %s) FROM stored"
CALL = "vkf_association_rules(c, min_support => %s, min_confidence => %s)"
RULES = f"FROM stored, {CALL}"
# The server stores the rows of a function in FROM, and passes these on.
STREAMED = f"SELECT count(*) FROM (SELECT {CALL} FROM stored) rules"
FIMI_SUPPORTS = {"retail": [10, 100, 900], "T10I4D100K": [10, 100, 1000]}
DENSE_SUPPORTS = [("mushroom", 1600), ("kr_vs_kp", 2250), ("vote", 40), ("tic_tac_toe", 2)]


@dataclass
class Shop:
    name: str
    rows: list[list[int]]
    supports: list[int]


def run(bench: Bench) -> None:
    _sparse(bench)
    _dense(bench)


def _sparse(bench: Bench) -> None:
    times: list[list[tuple[float, float]]] = [[], []]
    with Ratios("Association rules") as rules, Ratios("Closed itemsets") as closed:
        for shop in _shops(bench):
            _store(bench, shop.rows)
            for support in shop.supports:
                work = f"{shop.name}, support {support:,}"
                for table, measure, kept in zip(
                    [closed, rules], [_closed, _rules], times, strict=True
                ):
                    with table.attempt(work):
                        count, ours, theirs = measure(bench, shop.rows, support)
                        table.speedup(f"{work}: {count:,}", ours, "pyfim", theirs, at_least=2)
                        kept.append((ours, theirs))
        for table, kept in zip([closed, rules], times, strict=True):
            _add_mean(table, kept)


def _store(bench: Bench, rows: list[list[int]]) -> None:
    bench.execute("DROP TABLE IF EXISTS stored")
    text = "".join(f"{' '.join(map(str, row))}\n" for row in rows)
    bench.execute("CREATE TABLE stored AS SELECT vkf_from_fimi(%s) AS c", text)


def _add_mean(
    table: Ratios, times: list[tuple[float, float]], work: str = "geometric mean"
) -> None:
    ours, theirs = map(geometric_mean, zip(*times, strict=True))
    table.speedup(work, ours, "pyfim", theirs, at_least=2)


def _dense(bench: Bench) -> None:
    """Each row has one item for each column, so nearly every frequent itemset gives rules."""
    with Ratios("Association rules of dense contexts") as table:
        times, streamed = [], []
        for name, support in DENSE_SUPPORTS:
            rows = nominal(name)
            _store(bench, rows)
            count, ours, theirs = _rules(bench, rows, support)
            work = f"{name}, support {support:,}: {count:,}"
            table.speedup(work, ours, "pyfim", theirs, at_least=2)
            times.append((ours, theirs))
            streamed.append((bench.seconds(STREAMED, support, 0.5, runs=3), theirs))
        _add_mean(table, times)
        _add_mean(table, streamed, "the same, called in the select list")


def _shops(bench: Bench) -> Iterator[Shop]:
    rng = random.Random(1)
    ranks = list(accumulate(1 / (rank + 5) for rank in range(3000)))
    rows = [
        sorted(set(rng.choices(range(3000), cum_weights=ranks, k=rng.randint(2, 15))))
        for _ in range(bench.size(50_000))
    ]
    yield Shop("50,000 × 3,000", rows, [5, 50])
    rows = [
        sorted({int(rng.random() ** 3 * 50_000) for _ in range(8)})
        for _ in range(bench.size(300_000))
    ]
    yield Shop("300,000 × 50,000", rows, [30, 300])
    for name, supports in FIMI_SUPPORTS.items():
        if datasets.names() and (file := datasets.path(f"fimi/{name}.dat")).exists():
            rows = [list(map(int, line.split())) for line in file.read_text().splitlines()]
            yield Shop(name, rows, supports[1:] if bench.quick else supports)


def _methods(rows: list[list[int]], support: int) -> list[Any]:
    """Those of pyfim that find both sets and rules. Apriori is slow at low supports."""
    return [fim.eclat, fim.fpgrowth, *([fim.apriori] if 1000 * support >= len(rows) else [])]


def _fastest(methods: list[Any], call: Callable[[Any], Any]) -> tuple[float, Any]:
    """The time of pyfim's fastest method, which has one thread, and its answer."""
    answers = []

    def keep(method: Any) -> None:
        # Freeing an answer is not timed.
        answers.append(call(method))

    return min(timed(partial(keep, method), runs=2) for method in methods), answers[0]


def _closed(bench: Bench, rows: list[list[int]], support: int) -> tuple[int, float, float]:
    """Both sides only count."""
    count, ours = bench.value(COUNT, support), bench.seconds(COUNT, support, runs=3)
    methods = [*_methods(rows, support), fim.relim]
    theirs, counts = _fastest(
        methods, lambda method: method(rows, target="c", supp=-support, report="#")
    )
    # pyfim leaves out the empty set.
    if round(sum(counts.values())) != count - 1:
        raise RuntimeError(f"pyfim finds {sum(counts.values())} sets, not {count - 1}")
    return count, ours, theirs


def _rules(bench: Bench, rows: list[list[int]], support: int) -> tuple[int, float, float]:
    """Both sides make every rule with a confidence of a half, and must agree on all its figures."""
    ours = bench.seconds(f"SELECT count(*) {RULES}", support, 0.5, runs=3)
    options = {"target": "r", "supp": -support, "conf": 50, "zmin": 2, "report": "acl", "mode": "o"}
    theirs, expected = _fastest(_methods(rows, support), lambda method: method(rows, **options))
    query = f"SELECT conclusion[1]::int, premise::int[], support, confidence, lift {RULES}"
    found = bench.execute(query, support, 0.5).fetchall()
    if _comparable(found) != _comparable(expected):
        raise RuntimeError(f"pyfim's {len(expected)} rules differ from our {len(found)}")
    return len(found), ours, theirs


def _comparable(rules: list[Any]) -> list[tuple[object, ...]]:
    return sorted(
        (head, sorted(body), both, confidence, f"{lift:.9g}")
        for head, body, both, confidence, lift in rules
    )
