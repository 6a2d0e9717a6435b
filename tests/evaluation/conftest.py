import json

import pytest

from tests.helpers import put, street
from weathersyn import build, load_recipe


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Twelve test scenes with a person and a car, in clear, fog and night; and four real photos with only a person."""
    folder = tmp_path_factory.mktemp("evaluation")
    real = street(folder / "real", 4, first=100, boxes=[("person", 10, 8, 30, 56)])
    conditions = f"conditions={{clear: [], fog: [white_fog], night: [night], haze: {{path: {real}}}}}"
    recipe = load_recipe("bgvp", [conditions, "split={train: 0.3, val: 0.1, test: 0.6}", "classes=[person, car]"])
    return build(recipe, street(folder / "source", 20), out=folder / "built").out


@pytest.fixture
def results_file(dataset, tmp_path):
    def results_file(name="model", keep=lambda image, annotation: True, splits=("test",), **changes):
        """Every object that `keep` accepts, found exactly."""
        results = []
        for split in splits:
            content = json.loads((dataset / f"annotations/{split}.json").read_text())
            images = {image["id"]: image["attributes"] for image in content["images"]}
            for one in content["annotations"]:
                if keep(images[one["image_id"]], one):
                    result = {key: one[key] for key in ("image_id", "category_id", "bbox")} | {"score": 0.8}
                    results.append(result | {key: change(result[key]) for key, change in changes.items()})
        return put(tmp_path / f"{name}.json", results)

    return results_file
