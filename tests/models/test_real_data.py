"""Quality floors on public data sets, with the folds that come with them."""

import os
import pathlib

import pytest

DATA = os.environ.get("VKF_DATA")
NAMES = sorted(path.stem for path in pathlib.Path(DATA).glob("*.csv")) if DATA else ["none"]


def cross_validate(db, name, options=""):
    """The mean accuracy, and the most hypotheses of a fold."""
    accuracies, sizes = [], []
    for fold in range(5):
        db.execute(
            f"CREATE OR REPLACE VIEW {name}_part AS SELECT * FROM {name} WHERE fold <> {fold}"
        )
        train = (
            f"SELECT hypotheses FROM vkf_train('{name}_model', '{name}_part', 'class', "
            f"exclude => '{{fold}}'{options})"
        )
        sizes.append(db.value(train))
        right = f"vkf_predict('{name}_model', t.*) IS NOT DISTINCT FROM class"
        accuracies.append(
            db.value(f"SELECT avg(({right})::int)::float8 FROM {name} t WHERE fold = {fold}")
        )
    return sum(accuracies) / 5, max(sizes)


@pytest.mark.parametrize(
    ("name", "floor", "most_rules"),
    [("mushroom", 1, 25), ("tic_tac_toe", 0.99, 25), ("adult", 0.865, 5000)],
)
def test_the_default_method(db, name, floor, most_rules):
    db.load(name)
    accuracy, rules = cross_validate(db, name)
    assert accuracy >= floor
    assert rules <= most_rules


def test_the_classic_method_on_mushroom(db):
    db.load("mushroom")
    accuracy, _ = cross_validate(
        db, "mushroom", ", method => 'classic', positive => 'edible', hypotheses => 2000"
    )
    assert accuracy >= 0.999
    contained = """
        WITH encoded AS MATERIALIZED (SELECT vkf_encode('mushroom_model', m.*) AS bits
        FROM mushroom_part m WHERE class <> 'edible')
        SELECT count(*) FROM vkf_rules('mushroom_model'), encoded WHERE bits & intent = intent
    """
    assert db.value(contained) == 0


@pytest.mark.parametrize("name", NAMES)
def test_every_set_trains_and_predicts_with_default_options(module_db, name):
    module_db.load(name)
    module_db.execute(f"SELECT vkf_train('{name}_model', '{name}', 'class')")
    accuracy = module_db.value(
        f"SELECT avg((vkf_predict('{name}_model', t.*) = class::text)::int)::float8 FROM {name} t"
    )
    majority = module_db.value(
        f"SELECT max(n)::float8 / sum(n) FROM (SELECT count(*) n FROM {name} GROUP BY class) s"
    )
    assert accuracy > majority
    assert accuracy == pytest.approx(
        module_db.value(f"SELECT accuracy FROM vkf_evaluate('{name}_model', '{name}')")
    )
