"""A year of nightly calls of a bare vkf_retrain, and failed loads along the way."""

from collections import Counter

from psycopg.errors import InvalidParameterValue

from .scores import all_sets, load
from .server import Bench
from .table import Table, target

NIGHTS = 365
NIGHTS_PER_FAULT = 60
SEEDS = 2
MOST_ROWS = 2000
# Each is a table, and further options of its training.
MODELS = [
    *((name, "") for name in ["adult", "credit_g", "heart_cleveland", "hypothyroid", "sick"]),
    *((name, "") for name in ["car", "soybean", "telco_churn", "titanic", "classes/caravan"]),
    *((f"quantities/{name}", "") for name in ["concrete", "doctor_visits"]),
    ("telco_churn", "validation => 'last_month'"),
    ("classes/union_member", "group_by => 'idcode'"),
    ("quantities/computers", "order_by => 'trend'"),
    ("mushroom", "method => 'classic', hypotheses => 200"),
    ("car", "method => 'jsm'"),
]
FAULTS = ["shuffled labels", "main column wiped", "classes lost", "3% load"]


def run(bench: Bench) -> None:
    total: Counter[str] = Counter()
    cases = ["ordinary", *FAULTS]
    with Table("Nights that were rejected", "table", *cases) as table:
        for name, options in (it for it in MODELS if it[0] in all_sets(bench)):
            arguments, counts = load(bench, name) + (options and f", {options}"), Counter[str]()
            for seed in range(SEEDS):
                counts += _year(bench, arguments, seed)
            title = name.split("/")[-1] + (options and f", `{options.split(',')[0]}`")
            table.add(title, *(_rejected(counts, case) for case in cases))
            total += counts
        table.add("**all**", *(_rejected(total, case) for case in cases))
        is_calm = total["rejected ordinary"] < 0.02 * total["ordinary"]
        faults = (target("all", total[f"rejected {it}"] == total[it]) for it in FAULTS)
        table.add("target", target("under 2%", is_calm), *faults)


def _rejected(counts: Counter[str], case: str) -> str:
    return f"{counts[f'rejected {case}']} of {counts[case]}" if counts[case] else ""


def _year(bench: Bench, arguments: str, seed: int) -> Counter[str]:
    """Half of the rows are there at first. The others arrive, while the oldest quarter leaves."""
    label = arguments.split("'")[1]
    columns = _schedule(bench, label, seed)
    counts: Counter[str] = Counter()

    def retrain(case: str) -> None:
        counts[case] += 1
        try:
            is_live = bench.value("SELECT activated FROM vkf_retrain('model')")
        except InvalidParameterValue:
            # Rows of one class, or in which `jsm` finds no hypothesis, give no version at all.
            is_live = False
        counts[f"rejected {case}"] += not is_live

    nights = 2 * NIGHTS_PER_FAULT if bench.quick else NIGHTS
    for night in range(nights + 1):
        bench.execute(f"""
            TRUNCATE source, last_month;
            INSERT INTO source SELECT {columns} FROM arrivals
            WHERE arrival BETWEEN {night / nights / 4} AND {0.5 + night / nights / 2}
            ORDER BY arrival DESC;
            INSERT INTO last_month TABLE source LIMIT (SELECT count(*) / 6 FROM source)""")
        if night == 0:
            bench.execute(f"SELECT vkf_train('model', 'source', {arguments}, seed => {seed})")
            continue
        retrain("ordinary")
        for fault, statement in _faults(bench, label) if night % NIGHTS_PER_FAULT == 0 else []:
            bench.execute(f"BEGIN; {statement}")
            retrain(fault)
            bench.execute("ROLLBACK")
    return counts


def _schedule(bench: Bench, label: str, seed: int) -> str:
    """Makes `arrivals`, and an empty `source`, whose columns it returns.

    Later rows have larger values in the first column, and up to a tenth of them another's target.
    """
    names = [it.name for it in bench.execute("TABLE pool LIMIT 0").description or []]
    features = ", ".join(f'"{name}"' for name in names if name != label)
    bench.execute(f"""
        DROP TABLE IF EXISTS model, source, last_month, arrivals;
        SELECT setseed({seed / SEEDS});
        CREATE UNLOGGED TABLE source (LIKE pool);
        CREATE UNLOGGED TABLE last_month (LIKE pool);
        CREATE UNLOGGED TABLE arrivals AS
        SELECT {features}, arrival,
            CASE WHEN random() < arrival / 10 THEN wrong_label ELSE {label} END AS {label}
        FROM (
            SELECT *, percent_rank() OVER (ORDER BY lateness) AS arrival FROM (
                SELECT *, random() + percent_rank() OVER (ORDER BY "{names[0]}") / 2 AS lateness,
                    lag({label}, 1, {label}) OVER (ORDER BY random()) AS wrong_label
                FROM (SELECT * FROM pool ORDER BY random() LIMIT {MOST_ROWS}) some_rows
            ) drifting
        ) ranked""")
    return ", ".join(f'"{name}"' for name in names)


def _faults(bench: Bench, label: str) -> list[tuple[str, str]]:
    # Every hypothesis of `classic` names the constant columns, which makes them look important.
    columns = bench.execute("SELECT column_name FROM vkf_importance('model')").fetchall()
    varies = 'SELECT count(DISTINCT "{}") > 1 FROM source'
    main = next(column for (column,) in columns if bench.value(varies.format(column)))
    place = "row_number() OVER (ORDER BY random())"
    shuffle = f"""
        WITH a AS (SELECT ctid AS at, {place} AS n FROM source),
            b AS (SELECT {label} AS wrong_label, {place} AS n FROM source)
        UPDATE source SET {label} = wrong_label
        FROM a JOIN b USING (n) WHERE source.ctid = a.at"""
    # One row stays, so that two classes still give a version.
    second = "SELECT class FROM source GROUP BY 1 ORDER BY count(*) DESC OFFSET 1 LIMIT 1"
    lose = f"""
        DELETE FROM source
        WHERE ctid IN (SELECT ctid FROM source WHERE class = ({second}) OFFSET 1)"""
    statements = [
        shuffle,
        f'UPDATE source SET "{main}" = NULL',
        lose if label == "class" else "",
        "DELETE FROM source WHERE random() > 0.03",
    ]
    return [(fault, it) for fault, it in zip(FAULTS, statements, strict=True) if it]
