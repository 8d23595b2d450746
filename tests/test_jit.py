import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from hopcell.golden.jit import GOLDEN, jit

PROGRAM = """
import sys
from hopcell.golden.outer import outer
print(*outer(1), "numba" in sys.modules)
"""


class Pair(NamedTuple):
    values: np.ndarray
    total: float


@jit
def scaled(values, gain=2):
    if gain == 0:
        raise ValueError("no gain")
    return Pair(values, gain * (values[0, 1] + values[1, 0] / 2))


@pytest.fixture
def package(tmp_path):
    """A package of its own with our decorator, where one compiled function calls another file's."""
    golden = tmp_path / "hopcell" / "golden"
    golden.mkdir(parents=True)
    (golden.parent / "__init__.py").touch()
    for name in "__init__", "jit", "machine_code", "numba_code":
        shutil.copy(GOLDEN / f"{name}.py", golden)
    head = "import numpy\nfrom hopcell.golden.jit import jit\n"
    (golden / "inner.py").write_text(f"{head}@jit\ndef inner(x): return x + 1\n")
    (golden / "outer.py").write_text(
        f"{head}from hopcell.golden.inner import inner\n"
        "@jit\ndef outer(x): return numpy.full(1, inner(x))\n"
    )
    return golden


def run(golden):
    root = golden.parents[1]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": f"{root}/cache"}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.check_output(command, cwd=root, env=environment, text=True)


def test_warm_run_skips_numba_until_an_imported_file_changes(package):
    assert run(package) == "2 True\n"
    assert run(package) == "2 False\n"
    inner = package / "inner.py"
    inner.write_text(inner.read_text().replace("+ 1", "+ 2"))
    assert run(package) == "3 True\n"


def test_runs_with_nowhere_to_keep_a_cache(package):
    # A file in the folder's place stops root too.
    Path(package.parents[1], "cache").touch()
    assert run(package) == "2 True\n"


def test_each_layout_and_type_gets_its_own_code():
    whole = np.arange(12.0).reshape(3, 4)
    for values in whole, whole.T, whole[:, ::2], whole.astype(np.int32):
        result = scaled(values)
        assert result.values.tolist() == values.tolist()
        assert result.total == 2 * values[0, 1] + values[1, 0]
    assert scaled(whole, gain=0.5).total == 1.5


def test_errors_reach_the_caller():
    with pytest.raises(ValueError, match="no gain"):
        scaled(np.ones((2, 2)), 0)
    with pytest.raises(TypeError, match="cannot take list"):
        scaled([1.0])


def test_calls_keep_no_reference_to_arguments_or_classes():
    values = np.ones((2, 2))
    scaled(values)
    before = sys.getrefcount(values), sys.getrefcount(Pair)
    for _ in range(100):
        scaled(values)
    after = sys.getrefcount(values), sys.getrefcount(Pair)
    assert after == before
