"""What is known of each row's class: a label, votes, a verified class, or nothing."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from quasisecant._data.labels import label_array
from quasisecant._data.matrix import header, is_sparse
from quasisecant._data.missing import NO_LABEL, find_missing
from quasisecant._data.targets import require_few_classes
from quasisecant._data.types import Codes, Indices, Mask

# What a missing label becomes when its column is converted to text.
_MISSING_AS_TEXT = {"", "nan", "NaN", "None", "<NA>"}


class Ballots(NamedTuple):
    """One entry in each field for each vote that was cast."""

    rows: Indices
    annotators: Indices
    codes: Codes

    @classmethod
    def of(cls, table: Codes) -> Self:
        """From rows × annotators."""
        rows, annotators = np.nonzero(table != NO_LABEL)
        return cls(rows, annotators, table[rows, annotators])


@dataclass(frozen=True)
class Evidence:
    classes: NDArray[Any]
    y: Codes
    votes: Ballots
    annotators: list[Any]
    verified: Codes

    @property
    def labelled(self) -> Mask:
        voted = np.bincount(self.votes.rows, minlength=len(self.y)) > 0
        return np.asarray(voted | (self.y != NO_LABEL) | (self.verified != NO_LABEL))

    def without_unlabelled_rows(self) -> Self:
        kept = self.labelled
        votes = self.votes._replace(rows=(np.cumsum(kept) - 1)[self.votes.rows])
        return replace(self, y=self.y[kept], votes=votes, verified=self.verified[kept])

    def likeliest(self) -> Codes:
        """Each labelled row's verified class, or else its label, or else its commonest vote."""
        counts = np.zeros((len(self.y), len(self.classes)), np.int32)
        np.add.at(counts, (self.votes.rows, self.votes.codes), 1)
        given = np.where(self.y >= 0, self.y, counts.argmax(axis=1))
        return np.where(self.verified >= 0, self.verified, given).astype(np.int32)

    def without_unused_classes(self) -> "Evidence":
        used = np.setdiff1d(np.concatenate([self.y, self.votes.codes, self.verified]), [NO_LABEL])
        codes = np.full(len(self.classes) + 1, NO_LABEL, np.int32)
        codes[used] = np.arange(len(used))
        votes = self.votes._replace(codes=codes[self.votes.codes])
        return Evidence(
            self.classes[used], codes[self.y], votes, self.annotators, codes[self.verified]
        )


class _Argument(NamedTuple):
    """One argument: its distinct labels, and each cell's index among those."""

    name: str
    labels: NDArray[Any]
    codes: Codes


def read(y: Any, votes: Any, verified: Any, rows: int) -> Evidence:
    """Check the three arguments of `Relabeler.fit`, and number their classes as one."""
    if isinstance(y, Evidence):  # The command line orders its labels itself.
        return y
    if y is None and votes is None:
        raise ValueError("training requires y to be passed, but the target y is None, as is votes")
    given = {"y": y, "votes": votes, "verified": verified}
    arguments = [_argument(name, cells, rows) for name, cells in given.items() if cells is not None]
    for argument in arguments:
        if not len(argument.labels) and argument.name == "votes":
            raise ValueError("votes has no vote in it: every cell is None or NaN")
    if not any(len(argument.labels) for argument in arguments if argument.name != "verified"):
        raise ValueError("y has no label in it: every row is None or NaN")
    classes = _classes([argument for argument in arguments if len(argument.labels)])
    _check_for_missing_as_text(arguments, classes.tolist())
    number = {label: code for code, label in enumerate(classes.tolist())}
    codes: dict[str, Codes] = {name: np.full(rows, NO_LABEL, np.int32) for name in given}
    codes["votes"] = np.empty((rows, 0), np.int32)
    for name, labels, own in arguments:
        codes[name] = np.array([*map(number.get, labels.tolist()), NO_LABEL], np.int32)[own]
    names = header(votes) or range(codes["votes"].shape[1])
    # A model file holds no other names, such as the tuples of a MultiIndex.
    annotators = [name if isinstance(name, int) else str(name) for name in names]
    if len(set(annotators)) < len(annotators):
        raise ValueError(f"the columns of votes name an annotator twice: {annotators}")
    return Evidence(classes, codes["y"], Ballots.of(codes["votes"]), annotators, codes["verified"])


def _argument(name: str, cells: Any, rows: int) -> _Argument:
    if is_sparse(cells):
        raise ValueError(f"{name} must be dense: a sparse matrix cannot tell no label from class 0")
    form = "a column for each annotator" if name == "votes" else "one label or None a row"
    try:
        values, missing = find_missing(cells)
    except ValueError as error:
        raise ValueError(f"{name} must have {form}, but its rows differ in length") from error
    if name != "votes" and values.shape[1:] == (1,):
        values, missing = column_or_1d(values, warn=name == "y"), missing[:, 0]
    if values.ndim != (2 if name == "votes" else 1):
        got = f"shape {values.shape}" if values.ndim else f"a {type(cells).__name__}"
        raise ValueError(f"{name} must have {form}, got {got}")
    if len(values) != rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {rows} and {len(values)}"
        )
    try:
        labels, places = np.unique(label_array(values[~missing]), return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{name} has labels of several types: {error}") from error
    if labels.dtype.kind == "f":
        if len(odd := labels[np.isinf(labels) | (labels != np.floor(labels))]):
            raise ValueError(f"Unknown label type: {name} holds {odd[0]}, a continuous value")
        # A NaN turns whole numbers into floats.
        labels = labels.astype(np.int64) if missing.any() else labels
    codes = np.full(values.shape, NO_LABEL, np.int32)
    codes[~missing] = places
    return _Argument(name, labels, codes)


def _classes(arguments: list[_Argument]) -> NDArray[Any]:
    """All labels in ascending order, in the type of the first argument."""
    first, *others = arguments
    classes, example = first.labels, first.labels.tolist()[0]
    for name, labels, _ in others:
        known = set(classes.tolist())
        if not (new := [label for label in labels.tolist() if label not in known]):
            continue
        if _kind(new[0]) != _kind(example):
            raise ValueError(
                f"{name} holds {new[0]!r}, which is {_kind(new[0])}, but the labels of "
                f"{first.name} are {_kind(example)}, such as {example!r}"
            )
        whole = np.array(new, np.int64) if labels.dtype.kind == "f" else np.array(new)
        classes = np.unique(np.concatenate([classes, whole]))
    if len(classes) < 2:
        raise ValueError(f"{first.name} holds one class only, {example!r}; training needs two")
    require_few_classes(len(classes), first.name)
    return classes


def _check_for_missing_as_text(arguments: list[_Argument], classes: list[Any]) -> None:
    """Most votes and verified labels are missing. Taken for a class, they would ruin the fit."""
    of_y = set(arguments[0].labels.tolist() if arguments[0].name == "y" else ())
    marks = _MISSING_AS_TEXT | ({-1} if classes[0] == -1 and classes != [-1, 1] else set())
    for name, labels, _ in arguments:
        for label in sorted(marks.intersection(labels.tolist()) - of_y):
            if label == "":
                raise ValueError(f"{name} holds an empty text; write None or NaN for no label")
            warnings.warn(
                f"{label!r} in {name} is read as a class. If it means no label, write None or NaN.",
                stacklevel=4,
            )


def _kind(label: Any) -> str:
    if isinstance(label, int | float):
        return "numeric"
    return "text" if isinstance(label, str) else f"of the type {type(label).__name__}"
