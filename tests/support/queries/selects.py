"""Queries. Their results never depend on the plan: whatever limits rows orders them fully."""

from dataclasses import replace

from .expressions import call, keeps_most, link, shape_of, value
from .grammar import CALL, COLUMNS, CONDITION, GROUPING, QUERY, ROW, SET_CALL, TABLE, TEXT
from .sources import aliased, from_clause


def select_list(case, scope, columns, *answers):
    """The note holds the notes of the sources, a new answer, and `answers`."""

    def expression(column):
        if column != "note":
            return value(case, scope, column)
        notes = [f"{it.alias}.note" for it in scope.near]
        return f"concat_ws('|', {', '.join([*notes, TEXT(case, scope), *answers])})"

    return ", ".join(f"{expression(it)} AS {it}" for it in columns)


def body(case, scope, first=None, filtered=0.4):
    """The clauses FROM and WHERE, and the scope inside them."""
    sources, inner = from_clause(case, scope, first)
    conditions = []
    if scope.sources and case.chance(0.8):
        conditions.append(link(case, case.choice(inner.near), scope.pick(case)))
    if case.chance(filtered):
        conditions.append(CONDITION(case, inner))
    where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
    return f"FROM {sources}{where}", inner


def _positions(columns):
    return ", ".join(str(it + 1) for it in range(len(columns)))


@CONDITION.add(7, nests=True)
def exists(case, scope):
    return f"EXISTS (SELECT {body(case, scope, filtered=1)[0]})"


@CONDITION.add(2, nests=True)
def not_exists(case, scope):
    return f"NOT {exists(case, scope)}"


# The planner cannot make a join of this, so it also plans it as a hashed subplan.
@TEXT.add(5, nests=True)
def exists_as_value(case, scope):
    return f"{exists(case, scope)}::text"


@TEXT.add(3, nests=True)
def aggregate_subquery(case, scope):
    clauses, inner = body(case, scope)
    return f"(SELECT {_aggregate(case, inner)} {clauses})"


@QUERY.add(16)
def plain_select(case, scope, columns, first=None):
    clauses, inner = body(case, scope, first, 0.4 if "note" in columns else 1)
    return f"SELECT {select_list(case, inner, columns)} {clauses}"


@QUERY.add(2)
def select_without_from(case, scope, columns):
    return f"SELECT {select_list(case, scope.enter(), columns)}" if scope.sources else None


@QUERY.add()
def distinct(case, scope, columns):
    clauses, inner = body(case, scope)
    return f"SELECT DISTINCT {select_list(case, inner, columns)} {clauses}"


@QUERY.add(2)
def ordered_by_call(case, scope, columns):
    clauses, inner = body(case, scope)
    order = f"{TEXT(case, inner)}{case.maybe(' DESC')}, {_positions(columns)}"
    return f"SELECT {select_list(case, inner, columns)} {clauses} ORDER BY {order} LIMIT 7"


@QUERY.add(2)
def window(case, scope, columns):
    clauses, inner = body(case, scope)
    answer, alias = call(case, inner), case.choice(inner.near).alias
    function = case.one_of(
        f"rank() OVER (ORDER BY {answer})",
        f"count(*) OVER (PARTITION BY {answer})",
        f"max({answer}) OVER (PARTITION BY {alias}.kind ORDER BY {alias}.ref)",
        CALL(case, f"first_value({alias}) OVER (ORDER BY {alias}::text)"),
    )
    return f"SELECT {select_list(case, inner, columns, function)} {clauses}"


@QUERY.add()
def set_call_in_select_list(case, scope, columns):
    clauses, inner = body(case, scope)
    answers = SET_CALL(case, ROW(case, inner))
    return f"SELECT {select_list(case, inner, columns, answers)} {clauses}"


def _aggregate(case, scope):
    # The notes tie it to this query: an aggregate of outer columns alone belongs to the outer one.
    notes = ", ".join(f"{it.alias}.note" for it in scope.near)
    total = f"sum(hashtext(concat({notes}, {TEXT(case, scope)})))"
    only = f" FILTER (WHERE {CONDITION(case, scope)})" if case.chance(0.2) else ""
    return f"{total}{only}::text"


