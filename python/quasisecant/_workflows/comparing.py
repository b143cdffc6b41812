"""The command compare."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from quasisecant._compare import comparison
from quasisecant._data.types import Codes
from quasisecant._display.messages import say, shows_progress
from quasisecant._files import labels, output
from quasisecant._files.options import Source
from quasisecant._serving import fresh
from quasisecant._serving.overwriting import require_apart
from quasisecant._workflows import datasets, fitting, reports, terms
from quasisecant._workflows.folds import TOO_FEW, Folds
from quasisecant._workflows.options import ExtraLabels, Method, Roles


def compare(
    source: Source,
    roles: Roles,
    losses: Sequence[str],
    test: Path | None,
    method: Method,
    path: Path | None,
) -> None:
    require_apart([path], [*source.paths, *([test] if test else [])])
    with output.sheet(path) as sheet:
        data = datasets.read(source, roles, ExtraLabels(), method.curves)
        method = fitting.checked(method, data)
        reports.describe(data, method.class_weight)
        data, folds, units, *_ = Folds.of(terms.added(data, method), 10)
        if not folds:
            raise ValueError(TOO_FEW)
        result = comparison.compare(
            data.X,
            data.targets,
            losses or None,
            cv=folds,
            groups=units if units.max() + 1 < len(units) else None,
            sample_weight=data.weights,
            class_weight=method.class_weight,
            scoring=method.scoring,
            l1_ratio=method.l1_ratio or 0.0,
            verbose=shows_progress(),
            **({} if test is None else _test_set(source, test, data)),
        )
        for line in str(result).splitlines():
            say(line)
        sheet.write({"loss": result.losses, **comparison.columns_of(result)})


def _test_set(source: Source, path: Path, data: datasets.Training) -> dict[str, Any]:
    """A file of the same format takes the same options."""
    same = source.format or Source(path).kind == source.kind
    test = replace(source, path=path, others=()) if same else Source(path)
    matrices, codes = [], list[Codes]()
    for X, cells, *_ in fresh.batches(test, data.encoder, fresh.Wanted(labelled=True)):
        assert cells is not None
        matrices.append(X)
        codes.append(labels.match(cells, data.known.classes, sum(map(len, codes))))
    stacked = sparse.vstack(matrices, "csr") if sparse.issparse(data.X) else np.vstack(matrices)
    given = np.concatenate(codes)
    say(f"Scoring on the {np.count_nonzero(given >= 0):,} labelled rows of {str(path)!r}.")
    return {"X_test": stacked[given >= 0], "y_test": data.known.classes[given[given >= 0]]}
