import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import cv2
import numpy as np
import pytest
import yaml
from pydantic import ValidationError

from weathersyn.effects import EFFECTS, Albumentations, Imgaug

pytest.importorskip("imgaug")
pytest.importorskip("albumentations")

IMAGE = cv2.resize(np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8), (96, 64))
IMAGE.flags.writeable = False

_LAYER = {
    "density": 0.03, "density_uniformity": 0.8, "angle": 10, "speed": 0.05, "blur_sigma_fraction": 0.001,
}  # fmt: skip
REQUIRED_ARGS = {
    "ChangeColorspace": {"to_colorspace": "HSV"},
    "CloudLayer": {
        "intensity_mean": 220, "intensity_freq_exponent": -2, "intensity_coarse_scale": 2, "alpha_min": 0.5,
        "alpha_multiplier": 0.3, "alpha_size_px_max": 4, "alpha_freq_exponent": -3, "sparsity": 0.9,
        "density_multiplier": 0.5,
    },
    "RainLayer": {**_LAYER, "drop_size": 0.1, "drop_size_uniformity": 0.5},
    "ReplaceElementwise": {"mask": 0.05, "replacement": [0, 255]},
    "SnowflakesLayer": {**_LAYER, "flake_size": 0.5, "flake_size_uniformity": 0.5},
}  # fmt: skip


def make(library, class_name, **args):
    key = "augmenter" if library is Imgaug else "transform"
    return library(**{key: class_name}, args=args)


def global_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return numpy_state[1].tobytes(), numpy_state[2:], random.getstate(), sys.modules["imgaug.random"].GLOBAL_RNG


def seed_everything(seed):
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    cv2.setRNGSeed(seed)


def run_python(code, given=b""):
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("library", "class_name"), [(library, name) for library in (Imgaug, Albumentations) for name in library.allowed()]
)
def test_every_allowed_name_works_from_its_seed_alone(library, class_name):
    step = make(library, class_name, **REQUIRED_ARGS.get(class_name, {}))
    seed_everything(1)
    before = global_state()
    first = step(IMAGE, seed=5)
    assert global_state() == before
    assert (first.shape, first.dtype) == (IMAGE.shape, np.uint8)
    seed_everything(2)
    assert np.array_equal(pickle.loads(pickle.dumps(step))(IMAGE, seed=5), first)


def test_opencvs_generator_is_left_alone():
    step = make(Albumentations, "GaussNoise")
    cv2.setRNGSeed(4)
    expected = cv2.randu(np.zeros(4), 0, 1)
    cv2.setRNGSeed(4)
    step(IMAGE, seed=0)
    assert np.array_equal(cv2.randu(np.zeros(4), 0, 1), expected)


@pytest.fixture(scope="module")
def random_steps():
    augmenters = ("Rain", "imgcorruptlike.Frost", "imgcorruptlike.ImpulseNoise", "KMeansColorQuantization")
    steps = [make(Imgaug, name) for name in augmenters]
    return steps + [make(Albumentations, name) for name in ("RandomRain", "GaussNoise", "ISONoise")]


def test_threads_give_the_same_bytes_and_seeds_give_others(random_steps):
    jobs = [(step, seed) for step in random_steps for seed in range(4)]
    expected = [step(IMAGE, seed).tobytes() for step, seed in jobs]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda job: job[0](IMAGE, job[1]).tobytes(), jobs)) == expected
    assert len(set(expected)) >= len(jobs) - 2  # k-means can arrive at the same colours twice


def test_another_process_gives_the_same_bytes_without_touching_the_network_or_numpys_state(random_steps):
    code = """
import hashlib, os, pickle, sys
import numpy as np

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect", "urllib.Request"):
        print(event)
        raise OSError("no network in this test")

sys.addaudithook(refuse)
os.environ.pop("NO_ALBUMENTATIONS_UPDATE", None)
sys.modules["albumentations.pytorch"] = None  # importing torch takes seconds
np.random.seed(0)
steps, image = pickle.load(sys.stdin.buffer)
assert not {"imgaug", "albumentations"} & set(sys.modules)
print(*(hashlib.sha256(step(image, 7)).hexdigest() for step in steps))
assert np.random.random() == np.random.RandomState(0).random()
"""
    printed = run_python(code, pickle.dumps((random_steps, IMAGE)))
    assert printed.split() == [sha256(step(IMAGE, 7)).hexdigest() for step in random_steps]


@pytest.mark.parametrize("extra", ["imgaug", "albumentations"])
def test_a_missing_library_gives_the_install_command(extra, monkeypatch):
    library = EFFECTS[extra]
    library.catalogue.cache_clear()
    monkeypatch.setitem(sys.modules, "imgaug.augmenters" if library is Imgaug else extra, None)
    with pytest.raises(ValidationError, match=rf'pip install "\.\[{extra}\]"'):
        make(library, "Fog")


def test_a_transform_is_always_applied_unless_the_step_has_a_probability():
    always, sometimes = (Albumentations(transform="InvertImg", probability=chance) for chance in (1, 0.5))
    assert all(np.array_equal(always(IMAGE, seed), 255 - IMAGE) for seed in range(20))
    assert 5 < sum(np.array_equal(sometimes(IMAGE, seed), IMAGE) for seed in range(40)) < 35


@pytest.mark.parametrize(
    ("written", "expected"), [("7", {7}), ("[10, 13]", {10, 11, 12, 13}), ("[10, 20, 40]", {10, 20, 40})]
)
def test_a_pair_is_a_range_and_a_longer_list_is_a_choice(written, expected):
    step = Imgaug(**yaml.safe_load(f"{{augmenter: Add, args: {{value: {written}}}}}"))
    assert {step(np.zeros((4, 4, 3), np.uint8), seed)[0, 0, 0] for seed in range(40)} == expected


