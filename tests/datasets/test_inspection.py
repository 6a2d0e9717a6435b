from tests.datasets.layouts import driving
from tests.helpers import picture, put, put_images, street
from weathersyn import inspect


def test_counts_leave_out_ignore_regions(tmp_path):
    driving.bdd_2018(tmp_path)
    found = inspect(tmp_path)
    assert (found.format, found.images, found.boxes, found.ignored) == ("bdd", 4, 5, 2)
    assert found.classes == {"bicycle": 2, "car": 1, "pedestrian": 2, "truck": 0}
    assert found.splits == {"train": 2, "val": 2}
    assert found.box_sizes == {"small": 2, "medium": 3, "large": 0}
    assert (found.box_heights["min"], found.box_heights["max"]) == (30, 48.5)
    assert found.attributes["timeofday"] == {"daytime": 3, "night": 1}


def test_duplicates_and_leaks(tmp_path):
    for name, seed in {"train/a": 0, "train/b": 0, "train/c": 1, "test/c": 1, "train/d": 2, "train/e": 3}.items():
        put(tmp_path / f"{name}.jpg", picture(seed, 320, 240))
    put(tmp_path / "val/d_small.png", picture(2, 160, 120))
    put(tmp_path / "loose.jpg", picture(3, 320, 240), quality=40)
    put_images(tmp_path, "train/p_jpg.rf.1.jpg", "train/p_jpg.rf.2.jpg", "val/p_jpg.rf.3.jpg")
    by_name = [
        (
            "leak",
            f"train/p_jpg.rf.{n}.jpg: is in train and belongs to roboflow:p_jpg, as does val/p_jpg.rf.3.jpg in val",
        )
        for n in (1, 2)
    ]
    assert {(problem.kind, str(problem)) for problem in inspect(tmp_path).problems} == {
        ("duplicate", "train/b.jpg: is a duplicate of train/a.jpg"),
        ("near-duplicate", "loose.jpg: is a near-duplicate of train/e.jpg"),
        ("leak", "train/c.jpg: is in train and is a duplicate of test/c.jpg in test"),
        ("leak", "train/d.jpg: is in train and is a near-duplicate of val/d_small.png in val"),
        *by_name,
    }
    assert [(problem.kind, str(problem)) for problem in inspect(tmp_path, quick=True).problems] == by_name


def test_a_truncated_image_is_found_but_not_usable(tmp_path):
    image = street(tmp_path, 3) / "JPEGImages/s001.jpg"
    image.write_bytes(image.read_bytes()[:-400])
    found = inspect(tmp_path)
    assert (found.images, found.usable_images) == (3, 2)
    assert [(p.kind, p.file, p.boxes) for p in found.problems] == [("unreadable image", "JPEGImages/s001.jpg", 2)]