@GROUPING.add()
def grouped_by_call(case, scope):
    key = call(case, scope)
    return [key], [key]


@GROUPING.add()
def grouped_by_row(case, scope):
    alias = case.choice(scope.near).alias
    return [alias], [CALL(case, f"{alias}.*")]


@GROUPING.add()
def grouped_by_columns(case, scope):
    columns = {it: f"{case.choice(scope.near).alias}.{it}" for it in COLUMNS}
    return case.shuffled(list(columns.values())), [CALL(case, shape_of(columns))]


def _grouped(case, scope, columns, clauses, keys, answers):
    note = f"concat_ws('|', {', '.join([*answers, _aggregate(case, scope)])})"
    values = {it: f"min({case.choice(scope.near).alias}.{it})" for it in columns} | {"note": note}
    having = keeps_most(case.one_of(f"{answers[0]}::text", _aggregate(case, scope)))
    selected = ", ".join(f"{values[it]} AS {it}" for it in columns)
    return f"SELECT {selected} {clauses} GROUP BY {keys}{case.maybe(f' HAVING {having}', 0.3)}"


@QUERY.add(2)
def group_by(case, scope, columns):
    clauses, inner = body(case, scope)
    keys, answers = GROUPING(case, inner)
    return _grouped(case, inner, columns, clauses, ", ".join(keys), answers)


@QUERY.add(2)
def grouping_sets(case, scope, columns):
    clauses, inner = body(case, scope)
    keys, answers = GROUPING(case, inner)
    keys, other = ", ".join(keys), f"{inner.near[0].alias}.kind"
    sets = case.one_of(f"ROLLUP ({keys})", f"GROUPING SETS (({keys}), ({other}), ())")
    return _grouped(case, inner, columns, clauses, sets, answers)


@QUERY.add(2)
def grouped_by_primary_key(case, scope, columns):
    if not (table := TABLE(case)).has_key:
        return None
    first = aliased(case, table.name, table.name)
    clauses, inner = body(case, scope, first)
    answers = [CALL(case, f"{first.alias}.*")]
    return _grouped(case, inner, columns, clauses, f"{first.alias}.id", answers)


def _set_operation(case, scope, columns, operator):
    return f"({QUERY(case, scope, columns)}) {operator} ({QUERY(case, scope, columns)})"


@QUERY.add(2, nests=True)
def union_all(case, scope, columns):
    return _set_operation(case, scope, columns, "UNION ALL")


@QUERY.add(nests=True)
def other_set_operation(case, scope, columns):
    operator = case.one_of("UNION", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT")
    return _set_operation(case, scope, columns, operator)


def select_from_cte(case, scope, columns, name):
    scope = replace(scope, ctes=(*scope.ctes, name))
    return plain_select(case, scope, columns, aliased(case, name))


def _cte(case, scope, columns, option):
    name, query = case.name("c"), QUERY(case, scope, case.shuffled())
    return f"WITH {name} AS {option}({query}) {select_from_cte(case, scope, columns, name)}"


@QUERY.add(2, nests=True)
def inlined_cte(case, scope, columns):
    return _cte(case, scope, columns, case.maybe("NOT MATERIALIZED "))


@QUERY.add(nests=True)
def materialized_cte(case, scope, columns):
    return _cte(case, scope, columns, "MATERIALIZED ")


@QUERY.add(nests=True)
def recursive_cte(case, scope, columns):
    name, order = case.name("c"), case.shuffled()
    casts = ", ".join(f"{it}::{'text' if it in ('kind', 'note') else 'integer'}" for it in order)
    start = f"SELECT {casts}, 1 AS depth FROM ({QUERY(case, scope, order)}) {case.name('s')}"
    last, table = aliased(case, name), TABLE(case).name
    following = aliased(case, table, table)
    step = (
        f"SELECT {select_list(case, scope.enter(last, following), order)}, {last.alias}.depth"
        f" FROM {last.sql} JOIN {following.sql} ON {following.alias}.id = {last.alias}.ref"
    )
    step = f"SELECT {casts}, depth + 1 FROM ({step}) {case.name('s')} WHERE depth < 2"
    query = select_from_cte(case, scope, columns, name)
    return f"WITH RECURSIVE {name} AS ({start} UNION ALL {step}) {query}"
