import os
import subprocess
import sys
import zipfile

import numpy as np
import onnxruntime
import pytest
import torch

from tests.helpers import put
from weathersyn import WeathersynError, export, load_model


@pytest.fixture(scope="module")
def cbam(train_briefly, tmp_path_factory):
    return train_briefly(tmp_path_factory.mktemp("runs") / "cbam", "cbam-yolov8n")


def test_plain_ultralytics_predicts_as_we_do(cbam, yolov8n, tmp_path):
    """A stock network's checkpoint needs no weathersyn at all."""
    script = (
        "import sys, torch; from ultralytics import YOLO\n"
        "frame = torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0))\n"
        "for index, path in enumerate(sys.argv[1:]):\n"
        "    model = YOLO(path)\n"
        "    assert len(model.predict(frame, conf=1e-6)[0].boxes) and ('weathersyn' in sys.modules) == bool(index)\n"
        "    torch.save(model.model(frame)[0], f'{index}.pt')"
    )
    environment = {key: value for key, value in os.environ.items() if key != "ULTRALYTICS_SAFE_LOAD"}
    subprocess.run([sys.executable, "-c", script, yolov8n.best, cbam.best], cwd=tmp_path, env=environment, check=True)
    frame = torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0))
    for index, run in enumerate((yolov8n, cbam)):
        torch.testing.assert_close(
            torch.load(tmp_path / f"{index}.pt"), load_model(run.out)(frame)[0], atol=0.02, rtol=1e-4
        )


def test_onnx_gives_the_same_outputs(cbam, tmp_path):
    session = onnxruntime.InferenceSession(export(cbam.out, tmp_path / "model.onnx"))
    frame = torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0))
    expected = load_model(cbam.out)(frame)[0].detach()
    np.testing.assert_allclose(session.run(None, {"images": frame.numpy()})[0], expected, atol=0.02, rtol=1e-4)


def test_a_checkpoint_opens_after_our_classes_have_moved(cbam, tmp_path):
    with zipfile.ZipFile(cbam.best) as old, zipfile.ZipFile(tmp_path / "moved.pt", "w") as new:
        assert any(b"weathersyn.detectors.network" in old.read(name) for name in old.namelist())
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"weathersyn.detectors", b"weathersyn.elsewhere"))
    torch.testing.assert_close(load_model(tmp_path / "moved.pt").state_dict(), load_model(cbam.best).state_dict())


def test_a_stock_ultralytics_checkpoint_loads(tmp_path):
    from ultralytics import YOLO

    stock = YOLO("yolo11n.yaml")
    stock.save(tmp_path / "stock.pt")
    loaded = load_model(tmp_path / "stock.pt")
    assert loaded.record == {}
    torch.testing.assert_close(loaded.model[0].conv.weight, stock.model.model[0].conv.weight, atol=1e-3, rtol=0)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.makedirs, (self.path,)


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"model": MakesFolder(tmp_path / "ran")}, tmp_path / "bad.pt")
    with pytest.raises(WeathersynError, match="loads safely"):
        load_model(tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_checkpoint_is_a_message(yolov8n, tmp_path, kept):
    data = yolov8n.best.read_bytes()
    with pytest.raises(WeathersynError, match="damaged"):
        load_model(put(tmp_path / "cut.pt", data[: int(len(data) * kept)]))


def test_a_newer_format_is_refused(tmp_path):
    torch.save({"weathersyn": {"format_version": 2}}, tmp_path / "new.pt")
    with pytest.raises(WeathersynError, match="newer weathersyn"):
        load_model(tmp_path / "new.pt")


def test_values_past_fp16_are_stored_whole(train_briefly, tmp_path):
    from ultralytics import YOLO

    start = YOLO("yolov8n.yaml").model
    start.model[1].bn.running_var.fill_(1e9)
    start.model[1].bn.num_batches_tracked.fill_(1)
    torch.save({"model": start}, tmp_path / "start.pt")
    run = train_briefly(tmp_path / "run", weights=tmp_path / "start.pt", freeze=2)
    assert load_model(run.best).model[1].bn.running_var.tolist() == [1e9] * 32
