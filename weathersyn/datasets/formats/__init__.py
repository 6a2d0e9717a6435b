"""Label formats, one a file. A file belongs to the first format here whose signature it matches."""

from weathersyn.datasets.formats import (
    bare,
    bdd,
    caltech,
    citypersons,
    cityscapes,
    coco,
    crowdhuman,
    cvat,
    detrac,
    dota,
    ecp,
    huggingface,
    kitti,
    labelme,
    mot,
    pascal1,
    voc,
    yolo,
)

_IN_JSON = labelme, coco, bdd, citypersons, cityscapes, ecp, huggingface, crowdhuman
_IN_XML = cvat, detrac, voc
_IN_TEXT = caltech, pascal1, mot, dota, kitti, yolo

FORMATS = {module.FORMAT.name: module.FORMAT for module in (*_IN_JSON, *_IN_XML, *_IN_TEXT, bare)}
