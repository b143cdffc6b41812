"""The fit to more rows than the sample held, in partitions whose last rows are held out."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from quasisecant._data import matrix
from quasisecant._data.types import Floats, Indices
from quasisecant._display import progress
from quasisecant._display.messages import shows_progress
from quasisecant._encoder import compact
from quasisecant._encoder.column import Notes
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files import batches
from quasisecant._files.table import Table
from quasisecant._search import final, likelihood
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._search.search import Search
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.partitions.mapped import as_one_matrix
from quasisecant._trainer.partitions.partition import Partition
from quasisecant._trainer.partitions.rows import PartitionedRows
from quasisecant._trainer.partitions.runner import Runner
from quasisecant._trainer.rows import LabelledRows
from quasisecant._workflows import datasets, fitting, periods
from quasisecant._workflows.batches import Batches
from quasisecant._workflows.fitting import Finished
from quasisecant._workflows.folds import HeldOutPart
from quasisecant._workflows.options import Method
from quasisecant._workflows.survey import Survey, Target

# The entries of a partition. Fewer would be outweighed by the model that each task gets.
_ENTRIES = 2_000_000
# The entries of the sample on which a fit over partitions begins.
_SAMPLE_ENTRIES = 3_000_000
# An embedder uses all cores itself, and its tokenizer serves one thread at a time.
_EMBEDDING = Lock()


class Part(NamedTuple):
    rows: Partition
    training: int
    """The number of rows before those that are held out."""
    notes: Notes
    scored: Indices
    """Those of the held-out rows that are scored, counted from the first of them."""
    units: Floats
    """Of those rows, as in `Finished`."""


def finish(
    rows: Batches, survey: Survey, found: Search, held_out: HeldOutPart | None, method: Method
) -> Finished:
    """Encode all rows, score a fit without the `held_out` ones, and go on from it to all."""
    runner, classes, sample = rows.runner, survey.target.classes, survey.sample
    places = compact.places(found.data.X, sample.columns)
    parts = _encode(rows, survey, held_out, places, found.data.X.size / found.data.X.shape[0])

    def views(view: Callable[[Part], Any]) -> list[Any]:
        return [runner.task(view, part) for part in parts]

    if isinstance(weights := method.class_weight, dict):
        weights = {code: weights.get(name, 1.0) for code, name in enumerate(classes)}
    everything = PartitionedRows(
        views(attrgetter("rows")), len(places), weights, runner, _SAMPLE_ENTRIES
    )
    settings, ratio = replace(found.settings, class_weight=weights), found.settings.penalty.l1_ratio
    if (signs := settings.penalty.signs) is not None:
        settings = replace(
            settings, penalty=replace(settings.penalty, signs=signs[np.argsort(places)])
        )
    if method.lam is not None:
        settings = replace(
            settings, lam=everything.automatic_lam(ratio) if method.lam == "auto" else method.lam
        )
    elif held_out is not None:
        settings = replace(settings, lam=float(f"{settings.lam * survey.lam_factor(ratio):.3g}"))
    start = found.start_for_more_rows
    start = LinearModel(
        start.new_coef()[:, np.argsort(places)], start.intercept, everything.classes, False
    )
    training: LabelledRows
    whole: LabelledRows
    training, whole = as_one_matrix(everything, views(_training_rows), views(_held_out_rows)) or (
        PartitionedRows(views(_training_rows), len(places), weights, runner, _SAMPLE_ENTRIES),
        everything,
    )
    with progress.display(shows_progress()) as report:
        if held_out is not None:
            start = fit(
                training, replace(settings, tol=final.SCORED_TOLERANCE), start, report
            ).model
        model, diagnostics = fit(whole, settings, start, report)
    fitted = Fit(
        replace(model, coef=model.new_coef()[:, places], classes=classes, kept=None),
        replace(diagnostics, collapsed=tuple(classes[list(diagnostics.collapsed)])),
    )
    settings = replace(settings, penalty=found.settings.penalty)
    if held_out is None:
        return fitting.as_scored(found, fitted)._replace(settings=settings)
    scored = (
        model
        if final.is_constant(fitted, settings)
        else start.without(places[sample.thin].astype(np.intp))
    )
    scores, final_scores, labels, units = _held_out_scores(runner, parts, scored, model)
    if held_out.period is None:
        scores = likelihood.aligned(scores, final_scores, labels.weights)
    if held_out.unit is not None and labels.weights is not None:
        labels = labels._replace(counts=labels.weights / held_out.unit)
    if np.ptp(factors := everything.labelling.factors):
        by_row = 1 if labels.weights is None else labels.weights
        labels = labels._replace(weights=factors[labels.codes] * by_row)
    finished = Finished(settings, fitted, scores, labels, fitting.HELD_OUT, units=units)
    if held_out.period is None:
        return finished._replace(totals=everything.totals)
    return finished._replace(where=f"on {held_out.period}", final_scores=final_scores)


def _encode(
    rows: Batches,
    survey: Survey,
    held_out: HeldOutPart | None,
    places: NDArray[np.int32],
    entries: float,
) -> list[Any]:
    """A task for each `Part`. A row has about so many `entries`."""
    runner, data = rows.runner, survey.sample
    of_tables = partial(
        _part, encoder=data.encoder, target=survey.target, held_out=held_out, places=places
    )
    starts = np.cumsum([0, *rows.lengths[:-1]]) * entries
    groups = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(starts // _ENTRIES)) + 1)
    tasks = [runner.task(of_tables, *(rows.tasks[i] for i in group)) for group in groups]
    ends, notes, parts = np.cumsum(rows.lengths)[[group[-1] for group in groups]], Notes(), []
    with progress.meter(shows_progress()) as show:
        for part, end in zip(runner.hold(tasks), ends, strict=True):
            show(f"encoding: {end:,} of {rows.rows:,} rows", end / rows.rows)
            parts.append(part)
    for found in runner.gather([runner.task(attrgetter("notes"), part) for part in parts]):
        notes.absorb(found)
    notes.warn(is_training=True)
    rows.release()
    return parts


def _part(
    *tables: Table,
    encoder: Encoder | SparseEncoder,
    target: Target,
    held_out: HeldOutPart | None,
    places: NDArray[np.int32],
) -> Part:
    table, notes = batches.joined(tables), Notes()
    with _EMBEDDING if getattr(encoder, "embed", None) else nullcontext():
        X = compact.features(encoder, table, notes)
    codes = target.codes(table)
    weights = datasets.weights_of(table, target.roles, codes >= 0)
    held = luck = np.zeros(len(table))
    if held_out is not None:
        held, luck = held_out.takes(table, X, codes, weights)
    training, others = (np.flatnonzero(side & (codes >= 0)) for side in (held < 1, held > 0))
    rows, scored = np.append(training, others), np.arange(len(others))
    if held_out is not None and held_out.period is not None:
        scored = np.flatnonzero(luck[others] < held_out.fraction / periods.LATEST)
    if weights is not None:
        weights = weights[rows] * np.append(1 - held[training], held[others])
    if matrix.is_sparse(X):
        X = type(X)((X.data, places[X.indices], X.indptr.astype(np.int32)), X.shape)
    labels = np.arange(len(target.classes)), codes[rows].astype(np.uint32)
    partition = Partition(X[rows], *labels, weights)
    del table
    # Arrow would keep what this thread has freed, though the features are NumPy's.
    pa.default_memory_pool().release_unused()
    return Part(partition, len(training), notes, scored, luck[others[scored]])


def _training_rows(part: Part) -> Partition:
    return part.rows.part(0, part.training)


def _held_out_rows(part: Part) -> Partition:
    return part.rows.part(part.training, len(part.rows.codes))


def _held_out_scores(
    runner: Runner, parts: list[Any], unseeing: LinearModel, last: LinearModel
) -> tuple[Floats, Floats, HeldOutLabels, Floats]:
    """By the model that has not seen the rows, and by the last; with their labels and units."""

    def of_part(part: Part) -> tuple[Any, ...]:
        rows, scored = _held_out_rows(part), part.scored
        weights = None if rows.weights is None else rows.weights[scored]
        scores = (model.scores(rows.X, threads=1)[scored] for model in (unseeing, last))
        return *scores, rows.codes[scored], weights, part.units

    gathered = zip(*runner.gather([runner.task(of_part, part) for part in parts]), strict=True)
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in gathered]
    scores, final_scores, codes, weights, units = joined
    return scores, final_scores, HeldOutLabels(codes, weights), units
