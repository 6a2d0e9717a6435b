import numpy as np
import pytest
from lime.lime_image import LimeImageExplainer
from sklearn.metrics import pairwise_distances

from tests.evaluation.explanation.patches import PATCH, PatchNetwork, loaded, patch_finder, redness, scene
from tests.helpers import put
from weathersyn import WeathersynError, explain
from weathersyn.detectors.inference.models import Model
from weathersyn.evaluation.explanation.explain import Request, explain_test_set
from weathersyn.evaluation.explanation.lime import fit_surrogate
from weathersyn.evaluation.explanation.scenes import read_test_set

OTHER = 16, 16, 48, 48


def share(heat, box):
    return heat[box[1] : box[3], box[0] : box[2]].sum() / heat.sum()


@pytest.fixture
def photo(tmp_path):
    return put(tmp_path / "photo.png", scene(0, PATCH, OTHER))


def test_the_surrogate_is_the_lime_packages():
    rng = np.random.default_rng(0)
    shown = rng.random((200, 12)) < 0.5
    shown[0] = True
    scores = shown[:, 0] * shown[:, 1] + shown[:, 2] / 2 + rng.normal(0, 0.1, 200)
    distances = pairwise_distances(shown * 1.0, shown[:1] * 1.0, metric="cosine").ravel()
    _, weights, fit, _ = LimeImageExplainer().base.explain_instance_with_data(
        shown * 1.0, scores[:, None], distances, 0, 12, "none"
    )
    ours = fit_surrogate(shown, scores)
    np.testing.assert_allclose(ours.weights, [weight for _, weight in sorted(weights)], atol=1e-9)
    assert ours.fit == pytest.approx(fit)


def test_the_heat_lies_on_the_evidence_and_is_repeatable(dataset):
    first, second = (explain(dataset, patch_finder, method="lime", samples=400, conditions="clear") for _ in range(2))
    [panel] = first.summary["panels"]
    assert panel["share"] > 0.85
    assert panel["fit"] > 0.95
    assert first.summary == second.summary


def test_evidence_outside_the_box_is_found_and_other_detections_do_not_count(photo):
    def detect(image):
        mine, distraction = redness(image, OTHER) / 2, redness(image, PATCH)
        return [(*PATCH, mine, "person"), (*PATCH, distraction, "car"), (60, 0, 90, 60, distraction, "person")]

    [panel] = explain(photo, detect, method="lime", samples=600, at=(120, 30), detection=2).panels
    assert (panel.target.label, panel.target.score) == ("person", 0.5)
    assert share(panel.heat, (0, 0, 64, 64)) > 0.85


def test_the_most_confident_is_the_default_and_a_pixel_chooses_another(photo):
    def detect(image):
        return [(*OTHER, redness(image, OTHER) / 2, "person"), *patch_finder(image)]

    for options, box in (({}, PATCH), ({"at": (20, 20)}, OTHER), ({"detection": 2}, OTHER)):
        [panel] = explain(photo, detect, method="lime", samples=300, **options).panels
        assert tuple(panel.target.corners) == box
        assert share(panel.heat, box) > 0.8
    with pytest.raises(WeathersynError, match=r"no model has 3 detections over 0\.2 in photo"):
        explain(photo, detect, method="lime", detection=3)
    with pytest.raises(WeathersynError, match=r"outside photo\.png, which is 192 x 64"):
        explain(photo, detect, method="lime", at=(500, 5))


def test_a_small_object_in_a_large_image_is_told_apart(tmp_path):
    box = 900, 300, 916, 332
    photo = put(tmp_path / "large.png", scene(0, box, size=(1280, 480)))
    [panel] = explain(photo, lambda image: [(*box, redness(image, box), 0)], method="lime", samples=300).panels
    assert share(panel.heat, [corner // 2 for corner in box]) > 0.7


def test_2000_samples_go_in_batches_at_the_networks_size(photo):
    batches = []

    class Batched(PatchNetwork):
        batch_size = 64

        def detect(self, images):
            batches.append((len(images), images[0].shape))
            box = [corner * images[0].shape[1] // 192 for corner in PATCH]
            return [np.float32([[*box, redness(image, box), 0]]) for image in images]

    model = Model("m", "m", lambda: Batched(1.0), None)
    [panel] = explain_test_set(read_test_set(photo), [loaded(model)], Request("lime"), progress=False).panels
    assert batches[2:] == [(64, (32, 96, 3))] * 31 + [(16, (32, 96, 3))]
    assert share(panel.heat, PATCH) > 0.85


def test_every_panel_explains_one_object_and_a_lost_one_has_no_heat(dataset):
    def renamed(image):
        return [(*row[:5], "human") for row in patch_finder(image)]

    models = {"blind": lambda image: [], "renamed": renamed}
    result = explain(dataset, models, method="lime", samples=50, conditions="clear", class_map={"human": "person"})
    blind, seeing = result.summary["panels"]
    assert blind["target"] == seeing["target"] | {"score": 0}
    assert (blind["share"], seeing["target"]["class"]) == (None, "person")
    assert result.summary["models"]["blind"]["conditions"]["clear"]["heat"] is None
