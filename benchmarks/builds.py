"""A default fit in a fresh process, with this build of the package or with another."""

import json
import os
import signal
import subprocess
import sys
from argparse import ArgumentTypeError
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    seconds: float
    passes: float
    objective: float
    # The most memory that the fit held beyond its inputs.
    extra_bytes: int


def folder(text: str) -> Path:
    """A command-line argument that names the folder of a build."""
    if not (Path(text) / "quasisecant").is_dir():
        raise ArgumentTypeError(f"{text} holds no quasisecant package")
    return Path(text)


def measure(data: Path, loss: str, build: Path | None, limit: float = 0) -> Result:
    """Fit with the package in the folder `build`, or else with the installed one.

    `data` holds (X, y, λ). A fit that lasts a positive `limit` of seconds raises TimeoutError.
    """
    environment = os.environ | ({"PYTHONPATH": str(build.resolve())} if build else {})
    command = [sys.executable, "-m", "benchmarks.one_fit", str(data), loss, str(limit)]
    try:
        output = subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1])
    except subprocess.CalledProcessError as error:
        if error.returncode == -signal.SIGALRM:
            raise TimeoutError from None
        raise
    return Result(*json.loads(output))
