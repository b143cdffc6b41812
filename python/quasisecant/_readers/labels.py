"""The labels of a file, which keep the file's spelling."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant._labels.targets import Targets
from quasisecant._readers.cells import Levels, as_number, brief

# Beyond the first count, a target is taken for a measurement or an id if its classes are this thin.
_FEW_CLASSES, _ROWS_PER_CLASS, _MOST_CLASSES = 20, 5, 1000


def labelled(cells: Levels) -> NDArray[np.bool_]:
    """The rows that have a label. The others are announced."""
    rows = cells.present[cells.codes]
    if not rows.any():
        raise ValueError("no row has a label")
    if not rows.all():
        first = rows.argmin() + 1
        message = f"rows left out for want of a label: {(~rows).sum():,}, the first is row {first}"
        warnings.warn(message, stacklevel=2)
    return rows


def learn(cells: Levels, rows: NDArray[np.bool_]) -> Targets:
    """The classes in ascending order, as numbers if all are, so that +1 is the positive one."""
    classes = sorted(np.array(cells.texts, dtype=object)[cells.present])
    if len(classes) < 2:
        raise ValueError(
            f"every label is {classes[0]!r}; training needs two classes. See --target."
        )
    if len(classes) > min(_MOST_CLASSES, max(_FEW_CLASSES, rows.sum() / _ROWS_PER_CLASS)):
        raise ValueError(
            f"the target has {len(classes):,} values in {rows.sum():,} rows, such as "
            f"{brief(classes[:3])}, so it does not hold classes. "
            "Choose a column that does with --target."
        )
    spellings: dict[Any, str] = {}
    for label in classes:
        if (other := spellings.setdefault(_meaning(label), label)) != label:
            raise ValueError(
                f"the labels {other!r} (row {_first_row(cells, other)}) and {label!r} "
                f"(row {_first_row(cells, label)}) are two spellings of one class; use one of them"
            )
    if not any(isinstance(meaning, str) for meaning in spellings):
        classes.sort(key=float)
    return match(cells, rows, np.array(classes, dtype=object))


def match(cells: Levels, rows: NDArray[np.bool_], classes: NDArray[Any]) -> Targets:
    """Each row's index in `classes`. Text matches by its spelling, and all else by its value."""
    names = [str(label) for label in classes]
    index = {_value(label): code for code, label in enumerate(names)}
    codes = np.array([index.get(_value(text), -1) for text in cells.texts])
    if unseen := [cells.texts[i] for i in np.flatnonzero((codes < 0) & cells.present)]:
        raise ValueError(
            f"the labels {brief(unseen)} (first in row {_first_row(cells, unseen[0])}) were never "
            f"seen in training, whose labels are {brief(names)}"
        )
    return Targets(classes, codes[cells.codes[rows]].astype(np.uint32))


def _value(label: str) -> float | str:
    if label.lower() in ("true", "false"):  # Parquet gives a boolean no spelling.
        return label.lower()
    number = as_number(label)
    # Long codes differ in digits that a float drops.
    return label if number is None or abs(number) >= 2**53 else number


def _meaning(label: str) -> float | str:
    return _value(label.casefold())


def _first_row(cells: Levels, text: str) -> int:
    return int((cells.codes == cells.texts.index(text)).argmax()) + 1
