"""The driving benchmarks, which each have a format of their own."""

import numpy as np
from scipy.io import savemat

from tests.datasets.layouts.base import LabelledSplit, with_images
from tests.helpers import put, put_images
from weathersyn.datasets.model import ANY_CLASS


def bdd_box(category, x1, y1, x2, y2, **flags):
    flags = {"occluded": False, "truncated": False, "trafficLightColor": "none", **flags}
    return {"id": "0", "category": category, "attributes": flags, "box2d": {"x2": x2, "y1": y1, "x1": x1, "y2": y2}}


LANE = {"id": 7, "category": "lane", "poly2d": [{"vertices": [[1, 2], [3, 4]], "types": "LL", "closed": False}]}
NIGHT = {"weather": "rainy", "scene": "city street", "timeofday": "night"}
DAY = {"weather": "clear", "scene": "highway", "timeofday": "daytime"}


def _bdd(root, person, bicycle):
    """The frames of each split, and what they mean."""
    objects = [bdd_box(person, 12, 8, 36, 56.5, occluded=True), LANE, bdd_box(bicycle, 40, 30, 60, 60, truncated=True)]
    ignored = [bdd_box("other person", 1, 2, 9, 20), bdd_box("trailer", 70, 2, 90, 20)]
    frames = {
        "train": [("0a-01", DAY, objects), ("0a-02", DAY, None)],
        "val": [("b1-01", NIGHT, objects + ignored), ("b1-02", DAY, [bdd_box("car", 5, 5, 50, 50)])],
    }
    found = [("pedestrian", 12, 8, 36, 56.5, {"occluded": True}), ("bicycle", 40, 30, 60, 60, {"truncated": True})]
    regions = [
        ("pedestrian", 1, 2, 9, 20, {"original_class": "other person"}),
        ("truck", 70, 2, 90, 20, {"original_class": "trailer"}),
    ]
    expected = {
        "images/100k/train/0a-01.jpg": LabelledSplit("train", found, [], DAY),
        "images/100k/train/0a-02.jpg": LabelledSplit("train", [], [], DAY),
        "images/100k/val/b1-01.jpg": LabelledSplit("val", found, regions, NIGHT),
        "images/100k/val/b1-02.jpg": LabelledSplit("val", [("car", 5, 5, 50, 50)], [], DAY),
    }
    others = "images/10k/train/0a-01.jpg", "images/100k/test/ca-01.jpg", "labels/drivable/masks/val/b1-01.png"
    return frames, with_images(root, expected, *others)


def _bdd_list(frames):
    return [{"name": f"{n}.jpg", "attributes": a, "timestamp": 10000, "labels": labels} for n, a, labels in frames]


def bdd_2020(root):
    splits, expected = _bdd(root, "pedestrian", "bicycle")
    for split, frames in splits.items():
        put(root / f"labels/det_20/det_{split}.json", _bdd_list(frames))
        put(root / f"labels/lane/polygons/lane_{split}.json", _bdd_list((n, a, [LANE]) for n, a, _ in frames))
    return expected


def bdd_2018(root):
    splits, expected = _bdd(root, "person", "bike")
    for split, frames in splits.items():
        put(root / f"labels/bdd100k_labels_images_{split}.json", _bdd_list(frames))
    return expected


def bdd_per_image(root):
    splits, expected = _bdd(root, "person", "bike")
    for split, frames in splits.items():
        for name, attributes, labels in frames:
            content = {
                "name": name,
                "frames": [{"timestamp": 10000, "objects": labels or []}],
                "attributes": attributes,
            }
            put(root / f"labels/100k/{split}/{name}.json", content)
    return expected


