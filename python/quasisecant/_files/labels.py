"""The labels of a file, which keep the file's spelling."""

import re
import unicodedata
import warnings
from ast import literal_eval
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quasisecant import _migrations
from quasisecant._data.types import Codes, Mask
from quasisecant._files.cells import Cells, Levels
from quasisecant._files.spelling import Dialect, as_number, brief, folded, spell

# Beyond the first count, a target is taken for a measurement or an id if its classes are this thin.
_FEW_CLASSES, _ROWS_PER_CLASS, MOST_CLASSES = 20, 5, 1000


def of(cells: Cells, missing_label: str | None = None) -> Levels:
    """A column's labels. A list stands for its one tag, and Unicode forms take the first's."""
    found, first = cells.levels, dict[str, str]()
    rows = np.unique(found.codes, return_index=True)[1]
    added = [*cells.dialect.missing, *cells.dialect.known_marks - Dialect().marks, missing_label]
    texts, absent = [], {meaning(mark) for mark in added if mark is not None}
    for text, row in zip(found.texts, rows, strict=True):
        tags = _tags(cells, row, text) if text.startswith("[") else [text]
        if len(tags) > 1:
            raise ValueError(
                f"{cells.place(row)} has the tags {brief(tags)}, and a command takes one label a "
                "row. In Python, fit a Trainer to a 0/1 column for each tag."
            )
        label = "".join(tags).strip()
        if meaning(label) in absent:
            label = ""
        texts.append(first.setdefault(unicodedata.normalize("NFC", label), label))
    merged = Levels.of(texts)
    return Levels(merged.texts, merged.codes[found.codes])


def _tags(cells: Cells, row: Any, text: str) -> list[str]:
    """As text, only a list of quoted names is a list, since [0, 5] may name a range."""
    value = cells.values[row] if isinstance(cells.values, list) else cells.values[row].as_py()
    if isinstance(value, list | tuple | np.ndarray):
        return list(dict.fromkeys(map(spell, value)))
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        if isinstance(names := literal_eval(text), list) and all(
            type(each) is str for each in names
        ):
            return list(dict.fromkeys(names))
    return [text]


def present(cells: Levels, classes: Collection[str]) -> Mask:
    """For each text, whether it is a label. Any of `classes` is, even if it is spelled NA."""
    declared: Mask = np.array([text in classes for text in cells.texts], bool)
    return cells.present | declared


def announce_unlabelled(rows: Mask, cells: Levels) -> None:
    if not rows.any():
        raise ValueError("no row has a label")
    if rows.all():
        return
    count = (~rows).sum() if cells.repeats is None else cells.repeats[~rows].sum()
    first = cells.row(rows.argmin()) + 1
    message = f"rows left out for want of a label: {count:,}, the first is row {first}"
    if marks := [text for text in cells.take(~rows).texts if text]:
        message += (
            f". They include the labels {brief(marks)}; if that is a class, train with "
            f"--class {marks[0]}"
        )
    warnings.warn(message, stacklevel=2)


def code_beside_na(texts: Sequence[str]) -> str | None:
    """A code such as EU, if NA is among the texts too, and so may be North America or Namibia.

    Among answers such as YES, NA is R's mark for a missing value.
    """
    codes = (t for t in texts if re.fullmatch("(?!NA$|NO$|YES$|TRUE$|NULL$)[A-Z]{2,4}", t))
    return next(codes, None) if "NA" in texts else None


def learn(columns: Sequence[Levels], declared: Sequence[str]) -> NDArray[np.object_]:
    """The classes in ascending order, as numbers if all are, so that +1 is the positive one.

    Each is spelled as in the first column that has it.
    """
    spellings: dict[Any, str] = {}
    for cells in columns:
        if (code := code_beside_na(cells.texts)) and "NA" not in declared:
            raise ValueError(
                f"the label 'NA' stands among codes such as {code!r}. If it is a class, give "
                "--class NA; if it means no label, --missing-label NA."
            )
        spellings = _spellings(cells, declared) | spellings
    classes = sorted(({meaning(name): name for name in declared} | spellings).values())
    rows = int(columns[0].counts.sum())
    if not classes:
        raise ValueError("no row has a label")
    if len(classes) < 2:
        raise ValueError(
            f"every label is {classes[0]!r}; training needs two classes. See --target."
        )
    if len(classes) > min(MOST_CLASSES, max(_FEW_CLASSES, rows / _ROWS_PER_CLASS)):
        raise ValueError(
            f"the target has {len(classes):,} values in {rows:,} rows, such as "
            f"{brief(classes[:3])}, so it does not hold classes. "
            "Choose a column that does with --target."
        )
    if not any(isinstance(meaning(name), str) for name in classes):
        classes.sort(key=float)
    return np.array(classes, dtype=object)


