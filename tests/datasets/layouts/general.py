"""COCO, YOLO, VOC and CVAT, as benchmarks and labelling tools lay them out."""

from tests.datasets.layouts.base import PERSON, PERSON_ROW, LabelledSplit, with_images
from tests.helpers import coco_json, put, voc_xml


def coco_2017(root):
    categories = (1, "person"), (3, "car"), (90, "toothbrush")
    for split, images in {
        "train": {"009.jpg": [(3, 5, 5, 45, 45)], "025.jpg": []},
        "val": {"139.jpg": [(1, 12, 8, 24, 48), (1, 60, 2, 30, 10)]},
    }.items():
        content = coco_json(images, categories)
        put(root / f"annotations/captions_{split}2017.json", {**content, "annotations": [{"caption": "A street."}]})
        put(root / f"annotations/person_keypoints_{split}2017.json", {**content, "annotations": []})
        if split == "val":
            content["annotations"][1] |= {
                "iscrowd": 1,
                "segmentation": {"counts": [64 * 60 + 2, *[10, 54] * 29, 10, 52 + 64 * 6], "size": [64, 96]},
            }
        put(root / f"annotations/instances_{split}2017.json", content)
    test = coco_json({"001.jpg": []}, categories)
    put(root / "annotations/image_info_test2017.json", {key: test[key] for key in ("images", "categories")})
    expected = {
        "train2017/009.jpg": LabelledSplit("train", [("car", 5, 5, 50, 50)]),
        "train2017/025.jpg": LabelledSplit("train", []),
        "val2017/139.jpg": LabelledSplit("val", [PERSON], [("person", 60, 2, 90, 12)]),
    }
    return with_images(root, expected, "test2017/001.jpg", "annotations/panoptic_val2017/139.png")


def roboflow_json(images):
    content = coco_json(images, ((0, "street"), (1, "car"), (2, "person")))
    for category in content["categories"]:
        category["supercategory"] = "street" if category["id"] else "none"
    return content


def roboflow_coco(root):
    put(root / "README.roboflow.txt", "The dataset includes 2 images.\n")
    put(root / "train/_annotations.coco.json", roboflow_json({"a_jpg.rf.01.jpg": [(1, 5, 5, 45, 45)]}))
    put(root / "valid/_annotations.coco.json", roboflow_json({"b_jpg.rf.02.jpg": [(2, 12, 8, 24, 48)]}))
    expected = {
        "train/a_jpg.rf.01.jpg": LabelledSplit("train", [("car", 5, 5, 50, 50)]),
        "valid/b_jpg.rf.02.jpg": LabelledSplit("val", [PERSON]),
    }
    return with_images(root, expected)


def label_studio_coco(root):
    images = {r"..\..\label-studio\media\upload\5\adfd11f2-1.png": [(0, 12, 8, 24, 48)], "images/0b-2.png": []}
    put(root / "result.json", coco_json(images, ((0, "person"), (1, "car"))))
    return with_images(
        root, {"images/adfd11f2-1.png": LabelledSplit(None, [PERSON]), "images/0b-2.png": LabelledSplit(None, [])}
    )


def label_studio_yolo(root):
    put(root / "classes.txt", "car\nperson\n")
    put(root / "notes.json", {"categories": [{"id": 0, "name": "car"}, {"id": 1, "name": "person"}], "info": {}})
    put(root / "labels/adfd11f2-1.txt", f"1 {PERSON_ROW}")
    return with_images(root, {"images/adfd11f2-1.png": LabelledSplit(None, [PERSON])})


def roboflow_yolo(root):
    put(root / "data.yaml", "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['car', 'person']\n")
    put(root / "train/labels/a_jpg.rf.01.txt", "0 0.125 0.125 0.5 0.25 0.25 0.75 0.125 0.5")
    put(root / "valid/labels/b_jpg.rf.02.txt", f"1 {PERSON_ROW}")
    expected = {
        "train/images/a_jpg.rf.01.jpg": LabelledSplit("train", [("car", 12, 8, 48, 48)]),
        "valid/images/b_jpg.rf.02.jpg": LabelledSplit("val", [PERSON]),
    }
    return with_images(root, expected)


def ultralytics(root):
    put(root / "data.yaml", "path: D:\\sets\\mine\ntrain: images\\train\nval: images/val\nnames: {0: car, 1: person}\n")
    put(root / "labels/train/1.txt", f"0 {PERSON_ROW}")
    put(root / "labels/val/1.txt", f"1 {PERSON_ROW}")
    put(root / "labels/val/3.txt", "")
    expected = {
        "images/train/1.jpg": LabelledSplit("train", [("car", *PERSON[1:])]),
        "images/train/2.jpg": LabelledSplit("train", []),
        "images/val/1.jpg": LabelledSplit("val", [PERSON]),
        "images/val/3.jpg": LabelledSplit("val", []),
    }
    return with_images(root, expected)


def darknet(root):
    put(root / "obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n")
    put(root / "obj.names", "car\nperson\n")
    for stem, listing in (("a", "train"), ("b", "test")):
        put(root / f"{listing}.txt", f"data/obj/{stem}.jpg\n")
        put(root / f"obj/{stem}.txt", f"1 {PERSON_ROW}")
    return with_images(
        root, {"obj/a.jpg": LabelledSplit("train", [PERSON]), "obj/b.jpg": LabelledSplit("val", [PERSON])}
    )


