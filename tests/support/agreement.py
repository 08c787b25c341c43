"""The ways of applying a model, which must all agree."""

from .values import ODD_SETTINGS

# A slope has no premise.
IS_RULE = "bit_count(premise) > 0"
UNIFORM = """
    CREATE FUNCTION u(i integer, salt text) RETURNS double precision IMMUTABLE
    RETURN ('x' || left(md5(salt || i), 6))::bit(24)::integer / 16777216.0"""


def train(db, source="t", options=""):
    """Trains the model "m" on the target "y"."""
    return db.row(f"SELECT * FROM vkf_train('m', '{source}', 'y'{options and ', '}{options})")


def rules(db):
    return db.column("SELECT rule FROM vkf_rules('m')")


def scales(db):
    return dict(db.rows("SELECT DISTINCT column_name, scale FROM vkf_attributes('m')"))


def check_listed_rules(db, source="t"):
    """Each rule selects the rows that it counts, whatever the settings."""
    assert rules(db)
    listed = db.rows(f"SELECT rule, support + counter_examples FROM vkf_rules('m') WHERE {IS_RULE}")
    with db.connect() as odd:
        odd.execute(ODD_SETTINGS + "; SET search_path = ''; SET jit = off")
        for rule, rows in listed[:: 1 + len(listed) // 40]:
            assert odd.value(f"SELECT count(*) FROM public.{source} WHERE {rule}") == rows, rule


def check_new_rows(db, source, as_json=True):
    """Rows, JSON and plain SQL give the same quantity, and so fire the same rules."""
    predicted = db.column(f"SELECT vkf_predict_value('m', r.*) FROM {source} r")
    assert len(set(predicted)) > 1
    expression = db.value("SELECT vkf_to_sql('m')")
    with db.connect() as odd:
        odd.execute(ODD_SETTINGS + "; SET default_text_search_config = german; SET jit = off")
        odd.execute("RESET extra_float_digits")
        assert odd.column(f"SELECT vkf_predict_value('m', r.*) FROM {source} r") == predicted
        odd.execute("SET search_path = ''")
        assert odd.column(f"SELECT {expression} FROM public.{source}") == predicted
    exported = f"SELECT vkf_predict_value_with((SELECT vkf_export('m')), r.*) FROM {source} r"
    assert db.column(exported) == predicted
    if as_json:
        in_json = f"SELECT vkf_predict_value('m', to_jsonb(r)) FROM {source} r"
        assert db.column(in_json) == predicted


def check_shown_rules(db, source):
    """The rules that are shown for a row hold for that row."""
    shown = db.rows(f"""
        SELECT r.ctid::text AS place, (array_agg('(' || rule || ')'))[:30] AS rules
        FROM {source} r, vkf_explain('m', r.*)
        WHERE id IS NULL OR id IN (SELECT id FROM vkf_rules('m') WHERE {IS_RULE}) GROUP BY 1""")
    for place, conditions in shown:
        query = f"SELECT {' AND '.join(conditions)} FROM {source} WHERE ctid = '{place}'"
        assert db.value(query), query


def check_model(db, new="new", as_json=True):
    check_listed_rules(db)
    check_new_rows(db, new, as_json)
    check_shown_rules(db, new)


def first_reason(db, shown):
    """The strongest reason for a row that meets the first rule, and an expression of that row."""
    return db.row(f"""
        SELECT column_name, value, ({shown})::text AS shown
        FROM (SELECT * FROM t WHERE {rules(db)[0]} LIMIT 1) r, vkf_reasons('m', r.*, top => 1)""")


def add_new_rows(db, column, values, source="t"):
    """Makes "new": a row of the source for each of these values, and for NULL."""
    db.execute(f"DROP TABLE IF EXISTS new; CREATE TABLE new (LIKE {source})")
    with db.connection.cursor().copy(f"COPY new ({column}) FROM STDIN") as copy:
        for value in [*values, None]:
            copy.write_row([value])
