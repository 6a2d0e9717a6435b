"""Label formats, one a file. A file belongs to the first format here whose signature it matches."""

from weathersyn.datasets.formats import bare, bdd, caltech, citypersons, coco, cvat, detrac, ecp, kitti, voc, yolo

_MODULES = (coco, bdd, citypersons, ecp, cvat, detrac, voc, caltech, kitti, yolo, bare)

FORMATS = {module.FORMAT.name: module.FORMAT for module in _MODULES}
