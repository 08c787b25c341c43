"""Every release reads the samples in tests/formats/N, which never change once N is released.

`--update` writes the samples of a new format.
"""

import json

import pytest

from support import ROOT
from support.kept import KEPT, KEPT_SCALES
from support.mixed import SCALES_SQL, create_mixed
from support.shops import chances, create_shop, train_shop

CURRENT = ROOT / "tests/formats/3"
FOLDERS = sorted({CURRENT, *CURRENT.parent.glob("*")})
SINCE_2 = pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
SINCE_3 = pytest.mark.parametrize("folder", FOLDERS[2:], ids=lambda folder: folder.name)
CONTEXT = f"SELECT vkf_context_agg(m.*, 'label', {SCALES_SQL}) FROM mixed m WHERE id <= 12"
OBJECTS = "SELECT o::text FROM vkf_context_objects(%s::text::vkf_context) o"
MEANING = """
    SELECT jsonb_build_object(
        'premises', (SELECT array_agg(premise::text) FROM vkf_rules('m')),
        'probabilities', array_agg(vkf_predict_proba('m', r.*, 'true') ORDER BY id))
    FROM mixed r WHERE id <= 60"""

MEANING_OF_READINGS = """
    SELECT array_agg(vkf_predict_proba('m', r.*, 'true')) FROM (TABLE kept LIMIT 60) r"""
CONTEXT_OF_READINGS = """
    SELECT vkf_context_agg(k.*, 'y', '{"note": "words", "v": "vector", "at": "calendar"}')
    FROM (TABLE kept LIMIT 12) k"""

FORMATTED = """
    CREATE TABLE formatted AS
    SELECT mod(i * 7, 41) || ',50 €' AS amount, mod(i, 5) AS store_id, 'kind ' || mod(i, 3) AS kind,
        'lot ' || i || (ARRAY[' is not here now', ' is here now'])[1 + mod(i, 2)] AS note,
        (ARRAY['请给我的订单退款', '谢谢你们送来订单'])[1 + mod(i / 2, 2)] || i AS message,
        jsonb_build_array(mod(i, 13) / 4.0, mod(i, 11) / 2.0) AS series,
        mod(i * 7, 41) / 21 + mod(i, 5) / 3 + mod(i, 3) / 2 + mod(i, 2) + mod(i / 2, 2)
            + mod(i, 13) / 7 + mod(i, 7) / 9.0 AS y
    FROM generate_series(1, 360) i"""
MEANING_OF_FORMATTED = """
    SELECT array_agg(vkf_predict_value('m', r.*)) FROM (
        (TABLE formatted LIMIT 30)
        UNION ALL SELECT amount, 9, kind, note, message, series, y FROM formatted WHERE y < 0.5
    ) r"""

COUNTS = """
    CREATE TABLE counts AS
    SELECT mod(i, 19) AS x, 'kind ' || mod(i, 3) AS kind, i / 4 AS shop, i AS moment,
        1 + mod(i, 2) AS w, mod(i, 19) / 3 + 2 * mod(i, 3) + mod(i * i, 7) / 5 AS n
    FROM generate_series(1, 360) i"""
QUANTITIES = [
    "max_rules => 6, weights => 'w', group_by => 'shop', exclude => '{moment}'",
    "max_rules => 6, loss => 'poisson', order_by => 'moment', effort => 'high'",
    """max_rules => 6, quantile => 0.8, monotone => '{"x": 1}', max_conditions => 1""",
    "max_rules => 6, loss => 'tweedie', power => 1.2, exposure => 'w', linear => '{x}'",
]
MEANING_OF_QUANTITIES = """
    SELECT jsonb_agg(jsonb_build_array(metric, score, rows_used, options, ARRAY(
        SELECT vkf_predict_value('m', c.*, version)::real FROM counts c WHERE moment <= 30
    )) ORDER BY version) FROM vkf_versions('m')"""


