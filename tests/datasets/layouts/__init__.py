"""Each benchmark's and tool's folder tree in miniature, with the files that lie around the labels in a real one.

A function writes its tree and returns, for each image, what a reader must find.
"""

from tests.datasets.layouts import driving, general, research

LAYOUTS = {
    layout: format
    for format, layouts in {
        "bdd": [driving.bdd_2020, driving.bdd_2018, driving.bdd_per_image],
        "ecp": [driving.ecp],
        "citypersons": [driving.citypersons, research.citypersons_mat],
        "cityscapes": [research.cityscapes],
        "labelme": [research.labelme],
        "mot": [research.mot17],
        "crowdhuman": [research.crowdhuman],
        "dota": [research.dota],
        "huggingface": [research.hugging_face],
        "pascal1": [research.penn_fudan],
        "kitti": [driving.kitti],
        "detrac": [driving.detrac],
        "caltech": [driving.caltech_text, driving.caltech_vbb],
        "coco": [general.coco_2017, general.roboflow_coco, general.label_studio_coco],
        "yolo": [general.label_studio_yolo, general.roboflow_yolo, general.ultralytics, general.darknet],
        "voc": [general.voc_devkit, general.rtts, general.dawn],
        "cvat": [general.cvat_project, general.cvat_tracks, general.cvat_frames],
    }.items()
    for layout in layouts
}
