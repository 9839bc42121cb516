"""Compiled loops are kept on disk, but never past a change to any file of the kernel."""

import importlib
import pkgutil
import shutil
import subprocess
import sys

import pytest
from numba.core.dispatcher import Dispatcher

from minerule_sql import kernel
from minerule_sql.kernel import compiling

CALLER = """
from callee import step
from compiling import compiled

@compiled
def run():
    return step()

print(run(), "loaded" if run.stats.cache_hits else "compiled")
"""
CALLEE = "from compiling import inner\n\n@inner\ndef step():\n    return {}\n"


@pytest.mark.thorough
def test_a_change_to_one_file_reaches_its_callers_in_others(tmp_path):
    """In a kernel of two tiny functions, which is quick to compile."""
    shutil.copy(compiling.__file__, tmp_path)
    (tmp_path / "caller.py").write_text(CALLER)

    def run(number):
        (tmp_path / "callee.py").write_text(CALLEE.format(number))
        return subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], text=True)

    assert [run(1), run(1), run(2)] == ["1 compiled\n", "1 loaded\n", "2 compiled\n"]


def test_no_function_is_kept_by_its_own_file_alone():
    stamps = {
        value._cache._cache_file._source_stamp
        for module in pkgutil.walk_packages(kernel.__path__, f"{kernel.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, Dispatcher) and value.stats.cache_path
    }
    assert stamps == {compiling._SOURCES}
