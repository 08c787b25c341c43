"""Cases that read, and the settings under which any case runs."""

from .grammar import (
    CHANGE,
    CONDITION,
    QUERY,
    SETTING,
    STATEMENT,
    TABLE,
    Scope,
    Source,
    row_argument,
)
from .selects import plain_select, select_list
from .sources import aliased, inner_join, left_join
from .writes import plain_table

PLAN_TYPES = "hashjoin mergejoin nestloop hashagg sort material memoize seqscan indexscan"


@STATEMENT.add(24)
def select(case):
    return [QUERY(case, Scope(), case.shuffled())]


@STATEMENT.add()
def locking(case):
    name = TABLE(case).name
    locked = aliased(case, name, name)
    join, other = case.one_of(inner_join, left_join)(case, Scope(), [locked])
    scope = Scope((locked, other))
    return [
        f"SELECT {select_list(case, scope, case.shuffled())} FROM {locked.sql} {join}"
        f" WHERE {CONDITION(case, scope)} FOR {case.one_of('UPDATE', 'SHARE')} OF {locked.alias}"
    ]


def _indexed(case, make_index):
    """Fills an index, adds to it, and reads through it. The last step tells whether it was used."""
    # An index takes only immutable functions, and to_jsonb is merely stable.
    case.to_json = "immutable_jsonb"
    name = plain_table(case).name
    scope = Scope((Source(name, type=name),))
    answer = f"vkf_predict_with(exported(), {row_argument(f'{name}.*')})"
    condition = f"{answer} = '{case.randrange(3)}'"
    case.definitions.append(f"CREATE INDEX by_class ON {name} {make_index(answer, condition)}")
    return [
        f"UPDATE {name} SET amount = items WHERE {CONDITION(case, scope)}",
        "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0",
        f"SELECT {select_list(case, scope, ['id', 'note'])} FROM {name} WHERE {condition}",
        "SELECT pg_stat_get_xact_numscans('by_class'::regclass) > 0 AS index_was_used",
    ]


@STATEMENT.add()
def expression_index(case):
    return _indexed(case, lambda answer, _condition: f"({answer})")


@STATEMENT.add()
def partial_index(case):
    return _indexed(case, lambda _answer, condition: f"(id) WHERE {condition}")


def _goes_by_position(case):
    return "table_with_column_aliases" in case.features


@CHANGE.add()
def add_column(case, table):
    return [f"ALTER TABLE {table} ADD {case.name('added')} integer DEFAULT 7"]


@CHANGE.add()
def drop_column(case, table):
    return None if _goes_by_position(case) else [f"ALTER TABLE {table} DROP IF EXISTS spare"]


@CHANGE.add()
def replace_column(case, table):
    if _goes_by_position(case):
        return None
    return [
        f"ALTER TABLE {table} RENAME amount TO {case.name('former')}",
        f"ALTER TABLE {table} ADD amount integer DEFAULT {case.randrange(12)}",
    ]


@CHANGE.add()
def swap_column_names(_case, table):
    renamings = ("amount TO held", "items TO amount", "held TO items")
    return [f"ALTER TABLE {table} RENAME {it}" for it in renamings]


@CHANGE.add(2)
def retype_column(case, table):
    # A view or a policy pins the types of the columns that it reads.
    if any(not it.startswith("CREATE FUNCTION") for it in case.definitions):
        return None
    return [f"ALTER TABLE {table} ALTER items TYPE {case.one_of('bigint', 'numeric', 'smallint')}"]


def _prepared(case, plan):
    table = case.one_of("straight", "swapped", "backwards", "parted", "ancestor")
    query = plain_select(case, Scope(), ["id", "note"], aliased(case, table, table))
    execute = "EXECUTE prepared(4)"
    steps = [
        f"SET LOCAL plan_cache_mode = force_{plan}_plan",
        f"PREPARE prepared(integer) AS SELECT * FROM ({query}) q WHERE id IS DISTINCT FROM $1",
        execute,
    ]
    for _ in range(2):
        steps += ["RESET ROLE", *CHANGE(case, table), *_become(case), execute]
    return steps


@STATEMENT.add(2)
def generic_plan(case):
    return _prepared(case, "generic")


@STATEMENT.add()
def custom_plan(case):
    return _prepared(case, "custom")


@SETTING.add(24)
def default_settings(_case):
    return {}


@SETTING.add(18)
def plan_types_off(case):
    return {f"enable_{it}": "off" for it in case.sample(PLAN_TYPES.split(), case.randint(1, 3))}


@SETTING.add(3)
def fixed_join_order(_case):
    return {"join_collapse_limit": 1, "from_collapse_limit": 1}


@SETTING.add(3)
def partitionwise(_case):
    return {"enable_partitionwise_join": "on", "enable_partitionwise_aggregate": "on"}


@SETTING.add(2)
def parallel(case):
    forced = "debug_parallel_query" if case.version >= 16 else "force_parallel_mode"
    free = ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size")
    return dict.fromkeys(free, 0) | {forced: "on", "max_parallel_workers_per_gather": 1}


@SETTING.add()
def compiled(_case):
    never = dict.fromkeys(("jit_optimize_above_cost", "jit_inline_above_cost"), -1)
    return never | {"jit": "on", "jit_above_cost": 0}


@SETTING.add()
def fewest_privileges(case):
    case.role = "scorer"
    return {}


def _become(case):
    return [f"SET LOCAL ROLE {case.role}"] if case.role else []


def choose_settings(case):
    settings = SETTING(case)
    case.settings = [f"SET LOCAL {name} = {it}" for name, it in settings.items()] + _become(case)
