"""Models whose only evidence is a red patch, and pictures with one."""

import sqlite3

import numpy as np
import torch
from torch import nn

from tests.helpers import picture
from weathersyn.detectors.inference.cache import Cache
from weathersyn.detectors.inference.models import Inference, Model
from weathersyn.detectors.inference.predict import Predictor
from weathersyn.detectors.inference.torch_base import TorchDetector
from weathersyn.detectors.inference.yolo_io import place, to_input

PATCH = 112, 16, 144, 48


def scene(seed, *patches, size=(192, 64)):
    """Greens and blues, with red patches."""
    image = picture(seed, *size) // 2
    image[..., 0] = 0
    for x0, y0, x1, y1 in patches:
        image[y0:y1, x0:x1] = 255, 0, 0
    return image


def redness(image, box):
    x0, y0, x1, y1 = box
    return float((image[y0:y1, x0:x1, 0].astype(int) - image[y0:y1, x0:x1, 2] > 100).mean())


def patch_finder(image):
    return [(*PATCH, redness(image, PATCH), "person")]


class PatchNetwork(TorchDetector):
    """It pads a wide image to a square, and its layer answers grey padding ten times as strongly as the patch."""

    classes = ["person"]

    def __init__(self, polarity):
        evidence = nn.Conv2d(3, 2, 1)
        evidence.weight.data = torch.tensor([[1.0, -1, -1], [10, 0, 10]]).view(2, 3, 1, 1)
        evidence.bias.data = torch.tensor([0.0, -8])
        mixer = nn.Conv2d(2, 2, 1, bias=False)
        mixer.weight.data = torch.tensor([[polarity, 0.0], [0, 10]]).view(2, 2, 1, 1)
        layers = nn.Sequential(evidence, nn.ReLU(), nn.AvgPool2d(4), mixer)
        super().__init__(layers, Inference(device="cpu", full_precision=True))

    def placement(self, image):
        return place(image, 96, stretch=False, canvas=(96, 96))

    def default_layers(self, layers):
        return ["3"]

    @torch.no_grad()
    def detect(self, images):
        at = self.placement(images[0])
        self.module(to_input(images, at, self.device))
        return [np.array([[*PATCH, redness(image, PATCH), 0]], np.float32) for image in images]


def loaded(model):
    return Predictor(model, Cache(sqlite3.connect(":memory:")), progress=False)


def patch_model(polarity=1.0):
    return loaded(Model("patch", "patch", lambda: PatchNetwork(polarity), None, has_layers=True))
