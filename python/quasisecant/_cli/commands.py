"""The commands and their options. Each imports its work when it runs, so that --help is quick."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import quasisecant
from quasisecant._cli import options
from quasisecant._files.errors import SeveralErrors, UsageError
from quasisecant._files.options import Source
from quasisecant._workflows.options import ExtraLabels, Method, Roles

Names = tuple[str, ...]


class _Command(click.Command):
    """Shows the reports, and shows warnings and bad input as one line each."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would keep the last of two targets, and the first would become a feature."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if option.metavar == "COLUMN" and not option.multiple and given.count(option) > 1:
                advice = " For several labels a row, use Python." * (option.name == "target")
                raise click.UsageError(f"{option.opts[0]} takes one column.{advice}", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from quasisecant._cli.remedies import warn
        from quasisecant._display.messages import printable, shown

        with shown(), warnings.catch_warnings(), _exiting_on_sigterm():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: warn(message)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # Click ends quietly, as after `| head`.
            except UsageError as error:
                raise click.UsageError(str(error), ctx) from error
            except (ValueError, OSError, ImportError, MemoryError) as error:
                message = str(error) or repr(error)
                lines = message.splitlines() if isinstance(error, SeveralErrors) else [message]
                raise click.ClickException("\n".join(map(printable, lines))) from error


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Unlike the default, an exit unwinds the stack, which removes the drafts of outputs."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(quasisecant.__version__)
def main() -> None:
    """Linear classifiers that wrong labels and outliers cannot drag.

    DATA is CSV, TSV or JSON Lines, Parquet, an Excel workbook, or else LIBSVM text.
    It may be compressed, or a folder of such files, and "-" is standard input.
    """


@main.command(cls=_Command)
@options.roles
@options.extra_labels
@click.option(
    "--relabel", is_flag=True, help="Model the noise even without votes or verified rows."
)
@options.method_of_train
@options.time
@options.output
@options.sources
def train(
    source: Source,
    roles: Roles,
    extra: ExtraLabels,
    relabel: bool,
    method: Method,
    output: Path | None,
) -> None:
    """Train a model on DATA, which may be larger than memory, and write it as JSON."""
    from quasisecant._files.output import destination
    from quasisecant._serving.overwriting import require_apart
    from quasisecant._workflows.training import model_file

    require_apart([output], [*source.paths, *extra.verified])
    with destination(output) as stream:
        stream.write(model_file(source, roles, extra, method, relabel))


@main.command(cls=_Command)
@options.model
@options.keep
@options.positive
@options.threshold
@options.output
@options.sources
def predict(
    model_path: Path,
    source: Source,
    keep: Names,
    positive: str | None,
    threshold: float | None,
    output: Path | None,
) -> None:
    """Write a prediction for each row of DATA."""
    from quasisecant._serving import commands

    commands.predict(model_path, source, keep, positive, threshold, output)


@main.command(cls=_Command)
@options.model
@click.option("--target", metavar="COLUMN", help="The labels.  [default: as in training]")
@click.option("--weight", metavar="COLUMN", help="The weight of each row.")
@options.positive
@options.threshold
@options.output
@options.sources
def evaluate(
    model_path: Path,
    source: Source,
    target: str | None,
    weight: str | None,
    positive: str | None,
    threshold: float | None,
    output: Path | None,
) -> None:
    """Score a model on the labelled rows of DATA."""
    from quasisecant._serving import commands

    commands.evaluate(model_path, source, target, weight, positive, threshold, output)


@main.command(cls=_Command)
@options.model
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="How many columns to show, and levels or words of each. A curve shows all its knots.",
)
@options.output
@options.rows
def explain(model_path: Path, top: int, rows: Source | None, output: Path | None) -> None:
    """Rank a model's columns, with their effects in the data's units; or explain some rows.

    Each line has a feature of a column. Its effect is what it adds to the score, and the column's
    importance is about the standard deviation of what the column adds.
    """
    from quasisecant._serving import commands

    commands.explain(model_path, top, rows, output)


@main.command(cls=_Command)
@options.model
@click.option(
    "--table", required=True, metavar="NAME", help="The table to score, such as sales.orders."
)
@click.option(
    "--dialect",
    default="duckdb",
    show_default=True,
    metavar="NAME",
    help="Such as sqlite or postgres, as sqlglot names them.",
)
@options.keep
@click.option("-o", "--output", type=options.OUTPUT, help="Write here, not to standard output.")
def sql(model_path: Path, table: str, dialect: str, keep: Names, output: Path | None) -> None:
    """Write a query that gives the predictions for a table in a database."""
    from quasisecant._serving import commands

    commands.sql(model_path, table, dialect, keep, output)


@main.command(cls=_Command)
@options.roles
@options.extra_labels
@click.option(
    "--verify", type=click.IntRange(1), metavar="N", help="Write only the N rows to check next."
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write an HTML page with the findings, on which to check rows.",
)
@click.option(
    "--corrected",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write all of DATA, with the suggested labels in a new column.",
)
@options.method
@options.keep
@options.output
@options.source
def audit(
    source: Source,
    roles: Roles,
    extra: ExtraLabels,
    verify: int | None,
    report: Path | None,
    corrected: Path | None,
    method: Method,
    keep: Names,
    output: Path | None,
) -> None:
    """Rank the rows of DATA by doubt about their labels, or pick those to check."""
    from quasisecant._workflows import auditing

    wanted = auditing.Outputs(output, report, corrected, verify, keep)
    auditing.audit(source, roles, extra, method, wanted)


@main.command(cls=_Command)
@options.roles
@click.option(
    "--loss",
    type=options.LOSS,
    multiple=True,
    metavar="NAME",
    help="A loss to set against logistic. Repeatable.  [default: hinge, ramp, smoothed_01]",
)
@click.option(
    "--test",
    type=click.Path(exists=True, path_type=Path),
    help="Score on this file's clean labels, and not on held-out rows of DATA.",
)
@options.class_weight
@options.curves
@options.scoring
@options.l1_ratio
@options.pairs
@options.output
@options.source
def compare(
    source: Source,
    roles: Roles,
    loss: Names,
    test: Path | None,
    class_weight: Any,
    curves: bool | None,
    scoring: str | None,
    l1_ratio: float | None,
    pairs: Any,
    output: Path | None,
) -> None:
    """Score robust losses against logistic regression on DATA."""
    from quasisecant._workflows import comparing

    comparing.compare(
        source,
        roles,
        loss,
        test,
        Method(None, None, class_weight, curves, scoring, l1_ratio, pairs=pairs),
        output,
    )