def ecp(root):
    def node(identity, x0, y0, x1, y1, tags=(), children=()):
        return {"identity": identity, "x0": x0, "y0": y0, "x1": x1, "y1": y1, "tags": tags, "children": children}

    def frame(*children):
        return {"identity": "frame", "imagewidth": 96, "imageheight": 64, "tags": [], "children": children}

    tags = ["occluded>40", "truncated >10"]
    crowded = frame(
        node("pedestrian", 12, 8, 36, 56, tags) | {"Orient": 90.0},
        node("rider", 40, 8, 50, 40, children=[node("bicycle", 38, 25, 60, 50)]),
        node("person-group-far-away", 60, 2, 90, 12),
        node("pedestrian", 70, 30, 90, 40, ["sitting-lying"]),
    )
    alone = frame(node("pedestrian", 1, 2, 9, 20))
    put(root / "day/labels/val/roma/roma_00001.json", crowded)
    put(root / "night/labels/val/roma/roma_00001.json", alone)
    wrapped = {"identity": "seqlist", "children": {"identity": "seq", "children": alone}}
    put(root / "day/labels/train/roma/roma_00001.json", wrapped)
    wrapped = {"@converter": "x", "identity": "seqlist", "children": [{"identity": "seq", "children": [frame()]}]}
    put(root / "day/labels/train/brno/brno_00002.json", wrapped)
    levels = {"tags": tags, "occluded": True, "occlusion": 0.4, "truncated": True, "truncation": 0.1}
    day, one = {"city": "roma", "timeofday": "day"}, [("pedestrian", 1, 2, 9, 20)]
    expected = {
        "day/img/val/roma/roma_00001.png": LabelledSplit(
            "val",
            [("pedestrian", 12, 8, 36, 56, levels), ("rider", 40, 8, 50, 40, {"rides": ["bicycle"]})],
            [
                ("pedestrian", 60, 2, 90, 12, {"original_class": "person-group-far-away"}),
                ("pedestrian", 70, 30, 90, 40, {"tags": ["sitting-lying"]}),
            ],
            day,
        ),
        "night/img/val/roma/roma_00001.png": LabelledSplit("val", one, [], day | {"timeofday": "night"}),
        "day/img/train/roma/roma_00001.png": LabelledSplit("train", one, [], day),
        "day/img/train/brno/brno_00002.png": LabelledSplit("train", [], [], day | {"city": "brno"}),
    }
    return with_images(root, expected, "day/img/test/roma/roma_00001.png")


def citypersons(root):
    def item(label, whole, seen=None):
        return {"instanceId": 24000, "bbox": whole, "bboxVis": seen or whole, "label": label}

    objects = [
        item("pedestrian", [12, 8, 24, 48], [12, 8, 24, 12]),
        item("ignore", [40, 2, 10, 10]),
        item("person group", [60, 2, 30, 10]),
    ]
    for place, content in {"val/lindau/lindau_000000_000019": objects, "train/ulm/ulm_000003_000019": []}.items():
        size = {"imgHeight": 64, "imgWidth": 96}
        put(root / f"gtBboxCityPersons/{place}_gtBboxCityPersons.json", size | {"objects": content})
        put(root / f"gtFine/{place}_gtFine_polygons.json", size | {"objects": [{"label": "sky", "polygon": [[0, 0]]}]})
        put_images(root, f"gtFine/{place}_gtFine_color.png")
    expected = {
        "leftImg8bit/val/lindau/lindau_000000_000019_leftImg8bit.png": LabelledSplit(
            "val",
            [("pedestrian", 12, 8, 36, 56, {"visible": 0.25, "occluded": True})],
            [
                (ANY_CLASS, 40, 2, 50, 12, {"original_class": "ignore"}),
                ("pedestrian", 60, 2, 90, 12, {"original_class": "person group"}),
            ],
            {"city": "lindau", "sequence": "lindau_000000"},
        ),
        "leftImg8bit/train/ulm/ulm_000003_000019_leftImg8bit.png": LabelledSplit(
            "train", [], [], {"city": "ulm", "sequence": "ulm_000003"}
        ),
    }
    return with_images(root, expected, "leftImg8bit/test/bonn/bonn_000000_000019_leftImg8bit.png")


def kitti(root):
    rest = "1.89 0.48 1.20 1.84 1.47 8.41 0.01"
    dont_care = "DontCare -1 -1 -10 60.00 2.00 90.00 12.00 -1 -1 -1 -1000 -1000 -1000 -10"
    put(root / "training/label_2/000000.txt", f"Pedestrian 0.25 2 -0.20 12.50 8.00 36.00 56.00 {rest}\n{dont_care}\n")
    put(root / "training/label_2/000001.txt", f"Car 0.00 0 1.85 5.00 5.00 50.00 50.00 {rest}\n")
    for half in ("training", "testing"):
        for frame in ("000000", "000001"):
            put(root / f"{half}/calib/{frame}.txt", f"P0:{' 7.070493000000e+02' * 12}\nR0_rect:{' 1.0e-02' * 9}\n")
    hidden = {"truncated": True, "truncation": 0.25, "occluded": True, "occlusion_level": "largely"}
    expected = {
        "training/image_2/000000.png": LabelledSplit(
            "train",
            [("Pedestrian", 12.5, 8, 36, 56, hidden)],
            [(ANY_CLASS, 60, 2, 90, 12, {"original_class": "DontCare"})],
        ),
        "training/image_2/000001.png": LabelledSplit("train", [("Car", 5, 5, 50, 50)]),
    }
    return with_images(root, expected, "testing/image_2/000000.png", "training/image_3/000000.png")


