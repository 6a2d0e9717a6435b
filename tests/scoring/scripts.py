"""The benchmarks' rules, one box at a time, as their scripts state them. Boxes are x, y, width and height."""

from math import exp, log

import numpy as np


def overlap(found, labelled, of_detection=False):
    across, down = (
        max(min(found[i] + found[i + 2], labelled[i] + labelled[i + 2]) - max(found[i], labelled[i]), 0) for i in (0, 1)
    )
    shared, own = across * down, found[2] * found[3]
    return shared and shared / (own if of_detection else own + labelled[2] * labelled[3] - shared)


def log_average_miss_rate(frames):
    """Each frame is its counted boxes, its ignored people, its ignore regions, and its detections with their scores."""
    outcomes = []
    for counted, people, regions, detections in frames:
        free = list(counted)
        for *box, score in sorted(detections, key=lambda row: -row[4]):
            best = max(free, key=lambda one: overlap(box, one), default=None)
            if best and overlap(box, best) >= 0.5:
                free.remove(best)
                outcomes.append((score, True))
            elif max([0, *(overlap(box, p) for p in people), *(overlap(box, r, True) for r in regions)]) < 0.5:
                outcomes.append((score, False))
    hits = np.array([hit for _, hit in sorted(outcomes, key=lambda outcome: -outcome[0])])
    recall, fppi = hits.cumsum() / sum(len(frame[0]) for frame in frames), (~hits).cumsum() / len(frames)
    return exp(np.mean([log(max(1 - recall[fppi <= x].max(initial=0), 1e-10)) for x in 10 ** np.arange(-2, 0.1, 0.25)]))


def citypersons(objects, detections, heights=(50, 1e9), visible=(0.65, 1e9)):
    """For each frame, its objects as class, box and visible share, and its detections."""
    frames = []
    for own, found in zip(objects, detections, strict=True):
        counted = [
            b
            for c, b, v in own
            if c == "pedestrian" and heights[0] <= b[3] <= heights[1] and visible[0] <= v <= visible[1]
        ]
        kept = [row for row in found if heights[0] / 1.25 <= row[3] < heights[1] * 1.25]
        frames.append((counted, [], [b for _, b, _ in own if not any(b is one for one in counted)], kept))
    return log_average_miss_rate(frames)


def ecp_reasonable(objects, detections, size):
    """For each frame, its objects as identity, box and tags, and its detections."""

    def clipped(x, y, width, height, *score):
        return max(x, 0), max(y, 0), min(x + width, size[0]) - max(x, 0), min(y + height, size[1]) - max(y, 0), *score

    frames = []
    for own, found in zip(objects, detections, strict=True):
        counted, people, regions = [], [], []
        for identity, box, tags in ((identity, clipped(*box), set(tags)) for identity, box, tags in own):
            if identity == "pedestrian" and box[3] >= 40 and tags <= {"occluded>10", "truncated>10", "depiction"}:
                counted.append(box)
            elif identity in ("pedestrian", "rider"):
                people.append(box)
            elif identity == "person-group-far-away" and "depiction" not in tags:
                regions.append(box)
        frames.append((counted, people, regions, [row for row in (clipped(*row) for row in found) if row[3] > 32]))
    return log_average_miss_rate(frames)


def voc(objects, detections):
    """The area under the curve and the mean at eleven recalls. An object is its box and whether it is difficult."""

    def in_pixels(box):
        return box[0], box[1], box[2] + 1, box[3] + 1

    taken, hits = set(), []
    for frame, box in sorted(((f, row) for f, rows in enumerate(detections) for row in rows), key=lambda x: -x[1][4]):
        overlaps = [overlap(in_pixels(box), in_pixels(labelled)) for labelled, _ in objects[frame]]
        best = int(np.argmax(overlaps)) if max(overlaps, default=0) >= 0.5 else None
        if best is None or not objects[frame][best][1]:
            hits.append(best is not None and (frame, best) not in taken)
            taken.add((frame, best))
    recall = np.cumsum(hits) / sum(not difficult for own in objects for _, difficult in own)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    area = np.diff(recall, prepend=0) @ np.maximum.accumulate(precision[::-1])[::-1]
    return area, np.mean([precision[recall >= step / 10].max(initial=0) for step in range(11)])
