"""Compiling and caching, which take fresh processes to see."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import weathersyn

FOG = """
import json, sys
import numpy as np
from weathersyn.effects import RadialFog

numba_at_import = "numba" in sys.modules
image = np.zeros((4, 4, 3), np.uint8)
RadialFog()(image)
image.flags.writeable = False
RadialFog(brightness=1)(image)

from weathersyn.effects.kernels.blend import _veil

print(json.dumps({
    "compiled": sum(_veil.stats.cache_misses.values()),
    "loaded": sum(_veil.stats.cache_hits.values()),
    "numba_at_import": numba_at_import,
}))
"""


@pytest.fixture
def kernels(tmp_path):
    """The kernels' folder in a copy of the package that has no cache."""
    source = Path(weathersyn.__file__).parent
    package = shutil.copytree(source, tmp_path / "weathersyn", ignore=shutil.ignore_patterns("__pycache__"))
    return package / "effects" / "kernels"


def fog_in(folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home" / "cache")}
    return json.loads(subprocess.check_output([sys.executable, "-c", FOG], cwd=folder, env=environment))


def block(folder):
    """Permissions do not stop root, but nobody can write into a folder whose name a file has taken."""
    folder.touch()


def test_a_read_only_install_compiles_once(kernels, tmp_path):
    block(kernels / "__pycache__")
    assert fog_in(tmp_path)["compiled"] == 1
    assert list((tmp_path / "home").rglob("blend._veil*.nbc"))
    assert fog_in(tmp_path) == {"compiled": 0, "loaded": 1, "numba_at_import": False}


def test_works_with_nowhere_to_cache(kernels, tmp_path):
    block(kernels / "__pycache__")
    block(tmp_path / "home")
    assert fog_in(tmp_path)["compiled"] == 1


def test_an_edit_to_a_helper_in_another_file_recompiles(kernels, tmp_path):
    fog_in(tmp_path)
    with (kernels / "jit.py").open("a") as source:
        source.write("# edited\n")
    assert fog_in(tmp_path)["compiled"] == 1


def test_a_plain_cpu_gives_the_same_pixels_and_no_index_is_out_of_bounds(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    environment |= {"NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4", "OPENCV_CPU_DISABLE": "AVX2", "OPENCV_IPP": "disabled"}
    tests = [Path(__file__).with_name(name) for name in ("test_every_effect.py", "test_physical.py")]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        *tests,
        "-k",
        "pinned or extreme or odd",
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
