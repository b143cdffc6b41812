"""Lets a pickle of an earlier release find the classes that have moved since."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_KINDS = "categories", "dates", "embedder", "encoding", "numbers", "sparse", "texts", "vectors"
# For each module that a pickle may name, the one that holds its classes.
_MOVED = {
    f"quasisecant.{old}": f"quasisecant.{new}"
    for old, new in {
        **dict.fromkeys(
            ["_readers", "_readers.columns", "_readers.encoders"], "_storage.pickles_0_1"
        ),
        **{f"_encoding.{name}": f"_encoder.{name}" for name in _KINDS},
        "_encoding": "_encoder",
        "_relabel": "_relabeler",
        "_relabel.report": "_relabeler.report",
        "_loss": "losses._loss",
        "_minimize": "_trainer.minimize",
        "_objective": "_trainer.objective",
        "_transductive": "_trainer.transductive",
    }.items()
}


class _Importer:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """The default, an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        moved = vars(import_module(_MOVED[module.__name__]))
        vars(module).update({name: each for name, each in moved.items() if callable(each)})


sys.meta_path.append(_Importer())
