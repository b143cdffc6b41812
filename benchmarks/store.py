"""The stored results: a CSV file for each section, and runs.json, which says where each ran."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from datetime import date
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
PRODUCT = "python", "rust", "Cargo.toml", "Cargo.lock"
DIGITS = 5


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words, "--", *PRODUCT], cwd=ROOT, text=True).strip()


def require_committed_product() -> None:
    if changed := _git("status", "--porcelain"):
        sys.exit(f"Results are filed under a commit, so first commit these:\n{changed}")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{joblib.cpu_count()} cores, {next(models, platform.machine())}"


def _conditions() -> Record:
    """The machine, and the last commit that changed the product."""
    return {"hardware": hardware(), "commit": _git("log", "-1", "--format=%H")[:10]}


def runs() -> dict[str, Record]:
    return json.loads(RUNS.read_text(encoding="utf-8")) if RUNS.exists() else {}


def stale(sections: Iterable[str]) -> list[str]:
    """The sections that were measured on other code or another machine, or never."""
    now, stored = _conditions().items(), runs()
    return [section for section in sections if not now <= stored.get(section, {}).items()]


def as_text(record: Record) -> str:
    cells = {k: f"{v:.{DIGITS}g}" if isinstance(v, float) else v for k, v in record.items()}
    return ", ".join(f"{name}: {cell}" for name, cell in cells.items())


def write(section: str, records: list[Record], seconds: float) -> None:
    FOLDER.mkdir(exist_ok=True)
    pd.DataFrame(records).to_csv(
        FOLDER / f"{section}.csv", index=False, float_format=f"%.{DIGITS}g"
    )
    run = _conditions() | {"date": str(date.today()), "seconds": round(seconds)}
    text = json.dumps(runs() | {section: run}, indent=1, sort_keys=True)
    RUNS.write_text(f"{text}\n", encoding="utf-8")
    versions = {f"{package.name.lower()}=={package.version}\n" for package in distributions()}
    PACKAGES.write_text("".join(sorted(versions)), encoding="utf-8")


def read(section: str) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"{section}.csv")
