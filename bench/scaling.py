"""How time and memory grow with the rows, columns, classes and hypotheses, and on sparse text."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from . import data
from .server import Bench
from .table import Ratios, Table, duration
from .trial import train

WORDS_PER_TEXT = 40
# "About ten times", with the margin that the rows get.
LINEAR = 11
TWO_PROCESSES = 1.5


def run(bench: Bench) -> None:
    columns = ["table", "rows used", "attributes", "hypotheses", "score", "time", "peak memory"]
    with Table("Memory, by default", *columns) as memory, Ratios("Ten times as much") as growth:
        with growth.attempt("rows"):
            _rows(bench, growth, memory)
        with growth.attempt("columns"):
            _shapes(bench, growth, "columns", (20, 200), [(15, 5, 2), (150, 50, 2)])
        with growth.attempt("classes"):
            _shapes(bench, growth, "classes", (4, 40), [(15, 5, 4), (15, 5, 40)])
        with growth.attempt("hypotheses"):
            _hypotheses(bench, growth)
        with memory.attempt("sparse text"):
            _sparse_text(bench, memory)


def _train_in_new_backend(bench: Bench, memory: Table, source: str, title: str) -> float:
    """The peak is the backend's resident size, without shared buffers and libraries."""
    bench.reconnect()
    bench.execute(f"DROP TABLE IF EXISTS model; SELECT count(*) FROM {source}")
    query = f"""SELECT rows_used, attributes, hypotheses, score, seconds
                FROM vkf_train('model', '{source}', 'class')"""
    [(*counts, score, seconds)] = bench.execute(query).fetchall()
    status = Path(f"/proc/{bench.value('SELECT pg_backend_pid()')}/status").read_text()
    size = {name: int(kilobytes) for name, kilobytes in re.findall(r"(\w+):\s*(\d+) kB", status)}
    peak = (size["VmHWM"] - size["RssShmem"] - size["RssFile"]) // 1024
    cells = [*(f"{count:,}" for count in counts), f"{score:.4f}", duration(seconds)]
    memory.add(title, *cells, f"{peak:,} MB")
    return float(seconds)


def _rows(bench: Bench, growth: Ratios, memory: Table) -> None:
    rows = bench.size(1_000_000)
    floats = ", ".join(f"random() AS x{index}" for index in range(10))

    def mixed(parts: int) -> None:
        bench.store("tall", *(data.generated(rows, 6, 4, seed=seed) for seed in range(parts)))

    def distinct(parts: int) -> None:
        bench.execute(f"""
            SELECT setseed(0);
            CREATE UNLOGGED TABLE tall AS
            SELECT *, x0 * x1 + (x2 > 0.7)::int * x3 + 0.3 * x4 + 0.2 * random() AS class
            FROM (SELECT {floats} FROM generate_series(1, {parts * rows})) AS drawn""")
        bench.execute("VACUUM tall")

    for kind, create in [("6 floats and 4 labels", mixed), ("10 floats, a quantity", distinct)]:
        seconds = []
        for parts in (1, 10):
            bench.execute("DROP TABLE IF EXISTS tall")
            create(parts)
            title = f"{parts * rows:,} rows, {kind}"
            seconds.append(_train_in_new_backend(bench, memory, "tall", title))
        growth.cost(f"training, {title}", seconds[1], f"{rows:,}", seconds[0], LINEAR)
        alone, together = (_reading_seconds(bench, workers) for workers in (0, 1))
        growth.speedup("reading them with 2 processes", together, "1", alone, TWO_PROCESSES)
    bench.execute("DROP TABLE tall")


def _reading_seconds(bench: Bench, workers: int) -> float:
    """A training that reads every row, and then has next to nothing to fit."""
    bench.execute(f"SET max_parallel_workers_per_gather = {workers}")
    query = "SELECT vkf_train('brief', 'tall', 'class', max_rows => 1000, max_rules => 1)"
    seconds = bench.seconds(query, runs=2)
    bench.execute("DROP TABLE brief; RESET max_parallel_workers_per_gather")
    return seconds


def _shapes(
    bench: Bench,
    growth: Ratios,
    unit: str,
    counts: tuple[int, int],
    shapes: list[tuple[int, int, int]],
) -> None:
    seconds = []
    for shape in shapes:
        bench.store("shaped", data.generated(bench.size(50_000), *shape))
        seconds.append(train(bench, "shaped")[0])
    growth.cost(f"training, {counts[1]} {unit}", seconds[1], str(counts[0]), seconds[0], LINEAR)


def _hypotheses(bench: Bench, growth: Ratios) -> None:
    bench.store("shaped", data.generated(bench.size(100_000), 15, 5))
    predict = "SELECT count(vkf_predict('model', r.*)) FROM shaped r"
    (training, few), predicting = train(bench, "shaped", "max_rules => 20"), bench.seconds(predict)
    seconds, many = train(bench, "shaped", "max_rules => 200")
    growth.cost(f"training, {many} hypotheses", seconds, str(few), training, LINEAR)
    seconds = bench.seconds(predict)
    growth.cost(f"prediction, {many} hypotheses", seconds, str(few), predicting, LINEAR)


def _sparse_text(bench: Bench, memory: Table) -> None:
    """Word frequencies fall as in natural text, and the class follows a sum over the words."""
    rows, vocabulary = bench.size(100_000), bench.size(50_000)
    draw = np.random.default_rng(0)
    words = (vocabulary ** draw.random((rows, WORDS_PER_TEXT))).astype(np.int32)
    tone = (draw.standard_cauchy(vocabulary).clip(-20, 20))[words].sum(axis=1)
    texts = pl.Series(words).cast(pl.List(pl.String)).list.join(" ")
    classes = np.where(tone > np.median(tone), "a", "b")
    bench.store("texts", pl.DataFrame({"words": texts, "class": classes}))
    bench.execute("ALTER TABLE texts ALTER words TYPE tsvector USING words::tsvector")
    crosses = bench.value("SELECT sum(length(words)) FROM texts")
    distinct = len(np.unique(words))
    title = (
        f"`tsvector`: {distinct:,} words, {crosses:,} crosses"
        f" ({rows * distinct // 2**23:,} MB as a bit matrix)"
    )
    _train_in_new_backend(bench, memory, "texts", title)