def voc_devkit(root):
    year = root / "VOC2012"
    head = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
    put(year / "Annotations/2007_01.xml", voc_xml([PERSON], extra=f"<difficult>0</difficult>{head}"))
    put(year / "Annotations/2007_02.xml", voc_xml([PERSON], extra="<truncated>1</truncated><occluded>1</occluded>"))
    put(year / "Annotations/2007_03.xml", voc_xml([PERSON]))  # of which only the mask is here
    lists = {"train": "2007_01\n", "val": "2007_02\n", "trainval": "2007_01\n2007_02\n", "dog_val": "2007_01 -1\n"}
    for name, text in lists.items():
        put(year / f"ImageSets/Main/{name}.txt", text)
    put(year / "ImageSets/Segmentation/val.txt", "2007_01\n")
    expected = {
        "VOC2012/JPEGImages/2007_01.jpg": LabelledSplit("train", [PERSON]),
        "VOC2012/JPEGImages/2007_02.jpg": LabelledSplit("val", [(*PERSON, {"truncated": True, "occluded": True})]),
    }
    return with_images(root, expected, *(f"VOC2012/SegmentationClass/2007_0{n}.png" for n in (1, 3, 4)))


def rtts(root):
    for stem, name in (("AM_Bing_211", "person"), ("BD_Baidu_486", "car")):
        put(root / f"Annotations/{stem}.xml", voc_xml([(name, *PERSON[1:])]))
    put(root / "ImageSets/Main/test.txt", "AM_Bing_211\r\nBD_Baidu_486\r\n")
    expected = {
        "JPEGImages/AM_Bing_211.png": LabelledSplit("test", [PERSON]),
        "JPEGImages/BD_Baidu_486.png": LabelledSplit("test", [("car", *PERSON[1:])]),
    }
    return with_images(root, expected)


def dawn(root):
    put(root / "Fog/Fog_PASCAL_VOC/001.xml", voc_xml([PERSON]))
    put(root / "Rain/Rain_PASCAL_VOC/001.xml", voc_xml([]))
    return with_images(root, {"Fog/001.jpg": LabelledSplit(None, [PERSON]), "Rain/001.jpg": LabelledSplit(None, [])})


_CVAT_LABELS = "<labels><label><name>person</name></label><label><name>fog</name><type>tag</type></label></labels>"
_CVAT_BOX = 'xtl="12.00" ytl="8.00" xbr="36.00" ybr="56.00"'


def cvat_project(root):
    put(
        root / "annotations.xml",
        f"<annotations><version>1.1</version><meta><project>{_CVAT_LABELS}</project></meta>\n"
        '<image id="0" name="1.jpg" subset="Train" width="96" height="64"><tag label="fog"/>\n'
        f'<box label="person" occluded="1" {_CVAT_BOX}><attribute name="age">child</attribute></box>\n'
        '<polygon label="person" occluded="0" points="40,10;60,5;50,30"/></image>\n'
        '<image id="1" name="1.jpg" subset="Validation" width="96" height="64">\n'
        '<box label="person" xtl="30" ytl="25" xbr="70" ybr="35" rotation="90"/>\n'
        '<ellipse label="person" cx="20" cy="20" rx="10" ry="10" rotation="45"/>\n'
        f'<box label="person" {_CVAT_BOX}><attribute name="iscrowd">true</attribute></box></image></annotations>',
    )
    first = [(*PERSON, {"age": "child", "occluded": True}), ("person", 40, 5, 60, 30)]
    expected = {
        "images/Train/1.jpg": LabelledSplit("train", first, [], {"tags": ["fog"]}),
        "images/Validation/1.jpg": LabelledSplit(
            "val", [("person", 45, 10, 55, 50), ("person", 10, 10, 30, 30)], [(*PERSON, {"iscrowd": True})]
        ),
    }
    return with_images(root, expected)


def _cvat_video(root, body):
    task = f"<id>4</id><name>clip</name><mode>interpolation</mode>{_CVAT_LABELS}"
    span = "<start_frame>0</start_frame><stop_frame>1</stop_frame>"
    size = "<original_size><width>96</width><height>64</height></original_size>"
    put(root / "annotations.xml", f"<annotations><meta><task>{task}{span}{size}</task></meta>\n{body}</annotations>")
    sequence = {"sequence": "annotations.xml:clip"}
    expected = {f"images/frame_00000{n}.PNG": LabelledSplit(None, [PERSON][n:], [], sequence) for n in (0, 1)}
    return with_images(root, expected)


def cvat_tracks(root):
    boxes = "".join(f'<box frame="{n}" keyframe="1" outside="{n}" occluded="0" {_CVAT_BOX}/>\n' for n in (0, 1))
    return _cvat_video(root, f'<track id="0" label="person">{boxes}</track>')


def cvat_frames(root):
    shapes = f'<box label="person" {_CVAT_BOX}/>', ""
    frames = (f'<image id="{n}" name="frame_00000{n}" width="96" height="64">{shapes[n]}</image>' for n in (0, 1))
    return _cvat_video(root, "\n".join(frames))
