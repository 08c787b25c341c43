"""Who may read, write and train a model, and with whose rights."""

import pytest

from support import create_database, expect_error
from support.models import (
    ADDITIVE,
    answers,
    create_customers,
    model_queries,
    probabilities,
    train_churn,
)

WRITES = [
    "vkf_train('churn', 'customers', 'churned')",
    "vkf_retrain('churn')",
    "vkf_train_context('churn', (SELECT vkf_context_agg(c.*, 'churned') FROM customers c))",
    "vkf_activate('churn', 2)",
    "vkf_import('churn', vkf_export('churn'))",
]


@pytest.fixture
def user(db, new_role):
    """An ordinary role's session. It may create tables."""
    role = new_role()
    db.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    session = db.connect(role)
    session.role = role
    return session


def expect_no_access(session, queries):
    for query in queries:
        with expect_error("42501", 'permission denied for model "churn"'):
            session.execute(query)
    assert session.rows("TABLE vkf_models") == []


def test_only_creating_the_extension_needs_a_superuser(db, user):
    train_churn(user)
    for call in WRITES:
        user.execute(f"SELECT {call}")
    assert answers(user) == answers(db)
    own = create_database(db.cluster, f"OWNER {user.role}", extension=False)
    with own, expect_error("42501", "superuser"):
        own.connect(user.role).execute("CREATE EXTENSION vkf_pg")


def test_hardened_default_privileges_spare_the_helpers(cluster, new_role):
    with create_database(cluster, extension=False) as db:
        role = new_role()
        db.execute(f"""
            ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
            CREATE EXTENSION vkf_pg;
            GRANT CREATE ON SCHEMA public TO {role};
            GRANT EXECUTE ON FUNCTION vkf_train, vkf_predict TO {role}""")
        user = db.connect(role)
        train_churn(user)
        user.execute("TABLE vkf_progress")
        assert user.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'churn'::regclass") == 1
        plan = user.column("EXPLAIN VERBOSE SELECT vkf_predict('churn', c.*) FROM customers c")
        assert "vkf_columns" in "".join(plan)


def test_the_extension_has_no_table_and_no_definer_function(db):
    assert db.column("SELECT relname FROM pg_class WHERE relname ~ '^vkf' AND relkind = 'r'") == []
    assert db.column("SELECT proname FROM pg_proc WHERE prosecdef") == []


def test_every_reader_needs_select_even_when_the_model_is_cached(db, user):
    train_churn(db, ADDITIVE)
    queries = model_queries(db)
    db.execute(f"GRANT SELECT ON customers TO {user.role}")
    db.execute(f"GRANT SELECT (id, weight), INSERT, UPDATE ON churn TO {user.role}")
    expect_no_access(user, queries)
    db.execute(f"GRANT SELECT ON churn TO {user.role}")
    assert answers(user) == answers(db)
    assert user.value("SELECT model::text FROM vkf_models") == "churn"
    db.execute(f"REVOKE SELECT ON churn FROM {user.role}")
    expect_no_access(user, queries)
    db.execute(f"SET ROLE {user.role}")
    expect_no_access(db, queries)


@pytest.mark.parametrize(
    "change",
    ["SET ROLE {outsider}", "REVOKE SELECT ON churn FROM {member}; SET ROLE {member}"]
    + ["REVOKE {member} FROM {heir}; SET ROLE {heir}"],
)
def test_a_call_site_that_outlives_a_statement_checks_again(db, new_role, change):
    train_churn(db)
    roles = {name: new_role() for name in ["outsider", "member", "heir"]}
    setup = """
        GRANT SELECT ON churn TO {member};
        GRANT {member} TO {heir};
        CREATE FUNCTION score() RETURNS text LANGUAGE plpgsql AS
            $$ BEGIN RETURN vkf_predict('churn', '{{}}', missing => 'null'); END $$"""
    db.execute(setup.format(**roles))
    db.execute("BEGIN; SET ROLE {heir}; SELECT score(); RESET ROLE".format(**roles))
    db.execute(change.format(**roles))
    with expect_error("42501", 'model "churn"'):
        db.execute("SELECT score()")


def test_row_security_on_a_model_denies_it(db, user):
    train_churn(db)
    db.execute(f"""
        GRANT SELECT ON churn, customers TO {user.role};
        ALTER TABLE churn ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rules ON churn USING (id < 2)""")
    expect_no_access(user, model_queries(db))


def test_writing_needs_ownership(db, user, new_role):
    train_churn(db)
    db.execute(f"GRANT ALL ON churn, customers TO {user.role}")
    for call in WRITES:
        with expect_error("42501", 'must be owner of model "churn"'):
            user.execute(f"SELECT {call}")
    owners = new_role()
    db.execute(f"""
        ALTER TABLE churn OWNER TO {owners};
        GRANT SELECT ON customers TO {owners};
        GRANT {owners} TO {user.role};
        REVOKE CREATE ON SCHEMA public FROM {user.role}""")
    assert user.value("SELECT version FROM vkf_retrain('churn')") == 2
    with expect_error("42501", "schema public"):
        user.execute("SELECT vkf_train('new', 'customers', 'churned')")