def _spellings(cells: Levels, declared: Sequence[str]) -> dict[Any, str]:
    levels: dict[Any, int] = {}
    known: list[int] = np.flatnonzero(present(cells, declared)).tolist()
    for level in sorted(known, key=cells.texts.__getitem__):
        if (other := levels.setdefault(meaning(cells.texts[level]), level)) != level:
            first, second = (
                f"{cells.texts[each]!r} (row {cells.first_row(each) + 1})"
                for each in (other, level)
            )
            raise ValueError(
                f"the labels {first} and {second} are two spellings of one class; use one of them"
            )
    return {key: cells.texts[level] for key, level in levels.items()}


def as_typed(names: list[str]) -> dict[str, Any]:
    """The number or the boolean that each of a frame's classes was spelled from."""
    truths = {"true": True, "false": False}
    numbers = {name: truths.get(name.lower(), as_number(name)) for name in names}
    if words := [name for name, value in numbers.items() if value is None]:
        raise ValueError(f"classes names {words}, but the labels are numbers")
    return {name: int(name) if name.lstrip("+-").isdecimal() else numbers[name] for name in numbers}


def numbered(cells: Levels, classes: NDArray[Any]) -> Codes:
    """The codes of a column that `learn` has seen."""
    names = classes.tolist()
    index = {meaning(name): code for code, name in enumerate(names)}
    codes = [index.get(meaning(text), -1) for text in cells.texts]
    return np.where(present(cells, set(names)), codes, -1).astype(np.int32)[cells.codes]


def match(cells: Levels, classes: NDArray[Any], offset: int = 0) -> Codes:
    """The codes of new labels. Text matches by its spelling, and all else by its value."""
    names = [str(label) for label in classes]
    if classes.dtype.kind == "M":  # A file may spell a day with its midnight, or without.
        names = [spell(label).removesuffix(" 00:00:00") for label in classes]
        cells = Levels([text.removesuffix(" 00:00:00") for text in cells.texts], cells.codes)
    index = {_value(tag): code for code, tag in _migrations.tags_of_classes(names)}
    index |= {_value(label): code for code, label in enumerate(names)}
    codes = np.array([index.get(_value(text), -1) for text in cells.texts], np.int32)
    if len(unseen := np.flatnonzero((codes < 0) & cells.present)):
        raise ValueError(
            f"the labels {brief([cells.texts[i] for i in unseen])} (first in row "
            f"{offset + cells.first_row(unseen[0]) + 1}) were never seen in training, whose labels "
            f"are {brief(names)}"
        )
    return codes[cells.codes]


def place_of(positive: str, classes: NDArray[Any]) -> int:
    """That of the class which the user has named as the positive one."""
    names = [spell(label).removesuffix(" 00:00:00") for label in classes.tolist()]
    if positive in names:
        return names.index(positive)
    if meaning(positive) not in (meanings := list(map(meaning, names))):
        raise ValueError(f"--positive {positive!r} is none of the classes {brief(names)}")
    return meanings.index(meaning(positive))


def warn_of_single_rows(codes: Codes, classes: NDArray[Any], cells: Levels) -> None:
    counts = np.bincount(codes + 1, cells.repeats, len(classes) + 1)[1:]
    if len(rows := np.flatnonzero((codes >= 0) & (counts[codes] == 1))):
        more = f" So it is with {len(rows) - 1:,} more classes." * (len(rows) > 1)
        more += " If it belongs to the header, see --header-rows." * (cells.row(rows[0]) < 2)
        warnings.warn(
            f"row {cells.row(rows[-1]) + 1} is the only row of the class "
            f"{brief(classes[codes[rows[-1]]])}. If it is a total or a slip, remove it.{more}",
            stacklevel=2,
        )


def _value(label: str) -> float | str:
    if label.lower() in ("true", "false"):  # Parquet gives a boolean no spelling.
        return label.lower()
    number = as_number(label)
    # Long codes differ in digits that a float drops.
    return unicodedata.normalize("NFC", label) if number is None or abs(number) >= 2**53 else number


def meaning(label: str) -> float | str:
    """What the spellings of one class have in common."""
    return _value(folded(label))
