"""Run sections of the benchmarks, one after another."""

import os
import subprocess
import sys
from datetime import date
from importlib import import_module
from pathlib import Path
from time import perf_counter

from benchmarks import store
from benchmarks.catalogue import SECTIONS

DATA_FOLDERS = "intents", "large", "noisy", "paper", "svmlight", "tables", "wide"


def measure(section: str, folder: Path) -> None:
    """Call the section's function, print its records as they come, and store them."""
    module, function = section.split(".")
    conditions = store.conditions() | {"date": str(date.today())}
    start, records = perf_counter(), []
    for record in getattr(import_module(f"benchmarks.{module}"), function)(folder):
        records.append(record)
        print(" ", store.as_text(record), flush=True)
    store.write(section, records, conditions | {"seconds": round(perf_counter() - start)})


def selected(name: str) -> list[str]:
    if name == "all":
        return store.stale(SECTIONS)
    if sections := [section for section in SECTIONS if name in (section, section.split(".")[0])]:
        return sections
    sys.exit(f"there is no benchmark {name!r}; choose from {', '.join(SECTIONS)}")


def run(names: list[str], folder: Path) -> None:
    """Each section has a new process, so that it inherits no threads and no freed memory."""
    if missing := [name for name in DATA_FOLDERS if not (folder / name).is_dir()]:
        sys.exit(f"{folder} lacks {', '.join(missing)}; benchmarks/README.md lists the data")
    store.require_committed_code()
    # Peers are cut short, and the ends of a grid give constant models. The results show both.
    quiet, failed = os.environ | {"PYTHONWARNINGS": "ignore"}, []
    for section in [section for name in names for section in selected(name)]:
        print(section, flush=True)
        words = sys.executable, "-m", __name__, section, folder.resolve()
        if subprocess.call(words, cwd=store.ROOT, env=quiet):
            failed.append(section)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    measure(sys.argv[1], Path(sys.argv[2]))
