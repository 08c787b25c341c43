"""Explanations of single rows, and a model as plain SQL."""

from functools import partial

from . import data, peers
from .server import Bench, timed
from .table import Ratios
from .trial import train

SETS = ["credit_g", "adult", "magic", "connect_4", "letter", "quantities/diamond_price"]
ROWS = 5000
PEER_ROWS = 200


def run(bench: Bench) -> None:
    with (
        Ratios("`vkf_to_sql` per row, with the server's default settings") as plain,
        Ratios("`vkf_explain` per row") as explained,
        Ratios("`vkf_reasons` per row, with `top => NULL`") as reasons,
    ):
        for name in ["credit_g"] if bench.quick else SETS:
            with reasons.attempt(name):
                _measure(bench, name, reasons, explained, plain)


def _measure(bench: Bench, name: str, reasons: Ratios, explained: Ratios, plain: Ratios) -> None:
    rows = data.real(name).drop("fold")
    target, count = data.target_of(rows), bench.size(ROWS)
    bench.store("training", rows)
    bench.store("few", data.repeated(rows, count))
    task = "" if target == "class" else "task => 'regression'"
    work = f"{name.split('/')[-1]}, {train(bench, 'training', task, target)[1]:,} rules"

    def per_row(query: str, runs: int = 3) -> float:
        return bench.seconds(f"SELECT {query}", runs=runs) / count

    peer = peers.fit_lightgbm(rows, bench.threads)
    matrix = peer.encoding.features(rows.head(PEER_ROWS))
    theirs = timed(partial(peer.predict, matrix, pred_contrib=True), runs=2) / len(matrix)
    ours = per_row("count(e) FROM few r, vkf_reasons('model', r.*, top => NULL) e")
    reasons.speedup(work, ours, "LightGBM's `pred_contrib`", theirs, at_least=5)

    function = "vkf_predict" if target == "class" else "vkf_predict_value"
    predicted = per_row(f"count({function}('model', r.*)) FROM few r", runs=5)
    parts = "count(e.weight) FROM few r, vkf_explain('model', r.*) e"
    listed, ours = bench.value(f"SELECT {parts}") // count, per_row(parts)
    explained.cost(work, ours, f"`{function}`", predicted, at_most=8)
    series = f"count(e) FROM few r, generate_series(1, {listed} + num_nulls({target})) e"
    explained.cost("", ours, f"`generate_series` of its {listed} rows", per_row(series))

    expression = bench.value("SELECT vkf_to_sql('model')")
    ours = per_row(f"count({expression}) FROM few", runs=1)
    plain.cost(work, ours, f"`{function}`", predicted)
