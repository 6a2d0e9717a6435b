import os
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

from weathersyn.detectors.environment import prepare

# Or the peers that tests compare with would call home and write to the user's settings.
os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
if find_spec("ultralytics"):
    prepare()

_numbers = count()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WEATHERSYN_CACHE", str(tmp_path_factory.getbasetemp() / f"cache-{next(_numbers)}"))
    monkeypatch.setenv("WEATHERSYN_WEIGHTS_URL", (tmp_path_factory.getbasetemp() / "nothing-published").as_uri())


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets, which is not part of the repository."""
    folder = Path(os.environ.get("WEATHERSYN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real datasets: set WEATHERSYN_DATA")
    return folder
