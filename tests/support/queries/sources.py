"""What can stand in FROM, and the joins between such items."""

from .expressions import define_function, link, row_constructor, value
from .grammar import (
    COLUMNS,
    CONDITION,
    JOIN,
    NUMBERS,
    QUERY,
    ROW,
    SET_CALL,
    SOURCE,
    TABLE,
    TEXT,
    Scope,
    Source,
)
from .schema import declared


def aliased(case, sql, row_type=None, columns=()):
    alias = case.name("t")
    names = f" ({', '.join(columns)})" if columns else ""
    return Source(alias, f"{sql} {alias}{names}", row_type)


def _with_numbers_exchanged(case, columns):
    numbers = iter(case.shuffled(NUMBERS))
    return [next(numbers) if it in NUMBERS else it for it in columns]


@SOURCE.add(20)
def table(case, _scope):
    name = TABLE(case).name
    return aliased(case, name, name)


@SOURCE.add(2)
def table_with_column_aliases(case, _scope):
    chosen = TABLE(case)
    return aliased(case, chosen.name, chosen.name, _with_numbers_exchanged(case, chosen.columns))


@SOURCE.add(30)
def cte_reference(case, scope):
    return aliased(case, case.choice(scope.ctes)) if scope.ctes else None


@SOURCE.add(2)
def row_security(case, _scope):
    # At most once, or the policy could refer to its own table.
    if case.role:
        return None
    case.role = "reader"
    condition = CONDITION(case, Scope((Source("guarded", type="guarded"),)))
    case.definitions.append(f"CREATE POLICY visible ON guarded USING ({condition})")
    return aliased(case, "guarded", "guarded")


@SOURCE.add()
def column_privileges(case, _scope):
    case.role = case.role or "reader"
    return aliased(case, f"(SELECT {', '.join(case.shuffled())} FROM private)")


@SOURCE.add(6, nests=True)
def subquery(case, scope):
    return aliased(case, f"({QUERY(case, scope, case.shuffled())})")


@SOURCE.add(2, nests=True)
def fenced_subquery(case, scope):
    query = QUERY(case, scope, case.shuffled())
    return aliased(case, f"(SELECT * FROM ({query}) {case.name('s')} OFFSET 0)")


@SOURCE.add(nests=True)
def subquery_with_column_aliases(case, scope):
    columns = case.shuffled()
    query = QUERY(case, scope, columns)
    return aliased(case, f"({query})", columns=_with_numbers_exchanged(case, columns))


def _view(case, options):
    name, query = case.name("v"), QUERY(case, Scope(), case.shuffled())
    case.definitions.append(f"CREATE VIEW {name} WITH ({options}) AS {query}")
    return aliased(case, name, name)


@SOURCE.add(2, nests=True)
def view(case, _scope):
    return _view(case, f"security_invoker = {case.chance(0.5)}")


@SOURCE.add(nests=True)
def barrier_view(case, _scope):
    return _view(case, "security_barrier")


@SOURCE.add(4, nests=True)
def set_returning_function(case, scope):
    if not scope.sources:
        return None
    columns = case.shuffled()
    returns = f"TABLE ({declared(columns)})"
    return aliased(case, define_function(case, scope, returns, lambda it: QUERY(case, it, columns)))


@SOURCE.add(2, nests=True)
def function_returning_table_rows(case, scope):
    if not scope.sources:
        return None
    rows = table(case, scope)

    def body(inner):
        condition = CONDITION(case, inner.enter(rows))
        match = link(case, rows, inner.pick(case))
        return f"SELECT {rows.alias}.* FROM {rows.sql} WHERE {match} AND {condition}"

    return aliased(case, define_function(case, scope, f"SETOF {rows.type}", body), rows.type)


@SOURCE.add()
def unnested_rows(case, scope):
    rows = ", ".join(row_constructor(case, scope) for _ in range(3))
    return aliased(case, f"unnest(ARRAY[{rows}])", "shape")


@SOURCE.add()
def values_list(case, scope):
    def cell(column):
        is_call = column == "note" and scope.sources
        return TEXT(case, scope) if is_call else value(case, scope, column)

    columns = case.shuffled()
    rows = [f"({', '.join(map(cell, columns))})" for _ in range(case.randint(1, 3))]
    return aliased(case, f"(VALUES {', '.join(rows)})", columns=columns)


def _join_type(case):
    return case.one_of("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")


@SOURCE.add(2, nests=True)
def join_alias(case, scope):
    sides = case.shuffled([SOURCE(case, scope).sql, aliased(case, "labels").sql])
    return aliased(case, f"({sides[0]} {_join_type(case)} {sides[1]} USING (id))")


@SOURCE.add(nests=True)
def using_alias(case, scope):
    left, right, alias = SOURCE(case, scope), SOURCE(case, scope), case.name("t")
    join = f"{case.one_of('LEFT', 'RIGHT', 'FULL')} JOIN {right.sql}"
    return Source(alias, f"({left.sql} {join} USING ({', '.join(case.shuffled())}) AS {alias})")


def _join(case, scope, sources, kind):
    right = SOURCE(case, scope)
    condition = link(case, right, case.choice(sources))
    if case.chance(0.3):
        condition += f" AND {CONDITION(case, scope.enter(*sources, right))}"
    return f"{kind} {right.sql} ON {condition}", right


@JOIN.add(3)
def inner_join(case, scope, sources):
    return _join(case, scope, sources, "JOIN")


@JOIN.add(2)
def left_join(case, scope, sources):
    return _join(case, scope, sources, "LEFT JOIN")


@JOIN.add()
def right_join(case, scope, sources):
    return _join(case, scope, sources, "RIGHT JOIN")


@JOIN.add()
def full_join(case, scope, sources):
    return _join(case, scope, sources, "FULL JOIN")


def _laterally(case, right):
    return f"{case.one_of('JOIN', 'LEFT JOIN')} LATERAL {right.sql} ON true", right


@JOIN.add(3, nests=True)
def lateral_subquery(case, scope, sources):
    return _laterally(case, subquery(case, scope.enter(*sources)))


@JOIN.add(nests=True)
def lateral_function(case, scope, sources):
    make = case.one_of(set_returning_function, function_returning_table_rows, values_list)
    return _laterally(case, make(case, scope.enter(*sources)))


@JOIN.add(2)
def lateral_set_call(case, scope, sources):
    scope, name = scope.enter(*sources), case.name("e")
    columns = [f"{value(case, scope, it)} AS {it}" for it in case.shuffled(COLUMNS[:-1])]
    rows = f"{SET_CALL(case, ROW(case, scope))} {name}"
    query = f"(SELECT {', '.join(columns)}, {name}::text AS note FROM {rows})"
    return _laterally(case, aliased(case, query))


def from_clause(case, scope, first=None):
    """The text after FROM, and the scope inside that query."""
    sources = [first or SOURCE(case, scope)]
    clauses = [sources[0].sql]
    while len(sources) < 3 and case.chance(0.35 if case.fuel > 0 else 0.15):
        clause, source = JOIN(case, scope, sources)
        clauses.append(clause)
        sources.append(source)
    return " ".join(clauses), scope.enter(*sources)
