"""The commands that train on a file: train and compare."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from quasisecant import _compare
from quasisecant._cli import datasets, fitting, fresh, output
from quasisecant._cli.folds import Folds
from quasisecant._cli.messages import say
from quasisecant._cli.options import Evidence, Method, Roles
from quasisecant._readers import labels
from quasisecant._readers.options import Source
from quasisecant._storage.model import Model, dumps, pipeline


def train(
    source: Source,
    roles: Roles,
    evidence: Evidence,
    method: Method,
    relabel: bool,
    path: Path | None,
) -> None:
    output.require_apart([path], [source.path, *evidence.verified])
    with output.destination(path) as stream:
        data = datasets.read(source, roles, evidence)[0]
        fitting.describe(data, method.class_weight)
        model: Model
        if relabel:
            model = fitting.relabel(data, method.class_weight)
        elif method.lam is not None and Folds.most(data) < 2:
            model = fitting.fit(data, method)
        else:
            model = fitting.search(data, method)
        stream.write(dumps(pipeline(data.encoder, model), diagnostics=False))


def compare(
    source: Source,
    roles: Roles,
    losses: Sequence[str],
    test: Path | None,
    class_weight: Any,
    path: Path | None,
) -> None:
    output.require_apart([path], [source.path, *([test] if test else [])])
    with output.sheet(path) as sheet:
        data = datasets.read(source, roles, Evidence())[0]
        fitting.describe(data, class_weight)
        folds = Folds.of(data, 10)
        result = _compare.compare(
            data.X,
            data.targets,
            losses or None,
            cv=folds.cv,
            groups=folds.groups,
            sample_weight=data.weights,
            class_weight=class_weight,
            verbose=sys.stderr.isatty(),
            **({} if test is None else _test_set(source, test, data)),
        )
        for line in str(result).splitlines():
            say(line)
        sheet.write({"loss": result.losses, **_compare.columns_of(result)})


def _test_set(source: Source, path: Path, data: datasets.Training) -> dict[str, Any]:
    """A file of the same format takes the same options."""
    same = source.format or Source(path).kind == source.kind
    test = replace(source, path=path) if same else Source(path)
    matrices, codes = [], list[labels.Codes]()
    for X, cells, _ in fresh.batches(test, data.encoder, fresh.Wanted(labelled=True)):
        assert cells is not None
        matrices.append(X)
        codes.append(labels.match(cells, data.known.classes, sum(map(len, codes))))
    stacked = sparse.vstack(matrices, "csr") if sparse.issparse(data.X) else np.vstack(matrices)
    given = np.concatenate(codes)
    say(f"Scoring on the {np.count_nonzero(given >= 0):,} labelled rows of {str(path)!r}.")
    return {"X_test": stacked[given >= 0], "y_test": data.known.classes[given[given >= 0]]}
