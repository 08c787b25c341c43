"""Rows, the calls that take them, and the values and conditions around those calls."""

from .grammar import (
    CALL,
    CONDITION,
    NUMBERS,
    QUERY,
    ROW,
    SET_CALL,
    TABLE,
    TEXT,
    Scope,
    Source,
    row_argument,
)
from .schema import KINDS, SHAPE


def constant(case, column):
    return str(case.randint(1, 10)) if column in NUMBERS else f"'{case.choice(KINDS)}'::text"


def value(case, scope, column):
    """Mostly the column itself, from any source in sight."""
    if not scope.sources or case.chance(0.05):
        return constant(case, column)
    found = f"{scope.pick(case).alias}.{column}"
    return f"coalesce({found}, {constant(case, column)})" if case.chance(0.1) else found


def link(case, inner, outer):
    """An equality that keeps about as many rows as each side has."""
    left, right = case.one_of(("id", "ref"), ("ref", "id"), ("id", "id"))
    return f"{inner.alias}.{left} = {outer.alias}.{right}"


def shape_of(values):
    return f"ROW({', '.join(values[it] for it in SHAPE)})::shape"


def define_function(case, scope, returns, make_body):
    """A call of a new SQL function that takes a row. The planner inlines most of them."""
    source, name = scope.pick(case), case.name("f")
    parameter = Source(case.name("p"), type=source.type or "shape")
    argument = source.alias if source.type else row_constructor(case, scope)
    volatility = case.one_of("STABLE", "STABLE", "STABLE", "STABLE STRICT")
    case.definitions.append(
        f"CREATE FUNCTION {name}({parameter.alias} {parameter.type}) RETURNS {returns}"
        f" {volatility} PARALLEL SAFE LANGUAGE sql AS $$ {make_body(Scope((parameter,)))} $$"
    )
    return f"{name}({argument})"


@ROW.add(24)
def whole_row(case, scope):
    return scope.pick(case).alias + case.maybe(".*", 0.7)


@ROW.add(2)
def row_constructor(case, scope):
    return shape_of({it: value(case, scope, it) for it in SHAPE})


@ROW.add()
def row_of_domain(case, scope):
    return f"{row_constructor(case, scope)}::checked_shape"


@ROW.add()
def row_or_null(case, scope):
    return f"CASE WHEN {value(case, scope, 'id')} > 2 THEN {whole_row(case, scope)} END"


@ROW.add(nests=True)
def row_from_subquery(case, scope):
    inner = Source(case.name("t"))
    match = f"{inner.alias}.id = {value(case, scope, 'ref')}"
    return f"(SELECT {inner.alias} FROM {TABLE(case).name} {inner.alias} WHERE {match})"


@ROW.add(nests=True)
def row_from_function(case, scope):
    return define_function(case, scope, "shape", lambda it: f"SELECT {row_constructor(case, it)}")


def _call(case, function, model, row, *more):
    options = [*more, case.maybe("version => 1", 0.1), case.maybe("missing => 'null'", 0.1)]
    arguments = [f"'{model}'", row_argument(row)]
    if all("=>" in it for it in more) and case.chance(0.1):
        arguments = [f'"row" => {arguments[1]}', f"model => {arguments[0]}"]
    return f"{function}({', '.join(filter(None, arguments + options))})"


def _model(case):
    return case.one_of("grades", "flags")


@CALL.add(3)
def predict(case, row):
    return _call(case, "vkf_predict", _model(case), row)


@CALL.add()
def all_probabilities(case, row):
    return _call(case, "vkf_predict_proba", _model(case), row)


@CALL.add()
def probability_of_text(case, row):
    return _call(case, "vkf_predict_proba", "grades", row, "'1'::text")


@CALL.add()
def probability_of_integer(case, row):
    return _call(case, "vkf_predict_proba", "grades", row, "2")


@CALL.add()
def probability_of_boolean(case, row):
    return _call(case, "vkf_predict_proba", "flags", row, "true")


@CALL.add()
def encode(case, row):
    return _call(case, "vkf_encode", _model(case), row)


@CALL.add()
def predict_with(case, row):
    return f"vkf_predict_with(exported(), {row_argument(row)})"


@SET_CALL.add()
def explain(case, row):
    return _call(case, "vkf_explain", _model(case), row)


@SET_CALL.add()
def reasons(case, row):
    return _call(case, "vkf_reasons", _model(case), row, "top => 2")


@TEXT.add(12)
def call(case, scope):
    return f"{CALL(case, ROW(case, scope))}::text"


@TEXT.add()
def call_with_model_from_query(case, scope):
    return f"vkf_predict_with((TABLE exports), {row_argument(ROW(case, scope))})"


@TEXT.add()
def call_on_composite_column(case, scope):
    box = case.name("b")
    answer = CALL(case, f"{box}.{case.one_of('plain', 'checked')}")
    return f"(SELECT {answer}::text FROM boxes {box} WHERE {box}.id = {value(case, scope, 'id')})"


@TEXT.add(2)
def set_call_in_subquery(case, scope):
    name = case.name("e")
    rows = f"{SET_CALL(case, ROW(case, scope))} {name}"
    return f"(SELECT sum(hashtext({name}::text))::text FROM {rows})"


@TEXT.add(5, nests=True)
def scalar_subquery(case, scope):
    query = QUERY(case, scope, ["note"])
    return f"(SELECT sum(hashtext(note))::text FROM ({query}) {case.name('s')})"


@TEXT.add(2, nests=True)
def array_subquery(case, scope):
    rows = f"unnest(ARRAY({QUERY(case, scope, ['note'])}))"
    return f"(SELECT sum(hashtext(element))::text FROM {rows} element)"


@TEXT.add(5, nests=True)
def condition_as_value(case, scope):
    return f"({CONDITION(case, scope)})::text"


@TEXT.add(2, nests=True)
def scalar_function(case, scope):
    return define_function(case, scope, "text", lambda it: f"SELECT {TEXT(case, it)}")


def keeps_most(text):
    """A condition that any change of the text may turn."""
    return f"mod(hashtext({text}), 4) <> 0"


@CONDITION.add(6)
def hashed_answer(case, scope):
    return keeps_most(TEXT(case, scope))


@CONDITION.add(3)
def compared_class(case, scope):
    answer = _call(case, "vkf_predict", "grades", ROW(case, scope))
    return f"{answer} {case.one_of('<>', 'IS DISTINCT FROM')} '{case.randrange(3)}'"


@CONDITION.add(4, nests=True)
def disjunction(case, scope):
    return f"({value(case, scope, 'id')} < 3 OR {CONDITION(case, scope)})"


@CONDITION.add(2, nests=True)
def in_subquery(case, scope):
    operator = case.one_of("IN", "IN", "= ANY", "NOT IN", "< ANY", ">= ALL")
    return f"{value(case, scope, 'ref')} {operator} ({QUERY(case, scope, ['id'])})"


@CONDITION.add(2, nests=True)
def answer_in_subquery(case, scope):
    inner, function = Source(case.name("t")), case.one_of("vkf_predict", "vkf_encode")
    left, right = (_call(case, function, "flags", it) for it in (ROW(case, scope), inner.alias))
    rows = f"{TABLE(case).name} {inner.alias} WHERE {CONDITION(case, scope.enter(inner))}"
    return f"{left} {case.one_of('IN', '= ANY', '<> ALL')} (SELECT {right} FROM {rows})"
