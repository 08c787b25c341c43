"""Statements that write, and the views, triggers and constraints that they write through."""

from dataclasses import replace

from .expressions import call, keeps_most, value
from .grammar import (
    CALL,
    COLUMNS,
    CONDITION,
    QUERY,
    STATEMENT,
    TABLE,
    TARGET,
    TEXT,
    WRITE,
    Scope,
    Source,
    row_argument,
)
from .schema import PLAIN, Table
from .selects import select_from_cte, select_list
from .sources import aliased


def _agrees_with_json(name):
    """A check that refuses a row only if it is scored wrongly."""
    rows = (row_argument(f"{name}.*"), f"to_jsonb({name}.*)")
    return " = ".join(f"vkf_predict_with(exported(), {it})" for it in rows)


@TARGET.add(5)
def target_table(case):
    return TABLE(case)


@TARGET.add(2)
def view_with_check_option(case):
    table, inner, outer = TABLE(case), case.name("v"), case.name("v")
    rows = aliased(case, table.name, table.name)
    condition = CONDITION(case, Scope((rows,)))
    case.definitions += [
        f"CREATE VIEW {inner} WITH (security_barrier = {case.chance(0.3)})"
        f" AS SELECT {', '.join(case.shuffled())} FROM {rows.sql} WHERE {condition}",
        f"CREATE VIEW {outer} AS SELECT {', '.join(case.shuffled())} FROM {inner}"
        f" WHERE {_agrees_with_json(inner)} WITH LOCAL CHECK OPTION",
    ]
    return replace(table, name=outer, columns=())


@TARGET.add()
def policy_with_check(case):
    case.role = "reader"
    case.definitions.append(f"CREATE POLICY own ON guarded USING ({_agrees_with_json('guarded')})")
    case.tables.append(Table("guarded", has_key=True))
    return case.tables[-1]


def plain_table(case):
    case.tables.append(case.choice(PLAIN))
    return case.tables[-1]


@TARGET.add()
def check_constraint(case):
    table = plain_table(case)
    case.definitions.append(f"ALTER TABLE {table.name} ADD CHECK ({_agrees_with_json(table.name)})")
    return table


def _define_trigger(case, table, timing, clauses, action):
    name = case.name("f")
    case.definitions += [
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN {action}; RETURN coalesce(NEW, OLD); END $$",
        f"CREATE TRIGGER {name} {timing} ON {table.name} {clauses} EXECUTE FUNCTION {name}()",
    ]


@TARGET.add(2)
def row_triggers(case):
    case.to_json = "trigger_jsonb"
    table = TABLE(case)
    answers = f"concat({CALL(case, 'OLD')}, {CALL(case, 'NEW')})"
    action = f"NEW.note := concat(NEW.note, {answers})"
    _define_trigger(case, table, "BEFORE INSERT OR UPDATE", "FOR EACH ROW", action)
    for event, row in (("INSERT OR UPDATE", "NEW.*"), ("DELETE", "OLD.*")):
        # PostgreSQL cannot translate a whole row in WHEN for a partition.
        when = "" if table.has_children else f" WHEN ({keeps_most(f'{CALL(case, row)}::text')})"
        action = f"INSERT INTO audit VALUES ({answers})"
        _define_trigger(case, table, f"AFTER {event}", f"FOR EACH ROW{when}", action)
    return table


@TARGET.add()
def transition_tables(case):
    table = TABLE(case)
    for event, age in (("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")):
        rows = aliased(case, "changed")
        action = f"INSERT INTO audit SELECT {call(case, Scope((rows,)))} FROM {rows.sql}"
        _define_trigger(case, table, f"AFTER {event}", f"REFERENCING {age} TABLE changed", action)
    return table


def _unique_rows(case):
    """No id occurs twice, or the plan would decide which of two rows is written."""
    if case.chance(0.5):
        name = TABLE(case).name
        return aliased(case, name, name)
    query = f"({QUERY(case, Scope(), case.shuffled())}) {case.name('s')} WHERE id IS NOT NULL"
    return aliased(case, f"(SELECT DISTINCT ON (id) * FROM {query} ORDER BY {', '.join(COLUMNS)})")


def _assignments(case, scope, target):
    assignments = [f"note = {TEXT(case, scope)}", f"amount = {value(case, scope, 'items')}"]
    # A new id moves the row to another partition.
    return ", ".join(assignments + [f"id = {target.alias}.id + 200"] * case.chance(0.2))


