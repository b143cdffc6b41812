"""`train`: from a file or a frame to a pipeline.

`batches` reads the rows. `survey` learns their encoding, and draws a sample. `fitting` searches on
that, and `finishing` fits the choice to all rows, unless the sample held them all. `concluding`
gives the fit its probabilities and its report.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from quasisecant._display import messages
from quasisecant._encoder.column import Kind
from quasisecant._files import formats, labels
from quasisecant._files.errors import UsageError
from quasisecant._files.frames import table_of
from quasisecant._files.options import Source
from quasisecant._files.spelling import Dialect, spell
from quasisecant._files.table import Table
from quasisecant._relabeler.estimator import Relabeler, required_findings
from quasisecant._search.held_out import HeldOutLabels
from quasisecant._storage.model import Model, dumps, loads, pipeline
from quasisecant._trainer.estimator import Trainer
from quasisecant._trainer.linear import set_decision
from quasisecant._workflows import (
    batches,
    concluding,
    datasets,
    finishing,
    fitting,
    periods,
    reports,
    survey,
    terms,
)
from quasisecant._workflows.batches import Batches
from quasisecant._workflows.datasets import Training
from quasisecant._workflows.folds import Folds, HeldOutPart
from quasisecant._workflows.options import ExtraLabels, Method, Roles
from quasisecant.losses._loss import compiled


def train(source: Any, target: str | None = None, **options: Any) -> Pipeline:
    """Do what the command ``train`` does, and return the pipeline that `load` would give.

    Parameters
    ----------
    source : path, list of paths, data frame, list of dicts, Arrow dataset or Dask frame
        It may be larger than memory. A file's classes are texts, and any others keep their type.
    target : str or None, default=None
        The column of labels. None is the last one.
    **options
        The command's options: ``--date-order day-first`` is ``date_order="day-first"``, and
        ``--class`` is ``classes``. One that can be repeated takes a value or a list.
        `pairs` is the most pairs of columns to find, or a list such as ``[("hour", "origin")]``.
        ``monotone={"tenure": -1}`` makes the positive class no likelier as tenure rises.
        `class_weight` is "balanced" or a dict. ``verbose=True`` prints the report.
        ``denoise=True`` gives the probabilities of the true class, if the fitted flips are errors.
        `positive` names a class, and `threshold` is its probability from which ``predict`` gives
        it, or "f1" or "balanced_accuracy" for the best. `time` names the column by which the latest
        rows are held out.

    Returns
    -------
    Pipeline
        An `Encoder` and a classifier. The classifier's ``scores_`` lists the scores of the report,
        with their intervals. With two classes it also has ``positive_`` and ``threshold_``.
    """
    relabel, verbose = options.pop("relabel", False), options.pop("verbose", False)
    if isinstance(weights := options.get("class_weight"), Mapping):
        options["class_weight"] = {spell(label): weight for label, weight in weights.items()}
    options["target"] = target
    roles, extra = Roles(**_taken(options, Roles)), ExtraLabels(**_taken(options, ExtraLabels))
    method, reading = Method(**_taken(options, Method)), _taken(options, Source)
    if options:
        raise TypeError(f"train has no option {next(iter(options))!r}")
    if paths := _paths(source):
        source = Source(paths[0], **reading, others=paths[1:])
    else:
        source = _Frame(source, _dialect(**reading))
    with messages.shown(verbose):
        trained: Pipeline = loads(model_file(source, roles, extra, method, relabel), "just written")
    return trained


class _Frame(NamedTuple):
    """Any source but files."""

    rows: Any
    dialect: Dialect


def _paths(source: Any) -> list[Path]:
    given = source if isinstance(source, list | tuple) else [source]
    return list(map(Path, given)) if all(isinstance(p, str | os.PathLike) for p in given) else []


def _dialect(
    date_order: str | None = None, missing: tuple[str, ...] = (), **others: Any
) -> Dialect:
    if others:
        raise ValueError(f"{next(iter(others))} is for reading a file, and the source is none")
    return Dialect(
        day_first=Source(Path(), "csv", date_order=date_order).day_first, missing=missing
    )


def _taken(options: dict[str, Any], kind: type) -> dict[str, Any]:
    """Remove the options that are fields of this dataclass, and give them in its types."""
    taken = {}
    for field in fields(kind):
        if (
            field.name not in ("path", "others")
            and (value := options.pop(field.name, None)) is not None
        ):
            if field.default == ():
                several = hasattr(value, "__iter__") and not isinstance(value, str)
                convert = Path if field.name == "verified" else spell
                value = tuple(map(convert, value if several else [value]))
            elif field.type == str | None and not isinstance(value, os.PathLike):
                if np.ndim(value):
                    raise ValueError(f"{field.name} takes one name, not a {type(value).__name__}")
                value = spell(value)
            taken[field.name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return taken


def model_file(
    source: Source | _Frame, roles: Roles, extra: ExtraLabels, method: Method, relabel: bool
) -> bytes:
    relabel = method.relabels(False, relabel=relabel, **vars(extra))
    if relabel and method.denoise:
        raise UsageError("--denoise is for the default model; one of the noise needs no such step")
    if relabel and roles.time is not None:
        raise UsageError(
            "--time holds out the latest rows, and a model of the noise needs them all"
        )
    # A model of the noise, and a loss over pairs, need all rows at once.
    may_stream = not (relabel or (method.loss is not None and compiled(method.loss).pairwise))
    files = source if isinstance(source, Source) else None
    with ExitStack() as resources:
        rows = _rows(source, roles, extra, resources if may_stream else None)
        data, model = _train(rows, files, roles, extra, method, relabel)
    if files is None:
        _restore_types(model, data)
    return dumps(pipeline(data.encoder, model), diagnostics=False)


def _rows(
    source: Source | _Frame, roles: Roles, extra: ExtraLabels, resources: ExitStack | None
) -> Table | Batches:
    """Without `resources` to keep batches in, it is one table."""
    if isinstance(source, Source):
        tables = datasets.batches(source, roles, extra)
    elif hasattr(type(source.rows), "scanner"):
        tables = formats.of_dataset(source.rows, source.dialect)
    elif (
        all(hasattr(type(source.rows), name) for name in ("to_delayed", "columns"))
        and resources is not None
    ):
        return batches.of_dask(source.rows, source.dialect, resources)
    else:
        if not len(table := table_of(source.rows)):
            raise ValueError("the table has no rows")
        table.dialect = source.dialect
        return table if resources is None else batches.of_frame(table, resources)
    return batches.whole(tables) if resources is None else batches.of_tables(tables, resources)


def _train(
    rows: Table | Batches,
    files: Source | None,
    roles: Roles,
    extra: ExtraLabels,
    method: Method,
    relabel: bool,
) -> tuple[Training, Model]:
    if isinstance(rows, Table):
        sample, surveyed = datasets.of_table(rows, files, roles, extra, method.curves), None
    else:
        sample = (surveyed := survey.survey(rows, files, roles, method.curves)).sample
    method = fitting.checked(method, sample)
    reports.describe(sample, method.class_weight, surveyed and surveyed.counts)
    if relabel:
        sample = terms.added(sample, method)
        return sample, _with_decision(fitting.relabel(sample, method), sample, method)
    period, of_sample = periods.named(sample, roles), method
    folds = Folds.of(sample, fitting.FOLDS, surveyed is not None, period)
    if surveyed is None and not folds.folds:
        sample = terms.added(sample, method)
        return sample, _with_decision(fitting.fit_without_folds(sample, method), sample, method)
    if surveyed is not None and method.lam not in (None, "auto"):
        of_sample = replace(method, lam=method.lam / surveyed.lam_factor(method.l1_ratio or 0.0))
    searched, found = terms.search(folds.data, folds.fewest_that_judge(), of_sample)
    sample, folds = replace(sample, encoder=searched.encoder), folds._replace(data=searched)
    if isinstance(rows, Table) or surveyed is None:
        finished, held_out = fitting.finish(found, method), None
    else:
        held_out = HeldOutPart.of(folds, surveyed.counts, roles.group, surveyed.unit)
        finished = finishing.finish(rows, surveyed._replace(sample=sample), found, held_out, method)
    if held_out is None:
        finished = finished.of_folds(folds, found)
    model = concluding.conclude(sample, method, finished, tells_flips=True)
    if period is None:
        concluding.add_latest(model, folds, found, method, is_sample=surveyed is not None)
    reports.giveaways(folds.data, folds.units)
    return sample, model


def _with_decision(model: Trainer | Relabeler, data: Training, method: Method) -> Model:
    """For a model without folds. A `Relabeler`'s estimates of the true classes stand for labels."""
    chances, truth = None, HeldOutLabels(np.zeros(0, np.uint32), None)
    if isinstance(model, Relabeler) and isinstance(method.threshold, str):
        found = required_findings(model)
        rows, codes = np.nonzero(mass := found.label_proba * found.row_weights[:, None])
        chances = model.predict_proba(data.X)[rows]
        truth = HeldOutLabels(codes.astype(np.uint32), mass[rows, codes])
    decision = concluding.decided(method, model.classes_, chances, truth)
    set_decision(model, decision)
    reports.threshold(decision, model.classes_)
    if decision.threshold is not None:
        messages.say("The accuracy above is that without this threshold.")
    return model


def _restore_types(model: Model, data: Training) -> None:
    """Give the model the numbers or booleans that a frame's labels were spelled from."""
    places = (i for i, each in enumerate(data.readings) if each.kind in (Kind.TARGET, Kind.VOTES))
    if not all(data.table.cells(place).are_numbers for place in places):
        return
    values = labels.as_typed(data.known.classes.tolist())
    model.classes_ = np.array([values[name] for name in model.classes_])
    if isinstance(weights := model.class_weight, dict):
        model.class_weight = {values[name]: weight for name, weight in weights.items()}
