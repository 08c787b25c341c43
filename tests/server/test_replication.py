"""Models on streaming standbys and logical subscribers."""

import pytest

from support import Session, create_database, expect_error, wait_for
from support.expect import replay
from support.models import answers, create_tagged, current_tag, train_churn, train_tagged


def test_a_streaming_standby(new_cluster):
    with Session(new_cluster()) as db:
        db.execute("CREATE EXTENSION vkf_pg")
        train_churn(db)
        create_tagged(db)
        db.execute("CREATE UNLOGGED TABLE unlogged OF vkf_hypothesis")
        standby = db.connect(cluster=new_cluster(standby_of=db.cluster))
        assert answers(standby) == answers(db)
        assert standby.column("SELECT model::text FROM vkf_models ORDER BY 1") == [
            "churn",
            "tagged",
        ]
        fitted = "SELECT vkf_fit(vkf_context_agg(c.*, 'churned')) FROM customers c"
        assert standby.value(fitted) == db.value(fitted)
        with expect_error("25006"):
            standby.execute("SELECT vkf_retrain('churn')")
        with expect_error("0A000", "unlogged"):
            standby.execute("SELECT vkf_rules('unlogged')")

        assert current_tag(standby) == "one"
        slow = db.connect()
        slow.execute("BEGIN")
        train_tagged(slow, "two")
        db.execute("CREATE TABLE flushes_the_log ()")
        replay(db, standby)
        assert current_tag(standby) == "one"
        for command, tag in [
            ("COMMIT", "two"),
            ("SELECT vkf_activate('tagged', 1)", "one"),
            ("DELETE FROM tagged WHERE class = 'one'", None),
            ("SELECT vkf_activate(model, version) FROM vkf_retrain('tagged', keep => 1)", "two"),
        ]:
            slow.execute(command)
            replay(db, standby)
            assert current_tag(standby) == tag

        standby.execute("SELECT pg_promote()")
        assert (train_tagged(standby, "promoted"), current_tag(standby)) == (4, "promoted")


@pytest.mark.parametrize("has_trigger", [True, False])
def test_a_logical_subscriber(new_cluster, has_trigger):
    cluster = new_cluster({"wal_level": "logical", "wal_retrieve_retry_interval": "50ms"})
    with create_database(cluster) as db, create_database(cluster) as subscriber:
        create_tagged(db)
        db.execute("CREATE PUBLICATION models FOR TABLE tagged")
        # A subscription within one server cannot create its slot itself.
        db.execute("SELECT pg_create_logical_replication_slot('models', 'pgoutput')")
        subscriber.execute("CREATE TABLE tagged OF vkf_hypothesis (PRIMARY KEY (version, id))")
        if has_trigger:
            create_tagged(subscriber)
            subscriber.execute("TRUNCATE tagged")
        subscriber.execute(f"""
            CREATE SUBSCRIPTION models CONNECTION '{cluster.conninfo(db.name)}'
            PUBLICATION models WITH (create_slot = false)""")
        for command, tag in [
            ("SELECT", "one"),
            ("SELECT train_tagged('two')", "two"),
            ("SELECT vkf_activate('tagged', 1)", "one"),
            ("DELETE FROM tagged WHERE class = 'one'", None),
            ("SELECT vkf_activate(model, version) FROM vkf_retrain('tagged', keep => 1)", "two"),
        ]:
            db.execute(command)
            content = "SELECT t::text FROM tagged t ORDER BY version, id"
            wait_for(lambda query=content: subscriber.rows(query) == db.rows(query))
            assert current_tag(subscriber) == tag
