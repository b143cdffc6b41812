"""Check that the last commit is fit for release, in empty environments outside the checkout.

A wheel, a source distribution and a git URL must each install, and then run the README's example
and the command line. The tests must pass on the oldest versions that pyproject.toml allows, and on
the newest with the newest Python of conda-forge. That needs micromamba on the path.
"""

import argparse
import os
import re
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dev import EXTRAS, LAST_WITH_ONNX, PIP_INSTALL, PROGRAMS, PYTHONS, ROOT, run

CHECKS = ("wheel", "sdist", "git", "oldest", "newest")
SHIPPED = (
    "py.typed",
    "_core.pyi",
    "__init__.pyi",
    "page.js",
    "page.css",
    "LICENSE-MIT",
    "LICENSE-APACHE",
)
# Later releases of these no longer work with the oldest NumPy, scikit-learn, Dask or matplotlib.
CONTEMPORARIES = ("pandas<3", "polars<1.40", "pyarrow<20", "pyparsing<3.3", "pytest<9")


def environment(folder: Path, *requirements: str | Path, python: str = sys.executable) -> Path:
    """Make an environment with these packages, and give the folder of its programs."""
    run(python, "-m", "venv", folder)
    run(folder / PROGRAMS / "python", *PIP_INSTALL, *requirements, cwd=folder)
    return folder / PROGRAMS


def conda_python(prefix: Path, version: tuple[int, int] | None) -> str:
    """Install this version of Python from conda-forge, or else the newest, and give its path."""
    package = "python" if version is None else "python={}.{}".format(*version)
    run("micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", package)
    python = str(prefix / ("python" if os.name == "nt" else "bin/python"))
    run(python, "--version")
    return python


def build(source: Path, work: Path) -> tuple[Path, Path]:
    """The wheel and the source distribution."""
    maturin = environment(work / "builder", "maturin") / "maturin"
    run(maturin, "build", "--release", "--out", work, cwd=source)
    run(maturin, "sdist", "--out", work, cwd=source)
    (wheel,), (sdist,) = work.glob("*-abi3-*.whl"), work.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        if missing := set(SHIPPED) - {Path(name).name for name in archive.namelist()}:
            sys.exit(f"{wheel.name} lacks {sorted(missing)}")
    return wheel, sdist


def try_as_a_user(source: Path, programs: Path) -> None:
    folder = programs.parent
    readme = (source / "README.md").read_text(encoding="utf-8")
    for example in re.findall(r"^```python\n(.*?)^```$", readme, re.MULTILINE | re.DOTALL):
        run(programs / "python", "-c", example, cwd=folder)
    labels = ["low"] * 20 + ["high"] * 20
    rows = [f"{i + 20 * (label == 'high')},{label}" for i, label in enumerate(labels)]
    (folder / "data.csv").write_text("\n".join(["x,y", *rows, ""]), encoding="utf-8")
    run(programs / "quasisecant", "train", "data.csv", "-o", "model.json", cwd=folder)
    run(programs / "quasisecant", "predict", "model.json", "data.csv", "-o", "out.csv", cwd=folder)
    lines = (folder / "out.csv").read_text(encoding="utf-8").splitlines()
    if [line.split(",")[0] for line in lines] != ["prediction", *labels]:
        sys.exit(f"the command line in {folder.name} predicts the wrong labels")


def settings_of(source: Path) -> dict[str, Any]:
    return tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))


def run_tests(source: Path, programs: Path, *paths: str) -> None:
    options = "--quiet", "--numprocesses=2", "--dist=loadgroup"
    run(programs / "python", "-m", "pytest", *options, *paths, cwd=source)


def test_the_oldest(source: Path, wheel: Path, folder: Path) -> None:
    settings = settings_of(source)
    project = settings["project"]
    # The embedder brings PyTorch, which sets its own floors.
    groups = [extra for name, extra in project["optional-dependencies"].items() if name != "embed"]
    ranges = project["dependencies"] + [each for extra in groups for each in extra]
    # The last patch of each oldest version, since first ones are often withdrawn.
    pins = [f"{each.replace('>=', '==')}.*" for each in ranges if ">=" in each]
    tools = settings["dependency-groups"]["test"]
    python = conda_python(folder / "python", PYTHONS[0])
    programs = environment(folder / "all", wheel, *pins, *tools, *CONTEMPORARIES, python=python)
    run_tests(source, programs)


def test_the_newest(source: Path, wheel: Path, folder: Path) -> None:
    """The extra `onnx` holds back scikit-learn and Python, so it has an environment of its own."""
    tools = settings_of(source)["dependency-groups"]["test"]
    for name, version, extras, paths in [
        ("all", None, EXTRAS, []),
        ("onnx", LAST_WITH_ONNX, [*EXTRAS, "onnx"], ["-k", "onnx"]),
    ]:
        python, package = (
            conda_python(folder / f"{name}-python", version),
            f"{wheel}[{','.join(extras)}]",
        )
        programs = environment(folder / name, package, *tools, python=python)
        run_tests(source, programs, *paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS)
    checks = parser.parse_args().only
    if {"oldest", "newest"} & set(checks) and shutil.which("micromamba") is None:
        sys.exit("micromamba, which installs the other Pythons, is not on the path")
    with TemporaryDirectory() as name:
        work, source = Path(name), Path(name) / "source"
        os.environ["CARGO_TARGET_DIR"] = str(work / "target")  # The builds share their crates.
        run("git", "clone", "--quiet", ROOT, source)
        wheel, sdist = build(source, work)
        packages = {"wheel": wheel, "sdist": sdist, "git": f"git+{source.as_uri()}"}
        for check in checks:
            if check == "oldest":
                test_the_oldest(source, wheel, work / check)
            elif check == "newest":
                test_the_newest(source, wheel, work / check)
            else:
                try_as_a_user(source, environment(work / check, packages[check]))
    print("Passed:", ", ".join(checks))


if __name__ == "__main__":
    main()
