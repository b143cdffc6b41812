"""Build the package into .venv, then run the demo, the tests, the benchmarks or other checks.

It needs only Python 3.11+ and Rust, so it uses the standard library alone. What it installs is
pinned in constraints.txt, which the command `pin` writes.
"""

import argparse
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
PYTHON = VENV / PROGRAMS / ("python.exe" if os.name == "nt" else "python")
PIP_INSTALL = "-m", "pip", "install", "--quiet", "--disable-pip-version-check"
CONSTRAINTS = ROOT / "constraints.txt"
# The Pythons that the pins are for, and the last of them that onnxruntime has wheels for.
PYTHONS = (3, 11), (3, 12), (3, 13), (3, 14), (3, 15)
LAST_WITH_ONNX = 3, 14
# uv's names of the platforms on which each pin of the tests must have a wheel.
PLATFORMS = (
    *(f"{machine}-manylinux_2_28" for machine in ("x86_64", "aarch64")),
    *(f"{machine}-apple-darwin" for machine in ("x86_64", "aarch64")),
    "x86_64-pc-windows-msvc",
)
# The extras that the tests use. Those of `onnx` skip where it cannot be installed.
EXTRAS = "plot", "dask", "sql", "testing"
GROUPS = "build", "test", "heavy", "docs", "lint"
# The losses, the objective and the solvers.
QUICK = [
    "tests/losses/test_losses.py",
    *(
        f"tests/trainer/test_{name}.py"
        for name in ("objective", "least_norm", "minimize", "trainer")
    ),
]


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    """Run a command, and exit with its status if it fails."""
    words = [str(word) for word in command]
    print("+", shlex.join(words), file=sys.stderr, flush=True)
    if status := subprocess.call(words, cwd=cwd):
        sys.exit(status)


def has_onnxruntime(python: tuple[int, int]) -> bool:
    """Whether it has a wheel for this machine. Of the Macs, it leaves out Intel's and macOS 13."""
    release, _, machine = platform.mac_ver()
    is_old_mac = bool(release) and (machine != "arm64" or int(release.partition(".")[0]) < 14)
    return python <= LAST_WITH_ONNX and not is_old_mac


def venv_python() -> tuple[int, int]:
    """The version of Python in .venv, which is made if it is absent."""
    if not PYTHON.exists():
        run(sys.executable, "-m", "venv", VENV)
    code = "import sys; print(*sys.version_info[:2])"
    major, minor = subprocess.check_output([PYTHON, "-c", code]).split()
    return int(major), int(minor)


def pip_install(*words: str) -> None:
    if is_pinned := venv_python() in PYTHONS:
        # The pinned pip comes first, since an older one lacks the options below.
        run(PYTHON, *PIP_INSTALL, "--constraint", CONSTRAINTS.name, "pip")
    else:
        print("The pins are for older Pythons, so this gets the newest versions.", file=sys.stderr)
    pins = [f"--{kind}={CONSTRAINTS.name}" for kind in ("constraint", "build-constraint")]
    run(PYTHON, *PIP_INSTALL, *(pins if is_pinned else []), *words)


def install(*groups: str) -> None:
    """Bring .venv up to date with the source and these dependency groups of pyproject.toml."""
    print("Building in release mode. The first time takes minutes.", file=sys.stderr, flush=True)
    # An editable build happens in place, so cargo reuses target/.
    extras = [*EXTRAS, "onnx"] if has_onnxruntime(venv_python()) else EXTRAS
    project = f".[{','.join(extras)}]" if groups else "."
    pip_install("--editable", project, *(f"--group={group}" for group in groups))


