"""Our MAT reader against SciPy's, on the files written by MATLAB that SciPy ships for its own tests."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io

from weathersyn.datasets.formats.matlab import read_variable

SAMPLES = Path(scipy.io.__file__).parent / "matlab/tests/data"


def plain(array):
    if type(array) is not np.ndarray or array.dtype.kind == "c":
        return None
    flat = array.ravel("F")
    if array.dtype.names:
        return [{name: plain(row[name]) for name in array.dtype.names} for row in flat]
    return {"O": lambda cells: list(map(plain, cells)), "U": "".join}.get(array.dtype.kind, list)(flat)


@pytest.mark.parametrize("release", ["6.1_SOL2", "6.5.1_GLNX86", "7.1_GLNX86", "7.4_GLNX86"])
def test_files_that_matlab_wrote(release):
    """Solaris is big-endian, and MATLAB compresses from version 7."""
    paths = [path for path in SAMPLES.glob(f"test*_{release}.mat") if "hdf5" not in path.name]
    if not paths:
        pytest.skip("this SciPy came without its test files")
    for path in paths:
        for name, array in scipy.io.loadmat(path, chars_as_strings=False).items():
            if not name.startswith("__"):
                assert read_variable(path.read_bytes(), name) == plain(array), path.name
