import numpy as np

from weathersyn.scoring.tables import Detections, GroundTruth


def _columns(rows):
    table = np.array(rows, float).reshape(-1, 7)
    return table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:6].copy(), table[:, 6].copy()


def detections_of(rows):
    """Rows of image, class, x, y, width, height and score."""
    return Detections(*_columns(rows))


def truth_of(rows, individual=0, occlusion=0.0, truncation=0.0):
    """Rows of image, class, x, y, width, height and whether it is ignored."""
    *where, ignore = _columns(rows)
    zeros = np.zeros(len(ignore))
    return GroundTruth(*where, ignore > 0, zeros + individual > 0, zeros + occlusion, zeros + truncation)
