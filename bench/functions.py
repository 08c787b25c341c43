"""The other functions of a model, each against the plain prediction or training."""

import polars as pl

from . import data, peers
from .server import Bench
from .table import Ratios
from .trial import train

OVER_ALL_ROWS = {
    "`vkf_predict_proba`, one class": "count(vkf_predict_proba('model', r.*, '>50K')) FROM many r",
    "`vkf_predict_proba`, as `jsonb`": "count(vkf_predict_proba('model', r.*)) FROM many r",
    "`vkf_predict`, `jsonb` rows": "count(vkf_predict('model', document)) FROM documents",
    "`vkf_predict_with`": "count(vkf_predict_with((TABLE exported), r.*)) FROM many r",
    "`vkf_encode`": "count(vkf_encode('model', r.*)) FROM many r",
    "`vkf_evaluate`": "* FROM vkf_evaluate('model', 'many')",
    "`vkf_confusion`": "* FROM vkf_confusion('model', 'many')",
    "`vkf_drift`": "* FROM vkf_drift('model', 'many')",
}
PER_MODEL = {
    "`vkf_rules`": "* FROM vkf_rules('model')",
    "`vkf_attributes`": "* FROM vkf_attributes('model')",
    "`vkf_importance`": "* FROM vkf_importance('model')",
    "`vkf_effects`": "* FROM vkf_effects('model')",
    "`vkf_to_sql`": "vkf_to_sql('model')",
    "`vkf_report`": "vkf_report('model')",
    "`vkf_versions`": "* FROM vkf_versions('model')",
    "`vkf_export`": "vkf_export('model')",
    "`vkf_import`": "vkf_import('imported', (TABLE exported))",
    "`vkf_retrain`": "* FROM vkf_retrain('model')",
    "`vkf_cross_validate`, 5 folds": "* FROM vkf_cross_validate('adult', 'class', folds => 5)",
}
GROUP_ROWS = 200


def run(bench: Bench) -> None:
    adult = data.real("adult").drop("fold").head(bench.size(50_000))
    bench.store("adult", adult)
    training, _ = train(bench, "adult")
    bench.execute("CREATE TABLE exported AS SELECT vkf_export('model')")
    bench.store("many", data.repeated(adult, bench.size(200_000)))
    bench.execute("CREATE UNLOGGED TABLE documents AS SELECT to_jsonb(r) document FROM many r")

    with Ratios("Per row, on adult") as table:
        _per_row(bench, table)
    with Ratios("Per model, on adult") as table:
        for work, query in PER_MODEL.items():
            with table.attempt(work):
                table.cost(work, bench.seconds(f"SELECT {query}"), "`vkf_train`", training)
    with Ratios("Many small models") as table, table.attempt("vkf_fit"):
        _per_group(bench, table, adult.head(bench.size(20_000)))


def _per_row(bench: Bench, table: Ratios) -> None:
    rows = bench.value("SELECT count(*) FROM many")
    plain = bench.seconds("SELECT count(vkf_predict('model', r.*)) FROM many r", runs=3)
    for work, query in OVER_ALL_ROWS.items():
        with table.attempt(work):
            seconds = bench.seconds(f"SELECT {query}", runs=2)
            table.cost(work, seconds / rows, "`vkf_predict`", plain / rows)


def _per_group(bench: Bench, table: Ratios, rows: pl.DataFrame) -> None:
    rows = rows.with_columns(part=pl.int_range(pl.len(), dtype=pl.Int32) // GROUP_ROWS)
    bench.store("parts", rows)
    ours = bench.seconds(
        """SELECT count(vkf_fit(context))
           FROM (SELECT vkf_context_agg(r.*, 'class') context FROM parts r GROUP BY part) c"""
    )
    parts = rows.partition_by("part", include_key=False)
    seconds, name = min(
        (sum(peer.seconds for peer in fits), fits[0].name)
        for fits in zip(*(peers.fit_both(part, bench.threads) for part in parts), strict=True)
    )
    table.speedup(f"`vkf_fit` for {len(parts)} groups of {GROUP_ROWS} rows", ours, name, seconds)
