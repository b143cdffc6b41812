"""The modules of the Rust crate form layers."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from tests.support import ROOT

SOURCE = ROOT / "rust" / "core" / "src"
USE = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)


def paths(tree):
    """Each path in a `use` such as ``a::{b, c::{d, e}}``, as a tuple."""
    tree = re.sub(r"\s+", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        tree = tree.replace(
            group[0], ",".join(group[1] + leaf for leaf in group[2].split(",") if leaf)
        )
    return [tuple(path.split("::")) for path in tree.split(",")]


def imports():
    """Each module, a path that it uses, and whether it only exports that."""
    for file in SOURCE.rglob("*.rs"):
        module = tuple(
            p for p in file.relative_to(SOURCE).with_suffix("").parts if p not in ("mod", "lib")
        )
        code = file.read_text(encoding="utf-8").partition("#[cfg(test)]\nmod tests {")[0]
        for is_export, tree in USE.findall(code) if file.stem != "tests" else ():
            for first, *rest in paths(tree):
                base = {"crate": (), "super": module[:-1]}.get(first, (*module, first))
                yield module, (*base, *rest), bool(is_export)


def test_no_modules_of_a_folder_import_each_other():
    found = list(imports())
    exported = {(*module, path[-1]): path for module, path, is_export in found if is_export}
    siblings = defaultdict(set)
    for module, path, _ in found:
        while exported.get(path, path) != path:
            path = exported[path]
        for depth, (ours, theirs) in enumerate(zip(module, path, strict=False)):
            if ours != theirs:
                siblings[module[: depth + 1]].add(path[: depth + 1])
                break
    assert ("train", "stage") in siblings["train", "search"]
    TopologicalSorter(siblings).prepare()  # It raises an error that names any cycle.
