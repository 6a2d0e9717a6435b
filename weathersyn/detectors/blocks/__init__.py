"""The layers of the papers' networks, one idea a module.

A training step may be captured in a CUDA graph, so no `forward` reads a tensor's values on the host or makes a tensor
from Python data. Every convolution that BatchNorm follows is Ultralytics' `Conv`, the only pair that `fuse()` folds.
"""

from weathersyn.detectors.environment import prepare

prepare()
