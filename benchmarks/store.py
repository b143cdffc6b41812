"""The stored results: a CSV file for each section, and runs.json, which says where each ran."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

Record = dict[str, Any]

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "benchmarks" / "results"
RUNS, PACKAGES = FOLDER / "runs.json", FOLDER / "packages.txt"
# The environments that benchmarks build for themselves.
BUILDS = ROOT / "target" / "benchmarks"
# What a result depends on, as git's pathspecs: the product, and the code that measures it.
MEASURED = (
    *("python", "rust", "Cargo.toml", "Cargo.lock"),
    *("benchmarks/*.py", ":!benchmarks/publish"),
)
DIGITS = 5


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words, "--", *MEASURED], cwd=ROOT, text=True).strip()


def require_committed_code() -> None:
    if changed := _git("status", "--porcelain"):
        sys.exit(f"Results are filed under a commit, so first commit these:\n{changed}")


def hardware() -> str:
    """Virtual machines give many generations of a CPU one name, so its numbers are added."""
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    numbers = f" (family {cpu['cpu family']}, model {cpu['model']})" if "cpu family" in cpu else ""
    return f"{joblib.cpu_count()} cores of {cpu.get('model name', platform.machine())}{numbers}"


def conditions() -> Record:
    """The machine, and the last commit that changed the product or a benchmark."""
    return {"hardware": hardware(), "commit": _git("log", "-1", "--format=%H")[:10]}


def runs() -> dict[str, Record]:
    return json.loads(RUNS.read_text(encoding="utf-8")) if RUNS.exists() else {}


def stale(sections: Iterable[str]) -> list[str]:
    """The sections that were measured on other code or another machine, or never."""
    now, stored = conditions().items(), runs()
    return [section for section in sections if not now <= stored.get(section, {}).items()]


def as_text(record: Record) -> str:
    cells = {k: f"{v:.{DIGITS}g}" if isinstance(v, float) else v for k, v in record.items()}
    return ", ".join(f"{name}: {cell}" for name, cell in cells.items())


def write(section: str, records: list[Record], run: Record) -> None:
    FOLDER.mkdir(exist_ok=True)
    pd.DataFrame(records).to_csv(
        FOLDER / f"{section}.csv", index=False, float_format=f"%.{DIGITS}g"
    )
    text = json.dumps(runs() | {section: run}, indent=1, sort_keys=True)
    RUNS.write_text(f"{text}\n", encoding="utf-8")
    versions = {f"{package.name.lower()}=={package.version}\n" for package in distributions()}
    PACKAGES.write_text("".join(sorted(versions)), encoding="utf-8")


def read(section: str) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"{section}.csv")
