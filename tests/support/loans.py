"""Loans whose outcome is partly luck, so that a model can be too good on rows that it knows."""

RISK = "1 / (1 + exp({offset} + income / 30 - debt / 25 + tenure / 10))"
# For each way of training: the target, and further options.
WAYS = {
    "weighted": "'bad'",
    "quantity": "'loss'",
    "classic": "'plain', method => 'classic', hypotheses => 100",
    "jsm": """'plain', method => 'jsm', features => '{income, debt}',
        scales => '{"income": {"cuts": [50, 80, 110]}, "debt": {"cuts": [25, 50, 75]}}'""",
}


def create_loans(db, name="loans", rows=2000, way="weighted", seed=0, offset=-1.5):
    """The table has the target of that way of training, and no other."""
    targets = {
        "bad": f"random() < {RISK.format(offset=offset)}",
        "loss": "debt - income / 2 + 100 * random()",
        "plain": "income < 80 AND debt >= 25",
    }
    target = target_of(way)
    db.execute(f"""
        SELECT setseed({seed / 100});
        CREATE TABLE {name} AS SELECT *, {targets[target]} AS {target} FROM (
            SELECT round(20 + 130 * random()) AS income, round(100 * random()) AS debt,
                round(18 + 60 * random()) AS age, round(20 * random()) AS tenure
            FROM generate_series(1, {rows})) traits""")


def target_of(way):
    return WAYS[way].split("'")[1]


def train(db, source="loans", way="weighted", options="", model="m"):
    """Leaves only this training's notices."""
    db.notices.clear()
    arguments = ", ".join(filter(None, [WAYS[way], options]))
    return db.row(f"SELECT * FROM vkf_train('{model}', '{source}', {arguments})")


def score_on(db, source, metric="auc", model="m"):
    return db.value(f"SELECT {metric} FROM vkf_evaluate('{model}', '{source}')")


def shuffle(db, column, table="loans"):
    place = "row_number() OVER (ORDER BY random())"
    db.execute(f"""
        UPDATE {table} SET {column} = other
        FROM (SELECT ctid AS at, {place} AS n FROM {table}) a
        JOIN (SELECT {column} AS other, {place} AS n FROM {table}) b USING (n)
        WHERE ctid = at""")


def has_notice(db, text):
    return any(text in notice for notice in db.notices)