def test_tuples_in_python_mean_what_lists_do_in_a_recipe():
    assert len({make(Imgaug, "Add", value=(10, 13)), make(Imgaug, "Add", value=[10, 13])}) == 1


def test_lists_reach_the_library_in_the_form_it_needs():
    assert make(Imgaug, "AverageBlur", k=[[3, 5], [1, 3]])(IMAGE, 0).std() < IMAGE.std()
    assert np.array_equal(make(Imgaug, "Convolve", matrix=[[0, 0, 0], [0, 1, 0], [0, 0, 0]])(IMAGE, 0), IMAGE)
    red_rain = make(Albumentations, "RandomRain", drop_color=[255, 0, 0], slant_range=[-5, 5], blur_value=1)
    assert red_rain(np.zeros((64, 64, 3), np.uint8), 0).max(axis=(0, 1)).astype(bool).tolist() == [True, False, False]


@pytest.mark.parametrize("shape", [(1, 1, 3), (5, 70, 3), (40, 40)])
def test_tiny_and_grey_images(shape, random_steps):
    for step in random_steps:
        assert step(np.full(shape, 90, np.uint8), 0).shape == shape


@pytest.mark.parametrize(
    ("library", "class_name", "args"),
    [
        (Imgaug, "MotionBlur", {"k": 15, "direction": 0}),
        (Imgaug, "imgcorruptlike.DefocusBlur", {}),
        (Imgaug, "imgcorruptlike.Pixelate", {}),
        (Imgaug, "AveragePooling", {}),
        (Albumentations, "MotionBlur", {"blur_limit": [15, 15], "direction_range": [0, 0]}),
        (Albumentations, "GlassBlur", {}),
        (Albumentations, "ChromaticAberration", {}),
        (Albumentations, "Morphological", {}),
    ],
)
def test_allowed_smears_leave_an_object_in_place(library, class_name, args):
    card = cv2.rectangle(np.zeros((128, 160, 3), np.uint8), (25, 20), (55, 50), (255, 255, 255), cv2.FILLED)
    step = make(library, class_name, **args)
    for seed in range(4):
        moments = cv2.moments(step(card, seed).mean(axis=2))
        assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx((40, 35), abs=1.5)


@pytest.mark.parametrize(
    ("library", "class_name", "args", "message"),
    [
        *(
            (Imgaug, name, {}, "moves pixels, so the boxes would be wrong")
            for name in (
                "Fliplr", "HorizontalFlip", "Affine", "Resize", "Jigsaw", "RandAugment", "pillike.Affine",
                "imgcorruptlike.ElasticTransform", "imgcorruptlike.ZoomBlur", "imgcorruptlike.MotionBlur",
            )
        ),
        *(
            (Albumentations, name, {}, "moves pixels, so the boxes would be wrong")
            for name in ("HorizontalFlip", "RandomCrop", "GridDistortion", "ZoomBlur", "TimeReverse")
        ),
        (Albumentations, "MotionBlur", {"allow_shifted": True}, "allow_shifted it moves pixels"),
        (Imgaug, "Convolve", {"matrix": [[1, 0, 0, 0, 0]]}, "moves pixels"),
        (Imgaug, "MaxPooling", {"keep_size": False}, "changes the image's size"),
        (Albumentations, "ToGray", {"num_output_channels": 1}, "changes the image's shape"),
        (Imgaug, "Sequential", {}, "only arranges other augmenters"),
        (Imgaug, "Lambda", {}, "runs code"),
        (Albumentations, "Lambda", {}, "runs code"),
        (Imgaug, "SaveDebugImageEveryNBatches", {}, "writes files"),
        (Albumentations, "TextImage", {}, "needs more than an image"),
        (Albumentations, "FDA", {}, "needs more than an image"),
        (Albumentations, "Normalize", {}, "uint8"),
        (Imgaug, "Fogg", {}, "Did you mean 'Fog'"),
        (Imgaug, "Frost", {}, "Did you mean 'imgcorruptlike.Frost'"),
        (Imgaug, "imgcorruptlike.apply_fog", {}, "unknown imgaug name"),
        (Albumentations, "randomrain", {}, "Did you mean 'RandomRain'"),
        (Albumentations, "load", {}, "unknown albumentations name"),
        (Imgaug, "Rain", {"sped": 0.1}, "Did you mean 'speed'"),
        (Albumentations, "RandomRain", {"blur_valu": 3}, "Did you mean 'blur_value'"),
        (Imgaug, "Fog", {"seed": 1}, "the recipe's seed"),
        (Albumentations, "RandomRain", {"p": 0.5}, "set the step's probability"),
        (Imgaug, "CloudLayer", {}, "intensity_mean"),
        (Imgaug, "imgcorruptlike.Fog", {"severity": 9}, "severity"),
        (Imgaug, "Convolve", {"matrix": "blur"}, "fails with the args"),
        (Imgaug, "Convolve", {"matrix": print}, "JSON"),
        (Albumentations, "RandomRain", {"rain_type": "purple"}, "rain_type: Input should be"),
        (Albumentations, "MedianBlur", {"blur_limit": [4, 6]}, "odd"),
    ],
)  # fmt: skip
def test_a_mistake_is_refused_with_the_reason_when_the_step_is_made(library, class_name, args, message):
    with pytest.raises(ValidationError, match=message):
        make(library, class_name, **args)
