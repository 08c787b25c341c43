"""The models, and small tables that keep the models' columns in different places."""

import random
from dataclasses import dataclass

from .grammar import COLUMNS, TABLE

ROWS = 10
KINDS = ("a", "b", "c")
# The order of the fields of the composite type `shape`.
SHAPE = ("kind", "items", "id", "note", "amount", "ref")
ROW_FUNCTIONS = "predict|predict_proba|predict_with|encode|explain|reasons"


@dataclass(frozen=True)
class Table:
    """`columns` is empty where the order is not worth spelling out."""

    name: str
    columns: tuple[str, ...] = ()
    has_key: bool = False
    has_children: bool = False
    writable: tuple[str, ...] = COLUMNS


def _table(name, columns="", weight=1, since=15, **properties):
    table = Table(name, tuple(columns.split()), **properties)

    def production(case):
        case.tables.append(table)
        return table

    production.__name__ = f"table_{name}"
    TABLE.add(weight, since=since)(production)
    return table


_BUT_ITEMS = tuple(it for it in COLUMNS if it != "items")
# These have the same types in the same places, so nothing but the answers tells them apart.
PLAIN = [
    _table("straight", "id ref amount items kind note spare", 5, has_key=True),
    _table("swapped", "ref id items amount note kind spare", 5, has_key=True),
    _table("backwards", "amount items spare ref note kind id", 5),
]
_table("holed", "items amount id kind ref note", has_key=True)
_table("defaulted", "ref items id note kind amount")
_table("retyped")
_table("wide", has_key=True)
_table("stored", has_key=True, writable=_BUT_ITEMS)
_table("virtual", since=18, writable=_BUT_ITEMS)
_table("parted", "id amount ref items kind note spare", 2, has_key=True, has_children=True)
_table("ancestor", "items id amount ref kind note spare", 2, has_children=True)

MODELS = """
    CREATE TABLE examples AS
    SELECT amount, items, kind, amount + 2 * (kind = 'b')::int > items AS flag,
        mod(amount / 4 + items / 6 + (kind = 'a')::int, 3) AS grade
    FROM generate_series(0, 11) amount, generate_series(0, 11) items,
        unnest('{a,b,c}'::text[]) kind;
    SELECT vkf_train('grades', 'examples', 'grade', exclude => '{flag}', max_rules => rules)
    FROM unnest('{8,16}'::int[]) rules;
    SELECT vkf_train('flags', 'examples', 'flag', exclude => '{grade}', max_rules => rules)
    FROM unnest('{4,8}'::int[]) rules;
    CREATE TABLE exports AS SELECT vkf_export('grades') AS model;
    DO $$ BEGIN EXECUTE format(
        'CREATE FUNCTION exported() RETURNS jsonb IMMUTABLE PARALLEL SAFE RETURN %L::jsonb',
        vkf_export('grades'));
    END $$;
    CREATE FUNCTION immutable_jsonb(anyelement) RETURNS jsonb IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN to_jsonb($1); END'"""

# A prediction computes the generated column of a trigger's row, so its JSON must have it too.
TRIGGER_JSON = """
    CREATE FUNCTION trigger_jsonb(anyelement) RETURNS jsonb IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF pg_typeof($1)::text NOT IN ('stored', 'virtual') THEN RETURN to_jsonb($1); END IF;
        RETURN to_jsonb($1)
            || jsonb_build_object('items', mod(coalesce($1.ref, 1) * 5 + $1.id, 12));
    END $$"""

# `scorer` may run only the functions that the queries name, and `reader` may run all.
ROLES = f"""
    CREATE ROLE scorer;
    CREATE ROLE reader IN ROLE scorer;
    REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO reader;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO scorer;
    DO $$ BEGIN EXECUTE (
        SELECT string_agg(format('GRANT ALL ON FUNCTION %s TO scorer', oid::regprocedure), ';')
        FROM pg_proc WHERE proname ~ '^vkf_({ROW_FUNCTIONS})$');
    END $$"""


def declared(columns):
    names = columns.split() if isinstance(columns, str) else columns
    return ", ".join(f"{it} {'text' if it in ('kind', 'note') else 'integer'}" for it in names)


def _padding(start, stop):
    return ", ".join(f"pad{i} integer DEFAULT {i % 12}" for i in range(start, stop))


def _fill(name, columns=COLUMNS, ids=range(1, ROWS + 1)):
    """One row has only an id, since a row of NULLs is not a NULL row."""
    rng = random.Random(name)
    empty, rows = rng.randint(1, ROWS), []
    for number in ids:
        row = {"ref": rng.randint(1, ROWS + 1), "kind": f"'{rng.choice(KINDS)}'", "note": "''"}
        row |= {"amount": rng.randrange(12), "items": rng.randrange(12)}
        row = ({} if number == empty else row) | {"id": number}
        rows.append(f"({', '.join(str(row.get(it, 'NULL')) for it in columns)})")
    return f"INSERT INTO {name} ({', '.join(columns)}) VALUES {', '.join(rows)}"


