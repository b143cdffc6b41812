"""What a table says of each row's class: its target, its votes and what was verified."""

import warnings
from collections.abc import Mapping

import numpy as np

from quasisecant._data.missing import NO_LABEL
from quasisecant._data.types import Indices
from quasisecant._files import labels
from quasisecant._files.cells import Levels
from quasisecant._files.table import Table
from quasisecant._relabeler.evidence import Ballots, Evidence
from quasisecant._relabeler.review import answers
from quasisecant._workflows import items
from quasisecant._workflows.options import ExtraLabels, Roles


def read(
    table: Table,
    target: Levels | None,
    votes: Mapping[str, Levels],
    roles: Roles,
    extra: ExtraLabels,
    firsts: Indices,
) -> Evidence:
    """All that is known of an item goes to its first row, which `firsts` gives for each row."""

    columns = [cells for cells in (target, *votes.values()) if cells is not None]
    classes = labels.learn(columns, roles.classes)
    codes = [labels.numbered(cells, classes) for cells in columns]
    none = np.full(len(table), NO_LABEL, np.int32)
    y, names = none if target is None else codes.pop(0), list(votes)
    ballots = Ballots.of(np.column_stack(codes or [none]))
    if extra.annotator is not None:
        voters = items.complete(table.cells(table.require(extra.annotator)), "annotator")
        cast = np.flatnonzero(y != NO_LABEL)
        y, names, ballots = none, voters.texts, Ballots(firsts[cast], voters.codes[cast], y[cast])

    column = extra.verified_column
    checked = (
        None
        if column is None
        else labels.of(table.cells(table.require(column)), roles.missing_label)
    )
    verified = answers.read(table, classes, checked, extra.verified, firsts)
    evidence = Evidence(classes, y, ballots, names, verified)
    labels.announce_unlabelled(evidence.labelled[firsts], columns[0])
    labels.warn_of_single_rows(y, classes, columns[0])
    _warn_of_minus_one(evidence, roles)
    return evidence


def _warn_of_minus_one(evidence: Evidence, roles: Roles) -> None:
    """Many tools write it where an annotator or a rule is silent."""
    values = [labels.meaning(name) for name in evidence.classes]
    if -1 in values and values != [-1, 1] and -1 not in map(labels.meaning, roles.classes):
        code = values.index(-1)
        if code in evidence.votes.codes and code not in evidence.y:
            warnings.warn(
                "-1 among the votes is read as a class. If it means no vote, give "
                "--missing-label=-1; if it is a class, --class=-1 says so.",
                stacklevel=1,
            )
