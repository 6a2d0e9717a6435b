"""Average precision against pycocotools."""

import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.scoring.tables import detections_of, truth_of
from weathersyn.scoring.bootstrap import resample
from weathersyn.scoring.condition import best_threshold, score_condition

CLASSES = ["a", "b", "c"]


def random_case(seed, images, most_detections):
    """Coarse grids make ties in score and in overlap, and areas on the borders of the size bands."""
    rng = np.random.default_rng(seed)
    objects, found = [(0, 0, 8, 8, 32, 32, False)], []
    for image in range(images):
        for _ in range(rng.choice([0, 1, 4, 12])):
            box = [*rng.integers(0, 12, 2) * 8, *rng.choice([8, 24, 32, 40, 96, 120], 2)]
            objects.append((image, rng.integers(2), *box, rng.random() < 0.15))
        own = [row for row in objects if row[0] == image]
        for _ in range(rng.choice([0, 3, most_detections])):
            near = (
                own[rng.integers(len(own))] if own and rng.random() < 0.7 else (image, rng.integers(3), 30, 30, 50, 50)
            )
            found.append((image, near[1], *np.abs(near[2:6] + rng.integers(-2, 3, 4) * 2), rng.integers(1, 20) / 20))
    return objects, [found[row] for row in rng.permutation(len(found))] or [(0, 2, 0, 0, 1, 1, 0.5)]


def pycocotools_scores(objects, found, images):
    def record(id, row):
        return {"id": id, "image_id": int(row[0]), "category_id": int(row[1]), "bbox": list(map(float, row[2:6]))}

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": id} for id in range(images)],
        "categories": [{"id": id} for id in range(len(CLASSES))],
        "annotations": [record(id, r) | {"area": r[4] * r[5], "iscrowd": int(r[6])} for id, r in enumerate(objects, 1)],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        oracle = COCOeval(truth, truth.loadRes([record(0, row) | {"score": row[6]} for row in found]), "bbox")
        oracle.evaluate()
        oracle.accumulate()
        oracle.summarize()
    return np.where(oracle.stats[:6] < 0, np.nan, oracle.stats[:6]), oracle.eval["precision"][:, :, :, 0, -1]


def our_stats(scored, column):
    return [scored.overall[key][column] for key in ("map", "map50", "ap75")] + [
        s["map"][column] for s in scored.sizes.values()
    ]


@given(st.integers(0, 10**6), st.integers(1, 8), st.sampled_from([10, 400]))
def test_equals_pycocotools(seed, images, most_detections):
    objects, found = random_case(seed, images, most_detections)
    stats, precision = pycocotools_scores(objects, found, images)
    scored = score_condition(detections_of(found), truth_of(objects), CLASSES, resample(images, 3, 0))
    np.testing.assert_allclose(our_stats(scored, 0), stats, atol=1e-9)
    present = [label for label in range(3) if precision[0, 0, label] >= 0]
    assert list(scored.classes) == [CLASSES[label] for label in present]
    for label in present:
        assert scored.classes[CLASSES[label]]["ap60"] == pytest.approx(precision[2, :, label].mean(), abs=1e-9)
    np.testing.assert_allclose(scored.precision_curve, precision[0][:, present].mean(axis=1), atol=1e-9)


@given(st.integers(0, 10**6))
def test_a_resample_equals_pycocotools_on_repeated_images(seed):
    objects, found = random_case(seed, 6, 10)
    found = [(*row[:6], (index + 1) / 1000) for index, row in enumerate(found)]  # only copies tie
    weights = resample(6, 1, seed)
    copies = list(enumerate(np.repeat(np.arange(6), weights[:, 1])))
    repeated = [[(new, *row[1:]) for new, old in copies for row in rows if row[0] == old] for rows in (objects, found)]
    if all(repeated):
        scored = score_condition(detections_of(found), truth_of(objects), CLASSES, weights)
        np.testing.assert_allclose(our_stats(scored, 1), pycocotools_scores(*repeated, 6)[0], atol=1e-9)


def test_precision_and_recall_at_a_threshold_worked_by_hand():
    truth = truth_of([(0, 0, x, 0, 10, 10, x == 80) for x in (0, 20, 40, 60, 80)])
    # A hit, the ignore region, a false alarm, a hit, and then three false alarms and a hit below 0.5.
    places = {0.9: 0, 0.8: 80, 0.7: 200, 0.6: 20, 0.4: 220, 0.3: 240, 0.2: 260, 0.1: 40}
    found = detections_of([(0, 0, x, 0, 10, 10, score) for score, x in places.items()])
    scored = score_condition(found, truth, ["a"], resample(1, 0, 0), threshold=0.5)
    assert [scored.overall[key][0] for key in ("precision", "recall", "f1")] == pytest.approx([2 / 3, 2 / 4, 4 / 7])
    assert scored.found.tolist() == [True, True, False, False, False]
    assert best_threshold(found, truth) == 0.6  # F1 is 4/7 there, and 6/11 at 0.1


def test_no_detections_score_zero():
    scored = score_condition(detections_of([]), truth_of([(0, 0, 0, 0, 50, 60, False)]), ["person"], resample(1, 2, 0))
    assert not np.any(list(scored.overall.values()))