def pin() -> None:
    """Write the newest versions that work together into constraints.txt, for every platform."""
    with TemporaryDirectory() as folder:
        run(sys.executable, "-m", "venv", folder)
        run(Path(folder, PROGRAMS, "python"), *PIP_INSTALL, "uv")
        resolve = Path(folder, PROGRAMS, "uv"), "pip", "compile", "--quiet", "pyproject.toml"
        oldest, pins = "{}.{}".format(*PYTHONS[0]), Path(folder, "pins.txt")
        everything = "--universal", "--all-extras", *(f"--group={group}" for group in GROUPS)
        plain = "--no-header", "--no-annotate", "--prerelease=disallow"
        run(*resolve, *everything, *plain, f"--python-version={oldest}", f"--output-file={pins}")
        # A pin without a wheel would have to be compiled, which few machines can do.
        tests = "--group=build", "--group=test", *(f"--extra={name}" for name in EXTRAS)
        wheels = "--only-binary=:all:", f"--constraints={pins}", f"--output-file={folder}/tried.txt"
        for (major, minor), name in product(PYTHONS, PLATFORMS):
            target = f"--python-version={major}.{minor}", f"--python-platform={name}"
            run(*resolve, *tests, *wheels, *target)
        header = "# What scripts/dev.py installs. To refresh it, run: python3 scripts/dev.py pin\n"
        CONSTRAINTS.write_text(header + pins.read_text(encoding="utf-8"), encoding="utf-8")


def demo() -> None:
    install()
    run(PYTHON, "examples/noisy_labels.py")


def heavy() -> None:
    """What the tests of the embedder and the browser need from PyPI. They skip without it."""
    pip_install("--no-compile", "--group=heavy")


def prepare_tests() -> None:
    install("test")
    # pytest's workers already fill the cores. The idle threads of NumPy's BLAS would spin against
    # them, which nearly doubles the time of some tests. Our own threads stay as they are.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def test(quick: bool) -> None:
    prepare_tests()
    # With the bindings in the workspace the crates get the same features, and are not built again.
    run("cargo", "test", "--release", "--workspace")
    run(PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=loadgroup", *(QUICK if quick else []))


def verify(minutes: float) -> None:
    """Run the property tests on new examples, round after round. A failure prints its example."""
    prepare_tests()
    options = "--quiet", "--numprocesses=auto", "-m", "hypothesis", "--hypothesis-profile=fresh"
    end, failed = time.monotonic() + 60 * minutes, list[bool]()
    while not failed or time.monotonic() < end:
        failed.append(bool(subprocess.call([PYTHON, "-m", "pytest", *options], cwd=ROOT)))
    print(f"{len(failed)} rounds, of which {sum(failed)} failed.")
    sys.exit(any(failed))


def bench(data: Path) -> None:
    """Run the benchmarks that this commit lacks on this machine, and update the manual."""
    install("bench")
    run(PYTHON, "-m", "benchmarks", "all", data.resolve())


def docs() -> None:
    """Build the manual into site/. A broken link or reference is an error."""
    install("docs")
    run(PYTHON, "-m", "mkdocs", "build", "--strict")


def lint() -> None:
    install("lint")
    run("cargo", "fmt", "--all", "--check")
    # A macro declares these modules, which hides them from cargo fmt.
    registry = sorted(
        path.relative_to(ROOT) for path in ROOT.glob("rust/core/src/loss/registry/*.rs")
    )
    run("rustfmt", "--check", "--edition", "2024", *registry)
    run("cargo", "clippy", "--workspace", "--all-targets", "--", "--deny", "warnings")
    run(PYTHON, "-m", "ruff", "check", ".")
    run(PYTHON, "-m", "ruff", "format", "--check", ".")
    run(PYTHON, "-m", "mypy")
    run(VENV / PROGRAMS / "lint-imports", "--no-cache")
    if shutil.which("biome") is None:
        sys.exit("biome, which lints the page's script and style, is not on the path")
    run("biome", "ci")


def main() -> None:
    commands = {
        "demo": demo,
        "heavy": heavy,
        "test": lambda: test(args.quick),
        "verify": lambda: verify(args.minutes),
        "bench": lambda: bench(args.data),
        "docs": docs,
        "lint": lint,
        "pin": pin,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--quick", action="store_true", help="test only the numerical core")
    parser.add_argument("--minutes", type=float, default=10, help="how long to verify")
    data = ROOT.parent / "shared" / "data"
    parser.add_argument(
        "--data", type=Path, default=data, help="the folder of the benchmarks' data"
    )
    args = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked it)
        sys.exit(f"quasisecant needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    if shutil.which("cargo") is None:
        sys.exit("cargo is not on the path; install Rust from https://rustup.rs")
    # PyO3's build script would otherwise take the first Python on the path, however old.
    os.environ["PYO3_PYTHON"] = str(PYTHON)
    commands[args.command]()


if __name__ == "__main__":
    main()