def _plain_tables():
    for table in PLAIN:
        key = ", PRIMARY KEY (id)" if table.has_key else ""
        yield f"CREATE TABLE {table.name} ({declared(table.columns)}{key}); {_fill(table.name)}"
    yield "CREATE INDEX ON straight (ref); CREATE INDEX ON backwards (id)"


def _computed_table(name, storage, key=""):
    return f"""
        CREATE TABLE {name} (
            items integer GENERATED ALWAYS AS (mod(coalesce(ref, 1) * 5 + id, 12)) {storage},
            {declared("kind amount ref note id")} {key});
        {_fill(name, _BUT_ITEMS)}"""


def _odd_tables():
    return f"""
        CREATE TABLE holed ({declared("x items y amount id kind z ref note")}, PRIMARY KEY (id));
        {_fill("holed")};
        ALTER TABLE holed DROP x, DROP y, DROP z;
        CREATE TABLE defaulted ({declared("ref items id note")});
        {_fill("defaulted", ("ref", "items", "id", "note"), range(1, 6))};
        ALTER TABLE defaulted ADD kind text DEFAULT 'a', ADD amount integer DEFAULT 9;
        {_fill("defaulted", ids=range(6, ROWS + 1))};
        CREATE DOMAIN quantity AS integer CHECK (VALUE >= 0);
        CREATE TABLE retyped (kind varchar(9), items quantity, amount smallint,
            {declared("note ref id")});
        {_fill("retyped")};
        CREATE TABLE wide (id integer PRIMARY KEY, {_padding(1, 96)}, {declared("items amount")},
            {_padding(98, 200)}, {declared("kind ref note")});
        {_fill("wide")}"""


def _families():
    return f"""
        CREATE TABLE parted ({declared("id amount ref items kind note spare")}, PRIMARY KEY (id))
            PARTITION BY RANGE (id);
        CREATE TABLE part_1 PARTITION OF parted FOR VALUES FROM (0) TO (4);
        CREATE TABLE part_2 ({declared("x spare items amount ref note kind id")} NOT NULL);
        CREATE TABLE part_3 ({declared("kind ref spare amount items note id")} NOT NULL);
        ALTER TABLE part_2 DROP x;
        ALTER TABLE parted ATTACH PARTITION part_2 FOR VALUES FROM (4) TO (8);
        ALTER TABLE parted ATTACH PARTITION part_3 DEFAULT;
        {_fill("parted")};
        CREATE TABLE ancestor ({declared("items id amount ref kind note spare")});
        CREATE TABLE heir ({declared("amount extra items id note kind ref spare")});
        ALTER TABLE heir INHERIT ancestor;
        {_fill("ancestor", ids=range(1, 5))};
        {_fill("heir", ids=range(5, ROWS + 1))}"""


def _special_tables():
    """Each of these has a production of its own."""
    return f"""
        CREATE TYPE shape AS ({declared(SHAPE)});
        CREATE DOMAIN checked_shape AS shape CHECK ((VALUE).id >= 0);
        CREATE TABLE boxes AS
        SELECT s.id, CASE WHEN s.id <> 3 THEN ROW({", ".join(f"s.{it}" for it in SHAPE)})::shape END
            AS plain, ROW({", ".join(f"b.{it}" for it in SHAPE)})::checked_shape AS checked
        FROM swapped s JOIN backwards b USING (id);
        CREATE TABLE labels AS SELECT i AS id, 'label ' || i AS label FROM generate_series(3, 12) i;
        CREATE TABLE audit (note text);
        CREATE TABLE guarded ({declared("amount id items ref note kind")}, PRIMARY KEY (id));
        {_fill("guarded")};
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE TABLE private ({declared("secret items ref amount id kind note")});
        {_fill("private")};
        REVOKE ALL ON private FROM scorer;
        GRANT SELECT ({", ".join(COLUMNS)}) ON private TO scorer"""


def create_schema(db, version):
    """It makes roles, so the server should be the caller's own."""
    statements = [ROLES, MODELS, TRIGGER_JSON, *_plain_tables(), _odd_tables(), _families()]
    statements += [_special_tables(), _computed_table("stored", "STORED", "PRIMARY KEY")]
    if version >= 18:
        statements.append(_computed_table("virtual", "VIRTUAL"))
    for statement in [*statements, "VACUUM ANALYZE"]:
        db.execute(statement)
