import pytest

import weathersyn
from weathersyn.demonstration.run import write_scenes


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streets") / "scenes"
    write_scenes(folder, 12)
    return folder


@pytest.fixture(scope="session")
def dataset(scenes):
    """Eight train scenes, two val and two test, in clear weather."""
    changes = ["conditions={clear: []}", "split={train: 0.66, val: 0.17, test: 0.17}", "output.max_size=128"]
    return weathersyn.build(weathersyn.load_recipe("published", changes), scenes, out=scenes.with_name("built")).out


@pytest.fixture(scope="session")
def train_briefly(dataset):
    def train_briefly(out, model="yolov8n", data=dataset, **changes):
        return weathersyn.train(
            data, model, out=out, **{"epochs": 1, "imgsz": 64, "batch": 4, "device": "cpu", **changes}
        )

    return train_briefly


@pytest.fixture(scope="session")
def yolov8n(train_briefly, tmp_path_factory):
    return train_briefly(tmp_path_factory.mktemp("runs") / "yolov8n", epochs=2)
