import os
from io import BytesIO

import numpy as np
import pytest
import scipy.io

from weathersyn.datasets.formats import matlab
from weathersyn.datasets.formats.base import LabelError


def saved(**variables):
    scipy.io.savemat(file := BytesIO(), variables)
    return file.getvalue()


def test_values_come_as_plain_lists_in_matlabs_order():
    data = saved(other=1, anno_val={"name": "aachen", "boxes": np.array([[1, 2], [3, 4]])})
    assert matlab.read_variable(data, r"anno_\w+") == [{"name": "aachen", "boxes": [1, 3, 2, 4]}]


def test_a_crash_of_the_reader_costs_only_that_file(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(matlab, "_load", lambda *_: os._exit(1))
        with pytest.raises(LabelError, match="damaged"):
            matlab.read_variable(saved(A=1), "A")
    assert matlab.read_variable(saved(A=1), "A") == [1]
