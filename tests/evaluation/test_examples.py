from types import SimpleNamespace

import numpy as np

from weathersyn.evaluation.examples import choose_frame, describe_frame, missed_objects
from weathersyn.scoring.tables import Detections, GroundTruth

CLASSES = ["person", "car"]
PICTURES = [SimpleNamespace(file_name=f"{number}.jpg", width=500, height=100) for number in range(4)]


def labels(*rows):
    """Each row is an image, a class, the left edge of a square and whether it is ignored."""
    image, label, left, ignore = np.array(rows).T
    boxes, zeros = np.array([[x, 0, 20, 20] for x in left], float), np.zeros(len(rows))
    return GroundTruth(image, label, boxes, ignore.astype(bool), zeros.astype(bool), zeros, zeros)


def test_a_frames_boxes_are_found_missed_or_false():
    truth = labels((1, 0, 0, 0), (1, 0, 50, 0), (1, 0, 100, 1), (1, 0, 150, 0), (1, 0, 300, 1), (0, 1, 0, 0))
    rows = {
        "hit": (1, 0, 1, 0.9),
        "the same object again": (1, 0, 2, 0.8),
        "under the threshold": (1, 0, 50, 0.1),
        "on an ignore region": (1, 0, 100, 0.9),
        "of the wrong class": (1, 1, 150, 0.7),
        "in another image": (0, 0, 50, 0.9),
    }
    image, label, left, score = map(np.array, zip(*rows.values(), strict=True))
    detections = Detections(image, label, np.array([[x, 0, 20, 20] for x in left], float), score)
    frame = describe_frame(PICTURES[1], 1, detections, truth, 0.25, CLASSES)
    assert frame.pop("image") == "1.jpg"
    assert {key: [(box["class"], box["bbox"][0]) for box in boxes] for key, boxes in frame.items()} == {
        "found": [("person", 1)],
        "missed": [("person", 50), ("person", 150)],
        "false": [("person", 2), ("car", 150)],
    }


def test_the_frame_is_neither_empty_nor_a_crowd():
    counts = {1: 1, 2: 6, 3: 20}
    truth = labels((0, 0, 0, 1), *((image, 0, 20 * n, 0) for image, count in counts.items() for n in range(count)))
    assert choose_frame(truth, PICTURES) == 2


def test_an_ignore_region_is_never_missed():
    truth = labels((0, 0, 0, 1), (1, 1, 0, 0), (2, 0, 0, 0))
    missed = missed_objects(truth, np.array([False, False, True]), PICTURES, CLASSES)
    assert missed == {"objects": 1, "examples": [{"image": "1.jpg", "bbox": [0, 0, 20, 20], "class": "car"}]}
