"""labelme, Hugging Face, and the benchmarks for tracking, crowds and aerial photos."""

import json
from io import BytesIO

import numpy as np
import scipy.io

from tests.datasets.layouts.base import PERSON, LabelledSplit, with_images
from tests.helpers import put


def _lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def labelme_json(*shapes, size=(96, 64)):
    """Each shape is a label, a type and points."""
    drawn = [
        {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}}
        for label, kind, points in shapes
    ]
    stated = {"imagePath": "..\\old\\name.jpg", "imageData": None, "imageHeight": size[1], "imageWidth": size[0]}
    return {"version": "5.4.1", "flags": {}, "shapes": drawn, **stated}


def labelme(root):
    shapes = [
        ("person", "rectangle", [[36, 56], [12, 8]]),  # dragged from the lower right
        ("car", "polygon", [[40, 10], [60, 5], [50, 30]]),
        ("ball", "circle", [[70, 40], [73, 44]]),
    ]
    put(root / "a.json", labelme_json(*shapes))
    objects = [PERSON, ("car", 40, 5, 60, 30), ("ball", 65, 35, 75, 45)]
    return with_images(root, {"a.jpg": LabelledSplit(None, objects), "b.jpg": LabelledSplit(None, [])})


def mot17(root):
    folder, sequence = "train/MOT17-02-DPM", {"sequence": "MOT17-02-DPM"}
    put(root / folder / "gt/gt.txt", "1,2,12,8,24,48,1,1,0.5\n1,3,60,2,30,10,0,7,1\n")
    put(root / folder / "det/det.txt", "1,-1,11,9,20,40,2.3\n")
    put(root / folder / "seqinfo.ini", "[Sequence]\nname=MOT17-02-DPM\nimDir=img1\nseqLength=2\n")
    walking = {"track_id": 2, "visible": 0.5, "occluded": True}
    standing = {"track_id": 3, "visible": 1, "occluded": False, "original_class": "static person"}
    expected = {
        f"{folder}/img1/000001.jpg": LabelledSplit(
            "train", [("pedestrian", *PERSON[1:], walking)], [("pedestrian", 60, 2, 90, 12, standing)], sequence
        ),
        f"{folder}/img1/000002.jpg": LabelledSplit("train", [], [], sequence),
    }
    return with_images(root, expected, "test/MOT17-01-DPM/img1/000001.jpg")


def crowdhuman(root):
    person = {"tag": "person", "fbox": [12, 8, 24, 48], "vbox": [12, 8, 24, 24], "hbox": [20, 8, 8, 8], "extra": {}}
    crowd = {"tag": "mask", "fbox": [60, 2, 30, 10], "extra": {"ignore": 1}}
    put(root / "annotation_val.odgt", _lines({"ID": "273271,c9db000d5146c15", "gtboxes": [person, crowd]}))
    found = LabelledSplit(
        "val", [(*PERSON, {"visible": 0.5, "occluded": True})], [("person", 60, 2, 90, 12, {"original_class": "mask"})]
    )
    return with_images(root, {"Images/273271,c9db000d5146c15.jpg": found})


def dota(root):
    rows = "50 10 70 20 60 40 40 30 ship 0\n5 5 9 5 9 9 5 9 small vehicle 0\n"
    put(root / "train/labelTxt/P0001.txt", f"imagesource:GoogleEarth\ngsd:0.14\n{rows}")
    objects = [("ship", 40, 10, 70, 40), ("small vehicle", 5, 5, 9, 9)]
    about = {"imagesource": "GoogleEarth", "gsd": "0.14"}
    return with_images(root, {"train/images/P0001.png": LabelledSplit("train", objects, [], about)})


def hugging_face(root):
    features = [
        {"name": "label", "dtype": {"class_label": {"names": ["sunny", "rainy"]}}},
        {"name": "objects", "sequence": [{"name": "category", "dtype": {"class_label": {"names": ["car", "person"]}}}]},
    ]
    put(root / "README.md", f"---\ndataset_info:\n  features: {json.dumps(features)}\n---\n# Streets\n")
    objects = {"bbox": [[12, 8, 24, 48]], "category": [1]}
    put(root / "train/metadata.jsonl", _lines({"file_name": "a.jpg", "objects": objects}))
    put(root / "test/metadata.jsonl", _lines({"file_name": "a.jpg", "objects": {"bbox": [], "category": []}}))
    return with_images(root, {"train/a.jpg": LabelledSplit("train", [PERSON]), "test/a.jpg": LabelledSplit("test", [])})


def penn_fudan(root):
    box = 'Bounding box for object 1 "PASpersonWalking" (Xmin, Ymin) - (Xmax, Ymax) : (13, 9) - (36, 56)'
    put(root / "Annotation/FudanPed00001.txt", f"# Compatible with PASCAL Annotation Version 1.00\n{box}\n")
    put(root / "PedMasks/FudanPed00001_mask.png", np.pad(np.ones((48, 24), np.uint8), ((8, 8), (12, 60))))
    return with_images(root, {"PNGImages/FudanPed00001.png": LabelledSplit(None, [PERSON])})


_FRAME = "leftImg8bit/val/lindau/lindau_000001_000019_leftImg8bit.png"
_CITY = {"city": "lindau", "sequence": "lindau_000001"}


def cityscapes(root):
    outline = [[12, 8], [36, 8], [30, 56]]
    drawn = [{"label": label, "polygon": outline} for label in ("road", "person", "cargroup")]
    put(
        root / "gtFine/val/lindau/lindau_000001_000019_gtFine_polygons.json",
        {"imgHeight": 64, "imgWidth": 96, "objects": drawn},
    )
    return with_images(root, {_FRAME: LabelledSplit("val", [PERSON], [("car", *PERSON[1:])], _CITY)})


def citypersons_mat(root):
    rows = np.array([[1, 12, 8, 24, 48, 24000, 12, 8, 24, 24], [5, 60, 2, 30, 10, 0, 60, 2, 30, 10]], np.uint16)
    frames = np.empty((1, 1), object)
    frames[0, 0] = {"cityname": "lindau", "im_name": _FRAME.rpartition("/")[2], "bbs": rows}
    scipy.io.savemat(file := BytesIO(), {"anno_val_aligned": frames})
    put(root / "annotations/anno_val.mat", b"MATLAB 5.0 MAT-file".ljust(116) + file.getvalue()[116:])  # without a date
    person = "pedestrian", *PERSON[1:], {"visible": 0.5, "occluded": True}
    group = "pedestrian", 60, 2, 90, 12, {"original_class": "person group"}
    return with_images(root, {_FRAME: LabelledSplit("val", [person], [group], _CITY)})
