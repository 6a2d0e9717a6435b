import numpy as np
import pytest

from tests.helpers import hashes, manifest, picture, put, street
from weathersyn import WeathersynError
from weathersyn.datasets.model import Sample
from weathersyn.depth.model import DepthModel
from weathersyn.depth.photo import Photo
from weathersyn.depth.settings import Depth
from weathersyn.depth.source import DepthSource

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


def tiny_model(folder, kind, seed=0):
    """A Depth Anything with random weights."""
    torch.manual_seed(seed)
    backbone = transformers.Dinov2Config(
        hidden_size=8,
        num_hidden_layers=2,
        num_attention_heads=1,
        image_size=56,
        out_indices=[1, 2],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=8,
        reassemble_factors=[2, 1],
        neck_hidden_sizes=[8, 8],
        fusion_hidden_size=8,
        head_hidden_size=8,
        initializer_range=0.2,
        depth_estimation_type=kind,
        max_depth=80,
    )
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    model.head.conv3.weight.data.abs_()  # or its last ReLU may leave nothing
    processor = transformers.DPTImageProcessor(size={"height": 56, "width": 56})
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def test_a_second_build_loads_no_model_and_writes_the_same_bytes(build_fog, first_id, tmp_path, monkeypatch):
    source, setting = street(tmp_path / "source", 3), f"depth.model={tmp_path / 'model'}"
    tiny_model(tmp_path / "model", "relative", seed=1)
    other_id = first_id(build_fog(source, setting))
    tiny_model(tmp_path / "model", "relative")
    cold = build_fog(source, setting, out="cold")
    monkeypatch.setattr(DepthModel, "load", lambda _: pytest.fail("the model was loaded"))
    assert hashes(build_fog(source, setting, out="warm").out) == hashes(cold.out)
    assert first_id(cold) != other_id
    lines = [line for line in manifest(cold.out) if line["condition"] == "fog"]
    assert [line["depth"]["source"] for line in lines] == ["model"] * 3
    flat = {line["sha256"] for line in manifest(build_fog(source, "depth.labels=false").out)}
    assert flat.isdisjoint(line["sha256"] for line in lines)


def test_a_metric_model_is_taken_as_it_is(tmp_path):
    (model, processor), pixels = tiny_model(tmp_path / "model", "metric"), picture(0, 56, 56)
    photo = Photo("a.png", "0", Sample("a.png", str(put(tmp_path / "a.png", pixels)), 56, 56, []))
    source, [photo] = DepthSource.prepare(Depth(model=str(tmp_path / "model")), [photo])
    view = source.view(photo)
    with torch.no_grad():
        metres = model(**processor(pixels, return_tensors="pt")).predicted_depth[0].numpy()
    assert np.ptp(metres) > 1
    assert np.allclose(1 / view.measured, metres, rtol=0.002)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "expected a folder with a config.json"),
        ("[1]", "config.json: "),
        ({"model_type": "detr"}, "set depth.model_is_metric"),
        ({"model_type": "depth_anything"}, "not a depth model that transformers can load"),
    ],
)
def test_what_is_no_depth_model_is_refused(build_fog, tmp_path, config, message):
    if config:
        put(tmp_path / "model/config.json", config)
    with pytest.raises(WeathersynError, match=message):
        build_fog(street(tmp_path / "source", 1), f"depth.model={tmp_path / 'model'}")