def test_sources_are_read_with_the_callers_rights(db, user):
    train_churn(db)
    db.execute(f"GRANT SELECT ON churn TO {user.role}")
    db.execute(f"GRANT SELECT (age, churned) ON customers TO {user.role}")
    for call in [
        "vkf_train('mine', 'customers', 'churned')",
        "vkf_cross_validate('customers', 'churned')",
        "vkf_segments('customers', 'churned')",
        "vkf_evaluate('churn', 'customers')",
        "vkf_confusion('churn', 'customers')",
        "vkf_gains('churn', 'customers')",
        "vkf_drift('churn', 'customers')",
    ]:
        with expect_error("42501", "table customers"):
            user.execute(f"SELECT {call}")
    train = "SELECT rows_seen FROM vkf_train('mine', 'customers', 'churned', features => '{age}')"
    assert user.value(train) == 600
    db.execute("""
        ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
        CREATE POLICY first_rows ON customers USING (id <= 200)""")
    assert user.value(train) == 200
    assert db.value("SELECT rows_seen FROM vkf_retrain('mine')") == 200
    db.execute(f"REVOKE ALL ON customers FROM {user.role}")
    with expect_error("42501", "table customers"):
        db.execute("SELECT vkf_retrain(model) FROM vkf_models")
    assert db.value("SELECT current_user") == "postgres"


@pytest.fixture
def hook(user):
    """Sets the statement that the user's model runs when it is retrained."""
    create_customers(user)

    def define(statement):
        user.execute(f"""
            CREATE OR REPLACE FUNCTION hook() RETURNS boolean LANGUAGE plpgsql AS
                $$ BEGIN {statement}; RETURN true; END $$""")

    define("NULL")
    user.execute("""
        CREATE VIEW hooked AS SELECT age, plan, churned FROM customers WHERE (SELECT hook());
        CREATE FUNCTION on_write() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM public.hook(); RETURN NULL; END $$;
        SELECT vkf_train('churn', 'hooked', 'churned', validation => 'hooked')""")
    return define


def test_the_owners_code_runs_as_the_owner(db, user, hook):
    hook("RAISE NOTICE 'as %', current_user")
    user.execute(
        "CREATE TRIGGER t AFTER INSERT OR UPDATE OR DELETE ON churn EXECUTE FUNCTION on_write()"
    )
    db.execute("SELECT vkf_retrain(model, max_drop => 0.5, keep => 1) FROM vkf_models")
    for call in WRITES:
        db.execute(f"SELECT {call}")
    assert {notice for notice in db.notices if notice.startswith("as ")} == {f"as {user.role}"}


def test_the_owners_code_leaves_nothing_in_the_callers_session(db, user, hook):
    for statement in [
        "RESET ROLE",
        "RESET SESSION AUTHORIZATION",
        "CREATE TEMP TABLE left_over ()",
    ]:
        hook(statement)
        with expect_error("42501", "security-"):
            db.execute("SELECT vkf_retrain('churn')")
    hook("SET work_mem = '77MB'")
    db.execute("SELECT vkf_retrain('churn')")
    assert db.value("SHOW work_mem") != "77MB"
    user.execute("""
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON churn INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION on_write()""")
    with expect_error("42501", "deferred trigger"):
        db.execute("SELECT vkf_retrain('churn')")


def test_objects_on_the_search_path_do_not_stand_in_for_ours(cluster):
    fails = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'a stand-in was called'; END $$"
    with create_database(cluster, extension=False) as db:
        # This one is in the extension's own schema before it is installed.
        db.execute(f"""
            CREATE FUNCTION same(oid, regtype) RETURNS boolean {fails};
            CREATE OPERATOR = (FUNCTION = same, LEFTARG = oid, RIGHTARG = regtype);
            CREATE EXTENSION vkf_pg;
            DROP OPERATOR = (oid, regtype)""")
        train_churn(db)
        before = probabilities(db)
        db.execute(f"""
            CREATE SCHEMA mine;
            CREATE TYPE mine.vkf_hypothesis AS (id text);
            CREATE TEMP TABLE vkf_hypothesis (id text);
            CREATE FUNCTION mine.unnest(anyarray) RETURNS SETOF anyelement {fails};
            CREATE FUNCTION mine.vkf_columns(text[], integer, integer, text, boolean)
                RETURNS void {fails};
            CREATE FUNCTION mine.compare(integer, integer) RETURNS boolean {fails};
            CREATE OPERATOR mine.= (FUNCTION = mine.compare, LEFTARG = integer, RIGHTARG = integer);
            CREATE OPERATOR mine.< (FUNCTION = mine.compare, LEFTARG = integer, RIGHTARG = integer);
            SET search_path = mine, public, pg_catalog;
            SELECT vkf_train('second', 'customers', 'churned');
            SELECT vkf_retrain('second', max_drop => 0.1, keep => 1);
            SELECT vkf_activate('second', 2)""")
        assert probabilities(db, "second") == before
        assert len(db.rows("TABLE vkf_models")) == 2