@pytest.fixture(autouse=True)
def samples(db, pytestconfig):
    create_mixed(db)
    if not pytestconfig.getoption("update") or CURRENT.exists():
        return
    CURRENT.mkdir(parents=True)
    db.execute(f"SELECT vkf_train('m', 'mixed', 'label', scales => {SCALES_SQL}, max_rules => 16)")
    (CURRENT / "model_table.tsv").write_text(db.cluster.psql("COPY m TO STDOUT", database=db.name))
    (CURRENT / "exported_model.json").write_text(db.value("SELECT vkf_export('m')::text") + "\n")
    (CURRENT / "meaning.json").write_text(json.dumps(db.value(MEANING)) + "\n")
    (CURRENT / "context.txt").write_text(db.value(CONTEXT) + "\n")
    db.execute(f"DROP TABLE m; {KEPT}")
    db.execute(f"SELECT vkf_train('m', 'kept', 'y', {KEPT_SCALES}, max_rules => 16)")
    readings = [db.value("SELECT vkf_export('m')"), db.value(MEANING_OF_READINGS)]
    (CURRENT / "readings.json").write_text(json.dumps(readings) + "\n")
    (CURRENT / "context_of_readings.txt").write_text(db.value(CONTEXT_OF_READINGS) + "\n")
    db.execute(f"DROP TABLE m; {COUNTS}")
    for options in QUANTITIES:
        db.execute(f"SELECT vkf_train('m', 'counts', 'n', task => 'regression', {options})")
    (CURRENT / "quantities.tsv").write_text(db.cluster.psql("COPY m TO STDOUT", database=db.name))
    (CURRENT / "quantities.json").write_text(json.dumps(db.value(MEANING_OF_QUANTITIES)) + "\n")
    db.execute(f"DROP TABLE m; {FORMATTED}")
    db.execute("SELECT vkf_train('m', 'formatted', 'y', max_rules => 16, unseen => 'null')")
    formatted = [db.value("SELECT vkf_export('m')"), db.value(MEANING_OF_FORMATTED)]
    (CURRENT / "formatted.json").write_text(json.dumps(formatted) + "\n")
    db.execute("DROP TABLE m")
    create_shop(db)
    train_shop(db, ", max_rules => 16")
    related = [db.value("SELECT vkf_export('m')"), chances(db)[:60]]
    (CURRENT / "related.json").write_text(json.dumps(related) + "\n")
    db.execute(
        "DROP TABLE m, kept, counts, formatted, examples, lines, orders, products, customers"
    )
    db.execute("DROP FUNCTION chance")


def restore(db, file):
    db.execute("CREATE TABLE m OF vkf_hypothesis (PRIMARY KEY (version, id))")
    with db.connection.cursor().copy("COPY m FROM STDIN") as copy:
        copy.write(file.read_text())


def meaning(folder):
    return json.loads((folder / "meaning.json").read_text())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
class TestReading:
    def test_a_model_table(self, db, folder):
        restore(db, folder / "model_table.tsv")
        assert db.value(MEANING) == meaning(folder)
        assert db.row("SELECT source, edited FROM vkf_models") == ("public.mixed", False)
        assert db.value("SELECT max(psi + unseen_share) FROM vkf_drift('m', 'mixed')") == 0
        assert db.row("SELECT version, rows_used FROM vkf_retrain('m')") == (2, 240)

    def test_an_exported_model(self, db, folder):
        db.execute("SELECT vkf_import('m', %s)", [(folder / "exported_model.json").read_text()])
        assert db.value(MEANING) == meaning(folder)

    def test_a_context(self, db, folder):
        stored = db.column(OBJECTS, [(folder / "context.txt").read_text()])
        assert len(stored) == 12 and stored == db.column(OBJECTS, [db.value(CONTEXT)])


@SINCE_2
def test_a_model_with_readings(db, folder):
    exported, expected = json.loads((folder / "readings.json").read_text())
    db.execute(KEPT)
    db.execute("SELECT vkf_import('m', %s)", [json.dumps(exported)])
    assert db.value(MEANING_OF_READINGS) == expected


@SINCE_2
def test_a_context_with_readings(db, folder):
    db.execute(KEPT)
    stored = (folder / "context_of_readings.txt").read_text()
    number = db.value("SELECT format FROM vkf_context_info(%s::text::vkf_context)", [stored])
    assert number == int(folder.name)
    objects = db.column(OBJECTS, [stored])
    assert len(objects) == 12 and objects == db.column(OBJECTS, [db.value(CONTEXT_OF_READINGS)])


@SINCE_2
def test_models_of_a_quantity(db, folder):
    db.execute(COUNTS)
    restore(db, folder / "quantities.tsv")
    expected = json.loads((folder / "quantities.json").read_text())
    assert db.value(MEANING_OF_QUANTITIES) == expected
    assert db.row("SELECT version, rows_used FROM vkf_retrain('m')") == (len(expected) + 1, 360)


@SINCE_3
def test_a_model_of_formatted_columns_that_refuses_new_labels(db, folder):
    exported, values = json.loads((folder / "formatted.json").read_text())
    db.execute(FORMATTED)
    db.execute("SELECT vkf_import('m', %s)", [json.dumps(exported)])
    assert db.value(MEANING_OF_FORMATTED) == values
    assert values[0] is not None and values[-1] is None


@SINCE_3
def test_a_model_of_related_tables(db, folder):
    exported, expected = json.loads((folder / "related.json").read_text())
    create_shop(db)
    db.execute("SELECT vkf_import('m', %s)", [json.dumps(exported)])
    assert chances(db)[:60] == expected


def test_what_is_written_has_the_current_format(db):
    exported = (CURRENT / "exported_model.json").read_text()
    db.execute("SELECT vkf_import('m', %s)", [exported])
    assert db.value("SELECT vkf_export('m')") == json.loads(exported)
    assert db.value(f"SELECT format FROM vkf_context_info(({CONTEXT}))") == int(CURRENT.name)
    assert db.value(CONTEXT) == (CURRENT / "context.txt").read_text().strip()
