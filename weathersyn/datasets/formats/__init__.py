"""Label formats, one a file. A file belongs to the first format here whose signature it matches."""

from weathersyn.datasets.formats import bare, coco, ecp, voc, yolo

FORMATS = {module.FORMAT.name: module.FORMAT for module in (coco, ecp, voc, yolo, bare)}
