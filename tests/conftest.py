import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

# The peers that tests compare with would otherwise call home, install packages and write to the user's settings.
_ULTRALYTICS_SETTINGS = TemporaryDirectory()
os.environ.update(
    NO_ALBUMENTATIONS_UPDATE="1",
    YOLO_OFFLINE="true",
    YOLO_AUTOINSTALL="false",
    YOLO_CONFIG_DIR=_ULTRALYTICS_SETTINGS.name,
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real datasets, which is not part of the repository."""
    folder = Path(os.environ.get("WEATHERSYN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real datasets: set WEATHERSYN_DATA")
    return folder
