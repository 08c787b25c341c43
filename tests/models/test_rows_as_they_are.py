"""Whatever a source's rows look like, all are learned from, and the reported score holds."""

import os
from math import hypot

import pytest

from support.worlds import World

WORLDS = int(os.environ.get("VKF_WORLDS", 80))
SCORES = "SELECT header #> '{training, evidence, scores}' FROM m WHERE id = 0"


def measure(db, world):
    """Checks what must hold in every world, and returns the score's distance from a fresh one."""
    world.create(db)
    db.execute("DROP TABLE IF EXISTS m")
    is_class = "class" in world.target
    task = "classification" if is_class else "regression"
    result = db.row("SELECT * FROM vkf_train('m', 'source', 'y', task => %s)", [task])
    actual = "y::integer" if is_class else "y"
    predicted = "vkf_predict_proba('m', s.*, true)" if is_class else "vkf_predict_value('m', s.*)"
    rows, mean, error, mean_prediction = db.row(f"""
        SELECT count(*), avg({actual})::float8, stddev({actual}) / sqrt(count(DISTINCT id)),
            avg({predicted})
        FROM source s WHERE y IS NOT NULL""")
    assert result.rows_used == rows, world
    assert mean_prediction == pytest.approx(mean, abs=2 * error), world

    [score] = (it for it in db.value(SCORES) if it["metric"] == result.metric)
    parts = db.column(f"""
        SELECT (vkf_metrics({"y" if is_class else "y::float8"}, {predicted})).{result.metric}
        FROM fresh s GROUP BY ROLLUP (mod(id, 10)) ORDER BY mod(id, 10) NULLS FIRST""")
    fresh, *parts = parts
    noise = hypot(score["error"], hypot(*(it - fresh for it in parts)) / len(parts))
    assert fresh < result.baseline or result.score > result.baseline - 3 * noise, world
    # Nobody minds a gap in the third digit, where a nearly perfect score has no noise.
    return abs(result.score - fresh) / max(noise, 0.002)


def test_in_generated_worlds(db):
    distances = {world: measure(db, world) for world in map(World.draw, range(WORLDS))}
    far = {world: round(errors, 1) for world, errors in distances.items() if errors > 3}
    print(f"{len(far)} of {WORLDS} scores are over three errors off:", *far.items(), sep="\n")
    assert len(far) <= 0.05 * WORLDS
