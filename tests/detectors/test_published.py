"""Published checkpoints, from a server on loopback."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import torch
from ultralytics.nn.tasks import DetectionModel

from weathersyn import WeathersynError, evaluate
from weathersyn._utils.caching import cache_folder


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder that is served, and the paths that were asked for."""
    folder, asked = tmp_path / "release", []
    folder.mkdir()
    monkeypatch.chdir(tmp_path)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WEATHERSYN_WEIGHTS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder, asked
        server.shutdown()


def publish(path, network):
    model = DetectionModel(f"{network}.yaml", nc=2, verbose=False)
    model.names = {0: "pedestrian", 1: "car"}
    torch.save({"model": model, "train_args": {"imgsz": 64}}, path)


def test_every_way_to_name_one_downloads_it_once(served, train_briefly, dataset, tmp_path):
    folder, asked = served
    publish(folder / "yolov8n.pt", "yolov8n")
    assert list(evaluate(dataset, "yolov8n.pt", resamples=1)["models"]) == ["yolov8n"]
    for run, how in enumerate([{"model": "yolov8n.pt"}, {"weights": "yolov8n.pt"}, {"weights": "coco"}]):
        assert train_briefly(tmp_path / str(run), **how).weights_loaded > 0.99
    assert asked == ["/yolov8n.pt"]


def test_yolov5_has_its_published_name(served, train_briefly, tmp_path):
    publish(served[0] / "yolov5nu.pt", "yolov5n")
    assert train_briefly(tmp_path / "run", "yolov5n", weights="coco").weights_loaded > 0.99


@pytest.mark.parametrize("content", [None, b"<html>Log in to use this network</html>", b"PK\3\4 and then cut off"])
def test_a_failure_gives_the_address_and_keeps_nothing(served, dataset, content):
    if content:
        (served[0] / "yolo11n.pt").write_bytes(content)
    with pytest.raises(WeathersynError, match=r"Get it from http://127\.0\.0\.1:\d+/yolo11n\.pt"):
        evaluate(dataset, "yolo11n.pt")
    assert not list(cache_folder("published").iterdir())


@pytest.mark.parametrize("name", ["yolo-mine.pt", "weights/yolov8n.pt"])
def test_no_other_name_is_sent_anywhere(served, dataset, name):
    with pytest.raises(WeathersynError, match="no such file"):
        evaluate(dataset, name)
    assert not served[1]
