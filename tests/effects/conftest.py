import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def photo():
    """A read-only 200x301 stand-in for a photo: patches of colour from black to white, with fine detail."""
    rng = np.random.default_rng(0)
    patches = cv2.resize(rng.integers(0, 256, (8, 12, 3), np.uint8), (301, 200), interpolation=cv2.INTER_NEAREST)
    image = (patches + rng.integers(-20, 21, patches.shape)).clip(0, 255).astype(np.uint8)
    image.flags.writeable = False
    return image
