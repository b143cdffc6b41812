"""The type stubs say what the running code does."""

import subprocess
import sys

from scripts import loss_stubs


def test_the_loss_stubs_match_the_registry():
    written = loss_stubs.STUBS.read_text(encoding="utf-8")
    assert written == loss_stubs.render(), "run `python scripts/loss_stubs.py`"


def test_the_extension_stubs_match_the_extension():
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "--mypy-config-file",
        "pyproject.toml",
        "quasisecant._core",
    ]
    root = loss_stubs.STUBS.parents[3]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
