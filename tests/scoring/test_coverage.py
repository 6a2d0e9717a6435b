import pytest

from tests.scoring.simulation import coverage


def test_intervals_cover_the_true_scores_about_95_times_in_100():
    covered = coverage(trials=300, scenes=150, resamples=300)
    assert len(covered) == 6
    assert covered == pytest.approx(dict.fromkeys(covered, 0.95), abs=0.04)
