"""The opacity of fog that thins from the centre outwards."""

import numpy as np

from weathersyn.effects.kernels.jit import Bytes, Shape, kernel


def radial_opacity(shape: Shape, centre_depth: float, falloff: float) -> Bytes:
    """255 (1 - exp(-depth)), where the optical depth shrinks by `falloff` for each pixel from the centre, down to 0."""
    out = np.empty(shape, np.uint8)
    _radial_opacity(np.float32(centre_depth), np.float32(falloff), np.empty(shape[1] // 2 + 1, np.uint8), out)
    return out


@kernel
def _radial_opacity(centre_depth: np.float32, falloff: np.float32, half: Bytes, out: Bytes) -> None:
    height, width = out.shape
    one = np.float32(1)
    for rise in range(height // 2 + 1):
        for run in range(len(half)):
            across = np.float32(np.int32(run))
            distance = np.sqrt(across * across + np.float32(rise * rise))
            depth = min(max(centre_depth - falloff * distance, np.float32(0)), np.float32(8))
            # exp(-depth) as the 16th power of a short series, since the library's exp does not vectorise.
            part = depth * np.float32(1 / 16)
            clear = one - part * (one - part * (np.float32(1 / 2) - part * np.float32(1 / 6)))
            for _ in range(4):
                clear *= clear
            half[run] = np.int32(np.float32(255.5) - np.float32(255) * clear)
        for y in (height // 2 - rise, height // 2 + rise):
            if y < height:
                left, right = out[y, : len(half)], out[y, width // 2 :]
                for x in range(len(left)):
                    left[x] = half[np.uint64(len(half) - 1 - x)]
                for x in range(len(right)):
                    right[x] = half[x]
