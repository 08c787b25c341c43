"""Prediction over a million rows and by primary key, and contexts from the same rows."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median

import polars as pl

from . import data, peers
from .server import Bench, timed
from .table import Ratios
from .trial import train

PREDICT = "SELECT count(vkf_predict('model', r.*)) FROM many r"
CONTEXT = "SELECT vkf_context_agg(r.*, 'class') IS NULL FROM many r"


def run(bench: Bench) -> None:
    adult = data.real("adult").drop("fold")
    rows = data.repeated(adult, bench.size(1_000_000))
    bench.store("adult", adult)
    bench.store("many", rows)
    train(bench, "adult")
    with Ratios(f"{rows.height:,} rows of adult, scan included") as table:
        with table.attempt("vkf_predict"):
            _bulk(bench, table, adult, rows)
        with table.attempt("vkf_context_agg"):
            _context(bench, table, adult.columns)
    with Ratios("One prediction") as table:
        with table.attempt("by primary key"):
            _by_key(bench, table)
        for name in ["adult"] if bench.quick else ["adult", "letter"]:
            with table.attempt("first call"):
                _first_call(bench, table, name)


@contextmanager
def _two_processes(bench: Bench, query: str) -> Iterator[None]:
    bench.execute("SET max_parallel_workers_per_gather = 1")
    if bench.quick:
        bench.execute("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0")
    try:
        if "Gather" not in str(bench.value(f"EXPLAIN (FORMAT json) {query}")):
            raise RuntimeError("the plan is not parallel")
        yield
    finally:
        bench.execute("RESET ALL")


def _alone_and_parallel(bench: Bench, table: Ratios, name: str, query: str, goal: float) -> None:
    alone = bench.seconds(query, runs=3)
    with _two_processes(bench, query):
        parallel = bench.seconds(query, runs=3)
    table.speedup(f"`{name}`, 2 processes", parallel, "1 backend", alone, at_least=goal)


def _bulk(bench: Bench, table: Ratios, adult: pl.DataFrame, rows: pl.DataFrame) -> None:
    seconds, name = min(
        (timed(partial(peer.predict, peer.encoding.features(rows))), peer.name)
        for peer in peers.fit_both(adult, bench.threads)
    )
    ours = bench.seconds(PREDICT, runs=3)
    table.speedup("`vkf_predict`, 1 backend", ours, f"{name}, 1 thread", seconds, at_least=8)
    _alone_and_parallel(bench, table, "vkf_predict", PREDICT, goal=1.7)


def _context(bench: Bench, table: Ratios, columns: list[str]) -> None:
    counts = ", ".join(f"count({column})" for column in columns)
    scan = bench.seconds(f"SELECT {counts} FROM many", runs=3)
    ours = bench.seconds(CONTEXT, runs=2)
    table.cost("`vkf_context_agg`, 1 backend", ours, "counting every column", scan, at_most=8)
    _alone_and_parallel(bench, table, "vkf_context_agg", CONTEXT, goal=1)


def _by_key(bench: Bench, table: Ratios) -> None:
    bench.execute("CREATE TABLE keyed AS SELECT row_number() OVER () AS id, * FROM adult")
    bench.execute("ALTER TABLE keyed ADD PRIMARY KEY (id)")
    bench.execute("VACUUM ANALYZE keyed")
    # Taking turns spreads the machine's drift over both.
    for load, writers in [("read only", 0), ("while two clients update rows", 2)]:
        turns = [
            [_latency(bench, output, writers) for output in ("vkf_predict('model', r.*)", "class")]
            for _ in range(1 if bench.quick else 5)
        ]
        ours, plain = map(median, zip(*turns, strict=True))
        work = f"by primary key, prepared, under pgbench, {load}"
        table.speedup(work, ours, "the lookup alone", plain, at_least=0.8)


def _latency(bench: Bench, output: str, writers: int) -> float:
    choice = f"\\set id random(1, {bench.value('SELECT max(id) FROM keyed')})"

    def per_second(statement: str, clients: int) -> float:
        options = ["--no-vacuum", "--protocol=prepared", "--time=1", "--file=-"]
        options += [f"--client={clients}", f"--jobs={min(clients, bench.threads)}"]
        script = f"{choice}\n{statement}\n"
        ended = bench.cluster.run("pgbench", *options, bench.database, input=script)
        return float(re.findall(r"tps = ([\d.]+)", ended.stdout)[0])

    with ThreadPoolExecutor() as pool:
        update = "UPDATE keyed SET age = age WHERE id = :id"
        writing = pool.submit(per_second, update, writers) if writers else None
        rate = per_second(f"SELECT {output} FROM keyed r WHERE id = :id", 2 * bench.threads)
        if writing:
            writing.result()
    return 1 / rate


def _first_call(bench: Bench, table: Ratios, name: str) -> None:
    bench.store("training", data.real(name).drop("fold"))
    _, rules = train(bench, "training")

    def connect_and_ask(output: str) -> None:
        bench.reconnect()
        bench.execute(f"SELECT {output} FROM training r LIMIT 1")

    outputs = ("vkf_predict('model', r.*)", "class", "class, (SELECT count(*) FROM model)")
    ours, plain, counting = (timed(partial(connect_and_ask, it), runs=20) for it in outputs)
    work = f"connecting, and the first call: {name}, {rules:,} rules"
    table.cost(work, ours, "connecting, and reading the row", plain, at_most=3)
    table.cost("the same", ours, "that, and counting the model's rows", counting)