def _new_row(case, table, rows, shift):
    """The columns to fill, and their values."""
    values = {it: f"{rows.alias}.{it}" for it in case.shuffled(table.writable)}
    values |= {"id": f"{rows.alias}.id + {shift}", "note": TEXT(case, Scope((rows,)))}
    return ", ".join(values), ", ".join(values.values())


def _insert(case, table, target, shift):
    rows = _unique_rows(case)
    columns, values = _new_row(case, table, rows, shift)
    source = f"SELECT {values} FROM {rows.sql} WHERE true"
    return f"INSERT INTO {table.name} AS {target.alias} ({columns}) {source}"


@WRITE.add()
def insert(case, table, target):
    return _insert(case, table, target, 100), [target]


@WRITE.add(3)
def on_conflict(case, table, target):
    if not table.has_key:
        return None
    scope = Scope((target, Source("excluded")))
    action = f"DO UPDATE SET note = {TEXT(case, scope)} WHERE {CONDITION(case, scope)}"
    return f"{_insert(case, table, target, 3)} ON CONFLICT (id) {action}", [target]


@WRITE.add()
def update(case, _table, target):
    scope = Scope((target,))
    assignments = _assignments(case, scope, target)
    return f"UPDATE {target.sql} SET {assignments} WHERE {CONDITION(case, scope)}", [target]


def _joined(case, target):
    rows = _unique_rows(case)
    scope = Scope((target, rows))
    condition = f"{rows.alias}.id = {target.alias}.ref AND {CONDITION(case, scope)}"
    return f"{rows.sql} WHERE {condition}", scope


@WRITE.add()
def update_from(case, _table, target):
    rows, scope = _joined(case, target)
    return f"UPDATE {target.sql} SET {_assignments(case, scope, target)} FROM {rows}", scope.near


@WRITE.add()
def delete(case, _table, target):
    if case.chance(0.5):
        return f"DELETE FROM {target.sql} WHERE {CONDITION(case, Scope((target,)))}", [target]
    rows, scope = _joined(case, target)
    return f"DELETE FROM {target.sql} USING {rows}", scope.near


@WRITE.add(2)
def merge(case, table, target):
    if "view_with_check_option" in case.features and case.version < 17:
        return None
    rows = _unique_rows(case)
    both, (columns, values) = Scope((target, rows)), _new_row(case, table, rows, 100)
    return (
        f"MERGE INTO {target.sql} USING {rows.sql} ON {rows.alias}.id = {target.alias}.ref"
        f" WHEN MATCHED AND {CONDITION(case, both)}"
        f" THEN UPDATE SET {_assignments(case, both, target)} WHEN MATCHED THEN DELETE"
        f" WHEN NOT MATCHED THEN INSERT ({columns}) VALUES ({values})"
    ), both.near


@WRITE.add(since=17)
def merge_not_matched_by_source(case, table, target):
    statement, sources = merge(case, table, target)
    assignments = _assignments(case, Scope((target,)), target)
    return f"{statement} WHEN NOT MATCHED BY SOURCE THEN UPDATE SET {assignments}", sources


def _write(case, more_sources=()):
    """The statement, whether it returns rows, and queries for all that it may have changed."""
    table = TARGET(case)
    checks = [f"TABLE {it}" for it in sorted({"audit", *(it.name for it in case.tables)})]
    statement, sources = WRITE(case, table, aliased(case, table.name, table.name))
    if returns := case.version >= 17 or not statement.startswith("MERGE"):
        scope = Scope((*sources, *more_sources))
        statement += f" RETURNING {select_list(case, scope, case.shuffled())}"
    return statement, returns, ["RESET ROLE", *checks]


@STATEMENT.add(7)
def write(case):
    statement, _, checks = _write(case)
    return [statement, *checks]


@STATEMENT.add(2, since=18)
def returning_old_and_new(case):
    statement, _, checks = _write(case, (Source("old"), Source("new")))
    return [statement, *checks]


@STATEMENT.add(2)
def data_modifying_cte(case):
    (statement, returns, checks), name = _write(case), case.name("c")
    if returns:
        query = select_from_cte(case, Scope(), case.shuffled(), name)
        statement = f"WITH {name} AS ({statement}) {query}"
    return [statement, *checks]
