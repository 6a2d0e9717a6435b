"""Each kind of detector, against its own library's prediction."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torchvision.models import get_model
from ultralytics import RTDETR, YOLO

import weathersyn
from tests.helpers import put, put_labelled, recipe_of
from weathersyn import WeathersynError, evaluate
from weathersyn.detectors.inference.models import Inference, resolve


def opened(what, **settings):
    return resolve("model", what, Inference(device="cpu", **{"full_precision": True, **settings})).open()


def assert_same_best(ours, theirs, count=5):
    """By falling score, without depending on the order of near ties."""
    ours, theirs = (rows[np.argsort(-rows[:, 4], kind="stable")] for rows in (ours, np.asarray(theirs)))
    assert min(len(ours), len(theirs)) >= count
    for row in theirs[:count]:
        assert (np.abs(ours - row) < [0.6, 0.6, 0.6, 0.6, 1e-3, 0.1]).all(axis=1).any(), row


@pytest.fixture(scope="module")
def frame(dataset):
    return np.array(Image.open(min(dataset.glob("images/test/clear/*"))))


@pytest.mark.parametrize(("model", "kind"), [("yolov8n", YOLO), ("yolo26n", YOLO), ("rtdetr-l", RTDETR)])
def test_checkpoints_and_their_exports_agree_with_ultralytics(train_briefly, dataset, frame, tmp_path, model, kind):
    run = train_briefly(tmp_path / "run", model, imgsz=128)
    copy = weathersyn.convert(dataset, tmp_path / "copy", to="yolo").out
    settings = {"data": copy / "data.yaml", "split": "test", "save_json": True, "plots": False, "project": tmp_path}
    stock = json.loads((kind(run.best).val(**settings).save_dir / "predictions.json").read_text())
    first = min(row["image_id"] for row in stock)
    rows = [
        [*r["bbox"][:2], *np.add(r["bbox"][:2], r["bbox"][2:]), r["score"], r["category_id"] - 1]
        for r in stock
        if r["image_id"] == first
    ]
    limits = [*frame.shape[1::-1] * 2, 1, 9]
    assert_same_best(opened(run.out).detect([frame])[0], np.clip(rows, 0, limits))

    # At 96 px RT-DETR has fewer positions than queries, so rounding cannot change which of them it picks.
    square = np.ascontiguousarray(frame[:48, :48])
    exported = opened(weathersyn.export(run.out, imgsz=96))
    predicted = kind(run.best).predict(square[..., ::-1], conf=0.001, imgsz=96)[0].boxes.data
    predicted = np.clip(predicted.numpy(), 0, 48)  # Ultralytics lets RT-DETR's boxes pass the image's edge
    assert_same_best(exported.detect([square])[0], predicted, count=200 if kind is RTDETR else 2)
    assert exported.classes == ["pedestrian", "car"]


@pytest.mark.parametrize(
    "name", ["fasterrcnn_mobilenet_v3_large_320_fpn", "ssdlite320_mobilenet_v3_large", "retinanet_resnet50_fpn"]
)
def test_torchvision_weights_agree_with_torchvision(frame, tmp_path, name):
    torch.manual_seed(0)
    sizes = {} if "ssd" in name else {"min_size": 128, "max_size": 128}
    threshold = {"box_score_thresh" if "rcnn" in name else "score_thresh": 0.001}
    model = get_model(name, weights_backbone=None, num_classes=3, **sizes, **threshold).eval()
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    detector = opened(f"torchvision:{name}:{tmp_path / 'weights.pth'}@128", classes=("pedestrian", "car"))
    with torch.no_grad():
        [own] = model([torch.from_numpy(frame).permute(2, 0, 1) / 255])
    assert_same_best(detector.detect([frame])[0], torch.column_stack([own["boxes"], own["scores"], own["labels"]]))
    assert detector.classes == ["__background__", "pedestrian", "car"]
    with pytest.raises(WeathersynError, match="does not fit"):
        opened(f"torchvision:{name}:{tmp_path / 'weights.pth'}", classes=("pedestrian",))


def test_hugging_face_detr_finds_real_pedestrians(real_data, tmp_path):
    try:
        resolve("detr", "facebook/detr-resnet-50", Inference())
    except WeathersynError:
        pytest.skip("Hugging Face cannot be reached")
    recipe = weathersyn.load_recipe(
        "ecp", ["split={test: 1}", "max_test_images=6", "split_conditions={}", "conditions={clear: []}"]
    )
    built = weathersyn.build(recipe, real_data / "inria/test", out=tmp_path / "built").out
    with pytest.raises(WeathersynError, match="no class for pedestrian"):
        evaluate(built, "facebook/detr-resnet-50@416")
    [model] = evaluate(built, "facebook/detr-resnet-50@416", class_map={"person": "pedestrian"})["models"].values()
    assert model["conditions"]["clear"]["map50"] > 0.7
    assert model["parameters"] == pytest.approx(41.5e6, rel=0.01)


def test_a_function_in_a_file(dataset, tmp_path):
    file = put(tmp_path / "mine.py", "def detect(image):\n    return [(0, 0, image.shape[1], 9, 0.5, 'car')]")
    assert opened(f"{file}:detect").detect([np.zeros((20, 30, 3), np.uint8)])[0].tolist() == [[0, 0, 30, 9, 0.5, 0]]


def test_a_run_is_not_scored_on_scenes_that_it_learned_from(yolov8n, scenes, train_briefly, tmp_path):
    everything = weathersyn.build(weathersyn.load_recipe("bgvp", ["split={test: 1}"]), scenes, out=tmp_path / "all").out
    stock = YOLO("yolov8n.yaml")
    torch.save({"model": stock.model, "train_args": weathersyn.load_model(yolov8n.best).args}, tmp_path / "stock.pt")
    for model in (yolov8n.out, weathersyn.export(yolov8n.out, tmp_path / "model.onnx"), tmp_path / "stock.pt"):
        with pytest.raises(WeathersynError, match="trained or validated on 10 of the 12 test scenes"):
            evaluate(everything, model)


def test_other_ways_to_the_same_images_are_refused_too(yolov8n, dataset, train_briefly, tmp_path):
    rebuilt = weathersyn.build(
        weathersyn.load_recipe("bgvp", ["split={test: 1}"]), dataset, out=tmp_path / "rebuilt"
    ).out
    by_yaml = train_briefly(tmp_path / "by_yaml", data=dataset / "data.yaml")
    by_copy = train_briefly(tmp_path / "by_copy", data=weathersyn.convert(dataset, tmp_path / "copy", to="yolo").out)
    assert (
        weathersyn.load_model(by_yaml.best).record["sources"] == weathersyn.load_model(yolov8n.best).record["sources"]
    )
    for run in (yolov8n, by_copy):
        with pytest.raises(WeathersynError, match="trained or validated on 10 of the 12"):
            evaluate(rebuilt, run.out)
    assert evaluate(dataset, by_copy.out)["models"]["by_copy"]["conditions"]["clear"]["trained_on"] is None


def test_a_model_can_turn_a_shared_setting_off():
    recipe = weathersyn.load_recipe(
        "demo", ["training.weather=ecp", "models={a: yolov8n, b: {model: yolov8n, weather: }}"]
    )
    recipe = weathersyn.load_recipe(recipe, ["seed=1"])
    assert [one.over(recipe.training).weather for one in recipe.models.values()] == ["ecp", None]


def test_run_does_a_whole_study_and_then_skips_what_is_done(scenes, tmp_path):
    changes = [
        "training.settings={epochs: 1, imgsz: 64}",
        "split={train: 0.5, val: 0.2, test: 0.3}",
        "models={plain: {model: cbam-yolov8n, ablation: yolov8n}}",
        "models.tuned={model: yolov8n, weights: plain, weather: ecp}",
    ]
    first = weathersyn.run(weathersyn.load_recipe("demo", changes), scenes, out=tmp_path / "study")
    marked = {
        name: [c for c, own in m["conditions"].items() if own["trained_on"]]
        for name, m in first.results["models"].items()
    }
    assert marked == {"plain": [], "tuned": ["white_fog", "streak_rain", "overexposure", "night"]}
    assert first.results["models"]["plain"]["parameters"] == 3_011_238
    assert first.results["models"]["plain"]["training"]["epoch"] == [1]

    times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("study/*/*/*/*") if "results" not in path.parts}
    again = weathersyn.run(weathersyn.load_recipe("demo", changes), scenes, out=tmp_path / "study")
    assert (again.built, again.results) == (None, first.results)
    assert list(
        weathersyn.run(weathersyn.load_recipe("demo", changes), scenes, out=first.out, only=["tuned"]).results["models"]
    ) == ["tuned"]
    with pytest.raises(WeathersynError, match="other training data"):
        weathersyn.run(weathersyn.load_recipe("demo", [*changes, "seed=5"]), scenes, out=first.out)
    assert times == {path: path.stat().st_mtime_ns for path in times}


@pytest.mark.parametrize("name", ["bgvp-paper", "raindet-paper", "ecp-paper", "caltech-paper"])
def test_every_model_of_a_papers_study_can_be_trained(name, tmp_path):
    """The models are all checked before the source is looked for."""
    with pytest.raises(WeathersynError, match="nowhere: no such file"):
        weathersyn.run(
            weathersyn.load_recipe(name, ["training.weights="]), tmp_path / "nowhere", out=tmp_path / "study"
        )


def test_mirror_images_of_training_scenes_are_refused_unless_leaks_are_allowed(yolov8n, scenes, tmp_path):
    mirrors = {
        f"m{chr(97 + n)}.jpg": np.asarray(Image.open(p))[:, ::-1] for n, p in enumerate(sorted(scenes.rglob("*.jpg")))
    }
    recipe = recipe_of("split={test: 1}", "conditions={clear: []}", "classes={pedestrian: [person]}")
    mirrored = weathersyn.build(recipe, put_labelled(tmp_path / "source", mirrors), out=tmp_path / "out").out
    for model in yolov8n.out, weathersyn.export(yolov8n.out, tmp_path / "model.onnx"):
        with pytest.raises(WeathersynError, match="trained or validated on 10 of the 12 test scenes"):
            evaluate(mirrored, model)
    notes = evaluate(mirrored, yolov8n.out, allow_leaks=True, resamples=1)["notes"]
    assert "yolov8n has seen 10 of the test scenes in training, so its scores are too high." in notes


@pytest.mark.parametrize("settings", [{"data": "data_clear.yaml"}, {"data": "data.yaml", "split": "test"}])
def test_a_stock_model_whose_best_epoch_was_chosen_on_test_is_refused(dataset, tmp_path, settings):
    arguments = settings | {"data": str(dataset / settings["data"])}
    torch.save({"model": YOLO("yolov8n.yaml").model, "train_args": arguments}, tmp_path / "stock.pt")
    with pytest.raises(WeathersynError, match="trained or validated on 2 of the 2 test scenes"):
        evaluate(dataset, tmp_path / "stock.pt")


def test_export_replaces_only_its_own_files(yolov8n, tmp_path):
    target = put(tmp_path / "model.onnx", "someone else's")
    with pytest.raises(WeathersynError, match="overwrite=True"):
        weathersyn.export(yolov8n.out, target)
    weathersyn.export(yolov8n.out, target, overwrite=True)
    assert weathersyn.export(yolov8n.out, target) == target


@pytest.mark.parametrize(
    ("kind", "dtype"), [("DeformableDetr", torch.float32), ("Detr", torch.float16), ("ConditionalDetr", torch.bfloat16)]
)
def test_tiny_hugging_face_models_agree_with_transformers(frame, tmp_path, kind, dtype):
    import transformers

    torch.manual_seed(0)
    stages = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "out_features": ["stage2", "stage3", "stage4"]}
    sizes = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in ("layers", "ffn_dim", "attention_heads")}
    backbone = transformers.ResNetConfig(embedding_size=8, **stages)
    config = getattr(transformers, f"{kind}Config")(
        backbone_config=backbone, d_model=32, num_queries=60, id2label={0: "a", 1: "b"}, **sizes
    )
    model = getattr(transformers, f"{kind}ForObjectDetection")(config).to(dtype).eval()
    processor = getattr(transformers, f"{kind}ImageProcessor")(size={"height": 128, "width": 128})
    for part in model, processor:
        part.save_pretrained(tmp_path)
    with torch.no_grad():
        outputs = model.float()(**processor(frame, return_tensors="pt"))
    [own] = processor.post_process_object_detection(outputs, 0.001, [frame.shape[:2]])
    rows = torch.column_stack([own["boxes"], own["scores"], own["labels"]]).numpy()
    assert_same_best(opened(tmp_path).detect([frame])[0], rows.clip(0, [*frame.shape[1::-1] * 2, 1, 9]))
    assert opened(tmp_path, full_precision=False).describe(frame)["gflops"] > 0


@pytest.mark.parametrize(("settings", "cut"), [({}, 0.25), ({"conf": 0.001}, None)])
def test_a_confidence_cut_in_an_export_is_shown_beside_its_score(yolov8n, dataset, tmp_path, settings, cut):
    file = YOLO(shutil.copy(yolov8n.best, tmp_path / "m.pt")).export(
        format="onnx", nms=True, simplify=False, **settings
    )
    results = evaluate(dataset, file, resamples=1, out=tmp_path / "results")
    assert results["models"]["m"]["confidence_cut"] == cut
    assert ("m (cut at confidence 0.25)" in (tmp_path / "results/report.html").read_text()) == bool(cut)


@pytest.mark.parametrize("classes", [2, 3])
def test_rt_detr_as_ultralytics_8_3_exported_it(tmp_path, classes):
    """With no `head` in its metadata, and a score for every class."""

    class Old(torch.nn.Module):
        def forward(self, images):
            sampled = torch.nn.functional.grid_sample(images, torch.zeros(1, 1, 1, 2), align_corners=False)
            queries = [[0.5, 0.5, 0.5, 0.25, 0.1, 0.9, 0.0], [0.25, 0.25, 0.25, 0.25, 0.8, 0.2, 0.0]]
            return torch.tensor([queries])[..., : 4 + classes] + 0 * sampled.sum()

    torch.onnx.export(Old(), torch.zeros(1, 3, 64, 64), tmp_path / "old.onnx", dynamo=False)
    graph = onnx.load(tmp_path / "old.onnx")
    onnx.helper.set_model_props(graph, {"names": str(dict(enumerate("abc"[:classes]))), "imgsz": "[64, 64]"})
    onnx.save(graph, tmp_path / "old.onnx")
    [rows] = opened(tmp_path / "old.onnx").detect([np.zeros((80, 200, 3), np.uint8)])
    np.testing.assert_allclose(rows, [[50, 30, 150, 50, 0.9, 1], [25, 10, 75, 30, 0.8, 0]], atol=1e-4)
