"""Learning from free text, from vectors and from a timestamp, with no preparation."""

import time
from collections.abc import Callable

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from . import data, peers
from .server import Bench
from .table import Table, duration, target
from .trial import Trial, guesses, ours, train

POSITIONS = 384
TOPICS = 24


def run(bench: Bench) -> None:
    _vectors(bench)
    _calendar(bench)
    _words(bench)


def _against(peer: str, title: str) -> Table:
    return Table(f"{title}: time, and accuracy", "table", "vkf_pg", peer, "accuracy", "speed")


def _compare(table: Table, name: str, own: Trial, peer: Trial, speedup: float) -> None:
    ratio = peer.seconds / own.seconds
    table.add(
        name,
        *(f"{duration(trial.seconds)}, {trial.accuracy:.2%}" for trial in (own, peer)),
        target("within a point", own.accuracy >= peer.accuracy - 0.01),
        f"{ratio:.2f}x; {target(f'at least {speedup:g}x', ratio >= speedup)}",
    )


def _embeddings(rows: int, seed: int) -> pl.DataFrame:
    """Unit vectors in which every position mixes all the topics that decide the class."""
    topics = data.generated(rows, TOPICS, seed=seed)
    mixture = np.random.default_rng(POSITIONS).standard_normal((TOPICS, POSITIONS))
    noise = np.random.default_rng([seed, POSITIONS]).standard_normal((rows, POSITIONS))
    vectors = topics.drop("class").to_numpy() @ mixture + 2 * noise
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return pl.from_numpy(vectors.round(5)).with_columns(topics["class"])


def _store_vectors(bench: Bench, table: str, rows: pl.DataFrame) -> None:
    numbers = pl.concat_str(pl.exclude("class"), separator=",")
    bench.store(table, rows.select("class", v="{" + numbers + "}"))
    bench.execute(f"ALTER TABLE {table} ALTER v TYPE real[] USING v::real[]")
    bench.execute(f"VACUUM {table}")


def _vectors(bench: Bench) -> None:
    rows = bench.size(50_000)
    sources: dict[str, Callable[[int, int], pl.DataFrame]] = {
        "embeddings": _embeddings,
        "a few positions matter": lambda rows, seed: data.generated(rows, POSITIONS, seed=seed),
    }
    with _against("LightGBM", f"{rows:,} vectors of {POSITIONS} positions") as table:
        for name, source in sources.items():
            with table.attempt(name):
                training, test = source(rows, 0), source(rows // 5, 1)
                _store_vectors(bench, "training", training)
                _store_vectors(bench, "test", test)
                seconds, _ = train(bench, "training")
                own = Trial.of(seconds, guesses(bench))
                peer = peers.fit_lightgbm(training, bench.threads)
                _compare(table, name, own, Trial.of(peer.seconds, peer.guesses(test)), speedup=2)


def _calendar(bench: Bench) -> None:
    training, test = next(data.folds(data.real("classes/flight_delays")))
    others = ["carrier", "flight", "tailnum", "origin", "dest", "distance", "class"]
    hour = (pl.col("sched_dep_time") // 100).alias("hour")
    times: dict[str, list[str | pl.Expr]] = {
        "month, day and hour": ["month", "day", hour],
        "those and `time_hour`": ["month", "day", hour, "time_hour"],
        "`time_hour` alone": ["time_hour"],
    }
    trials = {
        name: ours(bench, training.select(*given, *others), test.select(*given, *others))
        for name, given in times.items()
    }
    spelt_out = trials["month, day and hour"].log_loss
    columns = ["times given", "training", "accuracy", "log loss", "target"]
    with Table("flight_delays, tested on fold 0", *columns) as table:
        for name, trial in trials.items():
            is_close = trial.log_loss <= 1.01 * spelt_out
            figures = duration(trial.seconds), f"{trial.accuracy:.2%}", f"{trial.log_loss:.4f}"
            table.add(name, *figures, target("within 1%", is_close) if "alone" in name else "")


def _tf_idf(training: pl.DataFrame, test: pl.DataFrame) -> Trial:
    messages, classes = training["message"].to_list(), training["class"].to_numpy()
    start = time.perf_counter()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(messages, classes)
    seconds = time.perf_counter() - start
    shares = model.predict_proba(test["message"].to_list())
    is_actual = test["class"].to_numpy()[:, None] == model.classes_
    guessed = test.select(
        "class",
        predicted=pl.Series(model.classes_[shares.argmax(axis=1)].tolist()),
        probability=pl.Series((shares * is_actual).sum(axis=1)),
    )
    return Trial.of(seconds, guessed)


def _words(bench: Bench) -> None:
    folds = list(data.folds(data.real("texts/sms_spam")))
    with _against("TF-IDF and logistic regression", "Free text, over five folds") as table:
        own = Trial.mean([ours(bench, training, test) for training, test in folds])
        peer = Trial.mean([_tf_idf(training, test) for training, test in folds])
        _compare(table, "sms_spam", own, peer, speedup=1)
