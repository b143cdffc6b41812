"""What the text of a cell stands for."""

import re
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null"})


@dataclass(frozen=True)
class Levels:
    """The distinct texts of some cells, and each cell's index among them."""

    texts: list[str]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        """Cells that differ only in their padding are one level."""
        cells, index = list(cells), dict[str, int]()
        codes = {cell: index.setdefault(cell.strip(), len(index)) for cell in dict.fromkeys(cells)}
        return cls(list(index), np.fromiter(map(codes.__getitem__, cells), np.intp, len(cells)))

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.texts))

    @property
    def present(self) -> NDArray[np.bool_]:
        """For each text, whether it is more than a mark of a missing value."""
        return np.array([text.lower() not in MISSING for text in self.texts], dtype=bool)

    @property
    def cells(self) -> NDArray[np.object_]:
        return np.array(self.texts, dtype=object)[self.codes]


def as_number(text: str) -> float | None:
    """The value of a label or a name that is a plain number."""
    plain = re.fullmatch(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", text, re.ASCII)
    return float(text) if plain else None


def brief(value: Any) -> str:
    """A user's text, or a list of them, cut to a length that suits a message."""
    short = reprlib.Repr()
    short.maxlist, short.maxstring = 25, 80
    return short.repr(value)
