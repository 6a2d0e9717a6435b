"""Small datasets for tests, written by hand to the patterns of real ones."""

import json
import zlib
from hashlib import sha256

import cv2
import numpy as np
from PIL import Image

from weathersyn import load_recipe
from weathersyn.recipe.schema import Recipe


def picture(seed, width=96, height=64):
    """A smooth random picture that looks like no other seed's."""
    cells = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_CUBIC)


def pan(seed, count, step=3):
    """The frames of a camera that moves `step` pixels a frame along a scene of its own."""
    width = 96 + count * step
    cells = np.random.default_rng(seed).integers(0, 256, (8, width // 8 + 1, 3), np.uint8)
    scene = cv2.resize(cells, (width, 64), interpolation=cv2.INTER_CUBIC)
    return [scene[:, step * frame :][:, :96] for frame in range(count)]


def put_labelled(root, pictures):
    """A YOLO dataset with one person in each of the pictures, which are given by name."""
    put(root / "classes.txt", "person\n")
    for name, pixels in pictures.items():
        put(root / "images" / name, np.ascontiguousarray(pixels), quality=92)
        put((root / "labels" / name).with_suffix(".txt"), "0 0.25 0.5 0.25 0.75\n")
    return root


def recipe_of(*changes):
    """Clear and fog, with these overrides."""
    return load_recipe(Recipe.model_validate({"conditions": {"clear": [], "fog": ["white_fog"]}}), changes)


def put(path, content, **options):
    """Write pixels, JSON, text or bytes, and the folders above them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    elif isinstance(content, dict | list):
        path.write_text(json.dumps(content, indent=1))
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_images(root, *names):
    """A different picture under each name."""
    for name in names:
        put(root / name, picture(zlib.crc32(name.encode())))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def voc_xml(boxes, size=(96, 64), extra=""):
    objects = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax>"
        f"<ymax>{y1}</ymax></bndbox></object>\n"
        for name, x0, y0, x1, y1 in boxes
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>stale.jpg</filename>{stated}\n{objects}</annotation>"


def coco_json(images, categories=((1, "person"),), size=(96, 64)):
    """`images` maps each file name to its (category id, x, y, width, height) boxes."""
    return {
        "images": [{"id": i, "file_name": n, "width": size[0], "height": size[1]} for i, n in enumerate(images)],
        "categories": [{"id": id, "name": name} for id, name in categories],
        "annotations": [
            {"image_id": i, "category_id": category, "bbox": bbox}
            for i, boxes in enumerate(images.values())
            for category, *bbox in boxes
        ],
    }


def street(root, count, first=0, boxes=(("person", 10, 8, 30, 56), ("car", 40, 30, 90, 60))):
    """A VOC dataset of `count` different pictures."""
    for seed in range(first, first + count):
        put(root / "JPEGImages" / f"s{seed:03d}.jpg", picture(seed), quality=92)
        put(root / "Annotations" / f"s{seed:03d}.xml", voc_xml(boxes))
    return root


def corners(sample, digits=2):
    return [(box.label, *(round(value, digits) for value in box.corners)) for box in sample.boxes]


def boxes_by_image(dataset):
    return {sample.name: corners(sample) for sample in dataset.samples}


def splits_by_image(dataset):
    return {sample.name: sample.split for sample in dataset.samples}


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def manifest(out):
    return json_lines(out / "manifest.jsonl")


def hashes(root):
    return {str(p.relative_to(root)): sha256(p.read_bytes()).hexdigest() for p in root.rglob("*") if p.is_file()}


def kinds(holder):
    return sorted(problem.kind for problem in holder.problems)