def detrac(root):
    expected = {}
    region = '<ignored_region><box left="60" top="2" width="30.5" height="10"/></ignored_region>'
    for split, video, left, weather, regions in (
        ("Train", "MVI_20011", 10, "sunny", region),
        ("Train", "MVI_20012", 20, "night", ""),
        ("Train", "MVI_20013", 30, "night", ""),  # whose frames were not downloaded
        ("Test", "MVI_39031", 40, "rainy", region),
    ):
        frames = "".join(
            f'<frame density="1" num="{n}"><target_list>\n<target id="1"><box left="{left + n}" top="8" width="20.5" '
            'height="30"/><attribute orientation="18.4" truncation_ratio="0.1" vehicle_type="van"/>'
            '<occlusion><region_overlap left="1" top="1" width="2" height="2"/></occlusion></target>'
            "</target_list></frame>\n"
            for n in (1, 2)
        )
        header = f'<sequence name="{video}"><sequence_attribute camera_state="stable" sence_weather="{weather}"/>'
        put(root / f"DETRAC-{split}-Annotations-XML/{video}.xml", f"{header}{regions}\n{frames}</sequence>")
        for n in (1, 2) if video != "MVI_20013" else ():
            expected[f"Insight-MVT_Annotation_{split}/{video}/img{n:05d}.jpg"] = LabelledSplit(
                split.lower(),
                [("van", left + n, 8, left + n + 20.5, 38, {"truncated": True, "truncation": 0.1, "occluded": True})],
                [(ANY_CLASS, 60, 2, 90.5, 12)] if regions else [],
                {"sequence": video, "camera_state": "stable", "weather": weather},
            )
    return with_images(root, expected)


def _caltech(name_of):
    hidden = [("person", 12, 8, 36, 56, {"occluded": True, "visible": 0.5})]
    group = [("person", 60, 2, 90, 12, {"original_class": "people"})]
    return {
        name_of("set00", 29): LabelledSplit("train", [("person", 1, 2, 9, 20)], [], {"sequence": "set00_V000"}),
        name_of("set06", 29): LabelledSplit("test", hidden, group, {"sequence": "set06_V000"}),
        name_of("set06", 59): LabelledSplit("test", [], [], {"sequence": "set06_V000"}),
    }


def caltech_text(root):
    for frame, rows in {
        "set00_V000_I00029": "person 1 2 8 18 0 0 0 0 0 0 0\n",
        "set06_V000_I00029": "person 12 8 24 48 1 12 8 24 24 0 0\npeople 60 2 30 10 0 0 0 0 0 0 0\n",
        "set06_V000_I00059": "",
    }.items():
        put(root / f"annotations/{frame}.txt", f"% bbGt version=3\n{rows}")
    return with_images(root, _caltech(lambda set_, frame: f"images/{set_}_V000_I{frame:05d}.jpg"))


def put_vbb(path, length, labels, objects, compressed=True):
    """`objects` gives a frame's (id, pos, posv, occl). MATLAB stores a frame without any as an empty matrix."""
    fields = [(name, object) for name in ("id", "pos", "posv", "occl", "lock")]
    lists = np.empty((1, length), object)
    for frame in range(length):
        rows = [(*row, 0) for row in objects.get(frame, [])]
        lists[0, frame] = np.array([rows], fields) if rows else np.zeros((0, 0))
    path.parent.mkdir(parents=True, exist_ok=True)
    video = {"nFrame": length, "objLists": lists, "maxObj": len(labels), "objLbl": np.array([labels], object)}
    savemat(path, {"A": video, "vers": 1.4}, appendmat=False, do_compression=compressed)


def caltech_vbb(root):
    unseen = [0, 0, 0, 0]
    put_vbb(root / "annotations/set00/V000.vbb", 30, ["person"], {29: [(1, [1, 2, 8, 18], unseen, 0)]})
    both = [(2, [12.0, 8, 24, 48], [12, 8, 24, 24], 1), (1, [60, 2, 30, 10], unseen, 0)]
    put_vbb(root / "annotations/set06/V000.vbb", 60, ["people", "person"], {28: both[:1], 29: both})
    return with_images(root, _caltech(lambda set_, frame: f"images/{set_}/V000/I{frame:05d}.jpg"))
