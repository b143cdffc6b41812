"""The five commands."""

import sys
import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

import click
import numpy as np
from sklearn import metrics
from sklearn.pipeline import Pipeline

import quasisecant
from quasisecant import Trainer, TrainerCV
from quasisecant._cli import datasets, fitting, options
from quasisecant._cli.datasets import Roles
from quasisecant._cli.output import destination, printable, say, show, warn, write_csv
from quasisecant._compare import columns_of
from quasisecant._fitting.model import winners
from quasisecant._readers import labels
from quasisecant._readers.source import Source
from quasisecant._search import audit_of
from quasisecant._storage.model import dumps, pipeline

Names = tuple[str, ...]


class _Program(click.Group):
    """Shows warnings and bad input as one line each."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: warn(message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # Click ends quietly, as after `| head`.
            except (ValueError, OSError) as error:
                raise click.ClickException(printable(str(error))) from error


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(quasisecant.__version__)
def main() -> None:
    """Linear classifiers that wrong labels and outliers cannot drag.

    DATA is CSV or TSV (also gzipped), Parquet, or else LIBSVM text.
    "-" is standard input.
    """


def _open(output: Path | None, *inputs: Path) -> AbstractContextManager[TextIO]:
    """Open the output before the work, so that a bad path costs no time."""
    if output and output.is_file() and any(map(output.samefile, filter(Path.exists, inputs))):
        raise click.UsageError("the output would overwrite an input")
    return destination(output)


def _load(path: Path) -> tuple[Any, Any]:
    loaded = quasisecant.load(path)
    if not isinstance(loaded, Pipeline):
        raise ValueError(
            f"{str(path)!r} was saved from Python, and does not know how to read a file. "
            "Use it through quasisecant.load."
        )
    return loaded[0], loaded[1]


@main.command()
@options.roles
@options.loss
@options.lam
@options.class_weight
@options.output
@options.source
def train(
    source: Source,
    roles: Roles,
    loss: str,
    lam: options.Lam | None,
    class_weight: Any,
    output: Path | None,
) -> None:
    """Train a model on DATA, and write it as JSON."""
    with _open(output, source.path) as stream:
        data = datasets.training(source, roles)
        fitting.describe(data, class_weight)
        model: Trainer | TrainerCV
        if lam is not None and fitting.most_folds(data) < 2:
            model = fitting.fit(data, loss, lam, class_weight)
        else:
            model = fitting.search(data, loss, lam, class_weight)
        stream.write(dumps(pipeline(data.encoder, model), diagnostics=False))


@main.command()
@options.model
@options.keep
@options.output
@options.source
def predict(model_path: Path, source: Source, keep: Names, output: Path | None) -> None:
    """Write a prediction for each row of DATA, as CSV."""
    with _open(output, source.path, model_path) as stream:
        encoder, model = _load(model_path)
        data = datasets.fresh(source, encoder, keep=keep)
        scores = model.decision_function(data.X)
        columns = {
            "prediction": model.classes_[winners(scores)],
            "score": scores if scores.ndim == 1 else scores.max(axis=1),
        }
        if hasattr(model, "predict_proba"):
            names = (f"probability_{label}" for label in model.classes_)
            columns |= zip(names, model.predict_proba(data.X).T, strict=True)
        write_csv(stream, columns, data.kept)


@main.command()
@options.model
@click.option("--target", metavar="COLUMN", help="The labels.  [default: as in training]")
@options.output
@options.source
def evaluate(model_path: Path, source: Source, target: str | None, output: Path | None) -> None:
    """Score a model on the labelled rows of DATA, as CSV."""
    with _open(output, source.path, model_path) as stream:
        encoder, model = _load(model_path)
        data = datasets.fresh(source, encoder, labelled=True, target=target)
        assert data.labels is not None
        rows, classes = labels.labelled(data.labels), range(len(model.classes_))
        given = labels.match(data.labels, rows, model.classes_).codes
        scores = model.decision_function(data.X)[rows]
        confusion = metrics.confusion_matrix(given, winners(scores), labels=classes)
        counts, right = confusion.sum(axis=1), confusion.diagonal()
        results = {
            "rows": len(given),
            "accuracy": right.sum() / len(given),
            "commonest_class_accuracy": counts.max() / len(given),
            "balanced_accuracy": np.mean(right[counts > 0] / counts[counts > 0]),
        }
        if scores.ndim == 1 and counts.all():
            results["auc"] = metrics.roc_auc_score(given, scores)
        if hasattr(model, "predict_proba"):
            chances = model.predict_proba(data.X)[rows]
            results["log_loss"] = metrics.log_loss(given, chances, labels=classes)
        lines = zip(model.classes_, counts, confusion.sum(axis=0), right, strict=True)
        show(["Class", "Rows", "Predicted", "Right"], lines)
        table = np.array(list(results.items()), dtype=object)
        write_csv(stream, {"metric": table[:, 0], "value": table[:, 1]})


@main.command()
@options.roles
@options.loss
@options.lam
@options.class_weight
@options.keep
@options.output
@options.source
def audit(
    source: Source,
    roles: Roles,
    loss: str,
    lam: options.Lam | None,
    class_weight: Any,
    keep: Names,
    output: Path | None,
) -> None:
    """Rank the rows of DATA by doubt about their labels, as CSV."""
    with _open(output, source.path) as stream:
        data = datasets.training(source, roles, keep)
        fitting.describe(data, class_weight)
        model = fitting.search(data, loss, lam, class_weight)
        audited = audit_of(model)
        assert audited is not None
        given, suggested = data.targets.labels, model.classes_[winners(audited.logits)]
        say(
            f"Rows are ranked by the held-out probabilities at lam {audited.lam:g}, "
            f"which disagree with {np.sum(given != suggested):,} labels."
        )
        order = np.argsort(-audited.suspicion, kind="stable")
        columns = {
            "row": data.rows[order] + 1,
            "given": given[order],
            "suggested": suggested[order],
            "suspicion": audited.suspicion[order],
        }
        write_csv(stream, columns, {name: cells[order] for name, cells in data.kept.items()})


@main.command()
@options.roles
@click.option(
    "--loss",
    type=options.LOSS,
    multiple=True,
    metavar="NAME",
    help="A loss to set against logistic. Repeatable.  [default: hinge, ramp, smoothed_01]",
)
@options.class_weight
@options.output
@options.source
def compare(
    source: Source, roles: Roles, loss: Names, class_weight: Any, output: Path | None
) -> None:
    """Score robust losses against logistic regression on DATA, as CSV."""
    with _open(output, source.path) as stream:
        data = datasets.training(source, roles)
        fitting.describe(data, class_weight)
        result = quasisecant.compare(
            data.X,
            data.targets,
            loss or None,
            cv=fitting.folds(data, 10),
            sample_weight=data.weights,
            class_weight=class_weight,
            verbose=sys.stderr.isatty(),
        )
        for line in str(result).splitlines():
            say(line)
        write_csv(stream, {"loss": np.array(result.losses), **columns_of(result)})
