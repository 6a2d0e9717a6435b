import pytest

from tests.evaluation.explanation.patches import PATCH, scene
from tests.helpers import put, voc_xml
from weathersyn import build, load_recipe
from weathersyn.detectors.checkpoints import build_model, save_checkpoint
from weathersyn.detectors.selection import choose


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Ten test scenes with the patch as a person, in clear and night, and two real photos."""
    folder = tmp_path_factory.mktemp("explanation")
    for source, seeds in (("source", range(12)), ("real", (100, 101))):
        for seed in seeds:
            put(folder / source / f"JPEGImages/s{seed}.png", scene(seed, PATCH))
            put(folder / source / f"Annotations/s{seed}.xml", voc_xml([("person", *PATCH)], (192, 64)))
    conditions = f"conditions={{clear: [], night: [night], haze: {{path: {folder / 'real'}}}}}"
    recipe = load_recipe("bgvp", [conditions, "split={train: 0.17, test: 0.83}"])
    return build(recipe, folder / "source", out=folder / "built").out


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    def untrained(model, change=lambda description: description):
        path = tmp_path_factory.mktemp("untrained") / f"{model}.pt"
        save_checkpoint(path, build_model(change(choose(model, {}, None)[0]), {0: "person"}), {"imgsz": 64}, {})
        return path

    return untrained


@pytest.fixture(scope="session")
def yolov8n(untrained):
    return untrained("yolov8n")
