"""Rules name their columns alike on every server and under any setting."""

RULES = "SELECT rule FROM vkf_context_attributes((SELECT vkf_context_agg(t.*) FROM t))"
# Ordinary words in PostgreSQL 15.
LATER_KEYWORDS = ["system_user", "json", "json_table", "json_value", "merge_action"]


def test_keywords_of_this_and_of_later_servers_are_quoted(db):
    words = db.column("SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'")
    names = sorted({*words, *LATER_KEYWORDS, "1st", "a$", "Big"})
    columns = ", ".join(f'true AS "{name}"' for name in names)
    db.execute(f"CREATE TABLE t AS SELECT {columns}, true AS name, true AS _1")
    assert db.column(RULES) == [*(f'"{name}"' for name in names), "name", "_1"]


def test_quote_all_identifiers_changes_nothing(db):
    db.execute("""
        CREATE TYPE side AS ENUM ('left', 'right');
        CREATE TABLE t AS
        SELECT (enum_range(NULL::side))[1 + mod(i, 2)] AS x, 'a' AS note, mod(i, 2) AS y,
            (ARRAY['pg_class', 'pg_type'])[1 + mod(i, 2)]::regclass AS reference
        FROM generate_series(1, 40) i""")

    def answers(session):
        session.execute("DROP TABLE IF EXISTS m; SELECT vkf_train('m', 't', 'y')")
        session.execute("SELECT vkf_retrain('m', max_drop => 0)")
        values = "vkf_to_sql('m'), vkf_export('m'), (SELECT vkf_context_agg(t.*)::text FROM t)"
        return session.row(f"SELECT {values}"), session.column(RULES)

    quoting = db.connect()
    quoting.execute("SET quote_all_identifiers = on")
    assert answers(quoting) == answers(db)
