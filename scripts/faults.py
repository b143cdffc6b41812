"""Plant faults in the losses, the heads and the duality gaps, and see that the tests catch each.

A copy of the last commit is built once with all of them, and an environment variable turns one on.
Run it with the Python of .venv, after `dev.py test`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dev import ROOT, run

# For each file under rust/core/src: an expression, and what it becomes.
FAULTS = {
    "loss/registry/ramp.rs": [
        ("(1.0 - t.max(self.s)).max(0.0)", "(1.0 - t).max(0.0)"),
        ("-step((self.s..1.0).contains(&t))", "-step(t < 1.0)"),
    ],
    "loss/registry/logistic.rs": [
        ("(-t).max(0.0) + s.log_tail", "(-t).clamp(0.0, 30.0) + s.log_tail"),
        ("s.rising * s.falling", "s.falling"),
    ],
    "loss/registry/smoothed_01.rs": [("0.75 * (t * t - 1.0)", "0.7501 * (t * t - 1.0)")],
    "loss/registry/normalized_sigmoid.rs": [
        ("-self.k * (4.0 * s.rising * s.falling)", "-4.0 * s.rising * s.falling")
    ],
    "loss/registry/generalized_cross_entropy.rs": [("(1.0 - power) / q", "1.0 - power")],
    "loss/polyline.rs": [
        ("0.5 * density * inside * inside", "density * inside * inside"),
        ("slope_change.abs() * 0.5 * density * inside * (2.0 * mu - inside)", "0.0"),
    ],
    "loss/augmented.rs": [
        ("alpha * u - mu * moved", "alpha * u + mu * moved"),
        ("slope_change.abs() * lenient * moved", "0.0"),
    ],
    "head/binary.rs": [
        ("slope * weight * sign(label)", "slope * sign(label)"),
        ("f * sign(y)", "*f"),
    ],
    "head/joint.rs": [
        ("total.ln()", "0.0"),
        ("-slope * normalisers[i]", "-slope"),
        ("weights[i] * tally.block.slope[i]", "tally.block.slope[i]"),
    ],
    "head/soft.rs": [
        ("weights[term.place / classes] * term.share", "term.share"),
        ("of_top - of_others * (1.0 - rest)", "of_top - of_others"),
        ("curvatures[top] - of_others * rest * (1.0 - rest)", "curvatures[top]"),
    ],
    "head/pairwise.rs": [
        ("weight * part * part", "part * part"),
        ("base * count + side * first", "base * count + first"),
    ],
    "risk/certificate/balance.rs": [
        ("of_shift + of_weights", "of_weights"),
        ("of_weights(objective, &gradient)", "0.25 * of_weights(objective, &gradient)"),
        ("of_weights(objective, &at.subgradient)", "0.0"),
    ],
    "risk/certificate/newton.rs": [
        ("dot(&ascent, &at.subgradient)", "0.25 * dot(&ascent, &at.subgradient)")
    ],
    "train/elastic_net/objective.rs": [
        ("at.loss - at.slack", "at.loss"),
        ("fraction * at_zero", "at_zero"),
        ("least + term.least(slope)", "least"),
    ],
}
SWITCH = """
#[doc(hidden)]
pub fn planted(number: usize) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("FAULT").ok()?.parse().ok());
    *CHOSEN == Some(number)
}
"""
CARGO_TEST = "cargo", "test", "--release", "--workspace", "--lib", "--quiet"
PROPERTIES = "tests/losses/test_losses.py", "tests/properties/test_minima.py"


def plant(source: Path) -> list[str]:
    """Give each fault's description. Its place in that list turns it on."""
    names = list[str]()
    for name, faults in FAULTS.items():
        text = (path := source / name).read_text(encoding="utf-8")
        for right, wrong in faults:
            if right not in text:
                sys.exit(f"{name} no longer has {right!r}")
            switched = f"(if crate::planted({len(names)}) {{ {wrong} }} else {{ {right} }})"
            text = switched.join(text.rsplit(right, 1))
            names.append(f"{name}: {wrong}")
        path.write_text(f"#![allow(unused_parens)]\n{text}", encoding="utf-8")
    with (source / "lib.rs").open("a", encoding="utf-8") as file:
        file.write(SWITCH)
    return names


def passes(copy: Path, fault: int | None) -> bool:
    pytest = sys.executable, "-m", "pytest", "--exitfirst", "--hypothesis-profile=unshrunk"
    environment = os.environ | {"FAULT": str(fault), "PYTHONPATH": str(copy / "python")}
    runs = (
        subprocess.run(command, cwd=copy, env=environment, capture_output=True)
        for command in (CARGO_TEST, (*pytest, *PROPERTIES))
    )
    return not any(each.returncode for each in runs)


def main() -> None:
    os.environ |= {"PYO3_PYTHON": sys.executable, "CARGO_TARGET_DIR": str(ROOT / "target/faults")}
    with TemporaryDirectory() as folder:
        run("git", "clone", "--quiet", ROOT, copy := Path(folder))
        names = plant(copy / "rust/core/src")
        run("cargo", "build", "--release", "--workspace", "--quiet", cwd=copy)
        built = next((ROOT / "target/faults/release").glob("lib_core.[sd][oy]*"))
        shutil.copy(built, copy / "python/quasisecant/_core.abi3.so")
        if not passes(copy, None):
            sys.exit("the tests fail without a fault")
        missed = 0
        for number in map(int, sys.argv[1:] or range(len(names))):
            missed += (is_missed := passes(copy, number))
            print(number, "MISSED" if is_missed else "caught", names[number], flush=True)
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
