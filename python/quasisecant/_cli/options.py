"""The arguments that several commands share. It imports nothing slow, for the sake of --help."""

import csv
import io
import math
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from quasisecant import _core
from quasisecant._files.options import CHOICES, Source
from quasisecant._workflows.options import THRESHOLDS, ExtraLabels, Lam, Method, Roles

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
LOSS = click.Choice([name for name, *_ in _core.loss_registry() if _core.Loss(name, []).trainable])
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def _gathered(name: str, kind: type, *parameters: Decorator) -> Decorator:
    """Declare parameters, and hand them to the command as one dataclass. No file is None."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathering(**given: Any) -> None:
            names = (field.name for field in fields(kind))
            values = {name: given.pop(name) for name in names if name in given}
            gathered = None if values.get("path", "") is None else kind(**values)
            command(**given, **{name: gathered})

        decorated: Command = gathering
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

    return decorate


def _class_weight(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Any:
    if given in ((), ("balanced",)):
        return given[0] if given else None
    try:
        return {label: float(weight) for label, weight in (pair.rsplit("=", 1) for pair in given)}
    except ValueError:
        raise click.BadParameter("give 'balanced', or LABEL=WEIGHT once for each class") from None


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, ...]]:
    named = [tuple(row) for row in csv.reader(given)]
    if any(len(pair) != 2 for pair in named):
        raise click.BadParameter('give two columns as A,B. Put a name with a comma in "quotes"')
    return named


def _signs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    try:
        return {name: {"up": 1, "down": -1}[way] for name, way in (g.rsplit("=", 1) for g in given)}
    except (ValueError, KeyError):
        raise click.BadParameter("give COLUMN=up or COLUMN=down") from None


def _lam(context: click.Context, parameter: click.Parameter, text: str | None) -> Lam | None:
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        number = float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number nor 'auto'") from None
    click.FloatRange(0).convert(number, parameter, context)
    if not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number")
    return number


def _threshold(_: click.Context, __: click.Parameter, text: str | None) -> float | str | None:
    if text is None or text in THRESHOLDS:
        return text
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"give a probability, or {' or '.join(THRESHOLDS)}") from None


def _encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known text encoding") from None


_DATA = click.Path(exists=True, allow_dash=True, path_type=Path)
_READING = (
    click.option(
        "--format",
        type=click.Choice(CHOICES["format"], case_sensitive=False),
        help="Override the file's extension.",
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option(
        "--sep", metavar="CHAR", help="The separator, such as ';' or '\\t'.  [default: detected]"
    ),
    click.option(
        "--header-rows",
        type=click.IntRange(1),
        metavar="N",
        help="The first of N rows holds the names, and the others are passed over.  [default: 1]",
    ),
    click.option("--quote", metavar="CHAR|none", help='What encloses a cell.  [default: "]'),
    click.option("--escape", metavar="CHAR", help="It makes the next character plain text."),
    click.option(
        "--missing", metavar="MARK", multiple=True, help="It means a missing value. Repeatable."
    ),
    click.option(
        "--decimal",
        type=click.Choice(CHOICES["decimal"]),
        help="The decimal mark. The other may then group thousands.  [default: as cells show]",
    ),
    click.option(
        "--date-order",
        type=click.Choice(CHOICES["date_order"]),
        help="For dates such as 01/02/2024.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook.  [default: the first]"),
    click.option("--skip", type=click.IntRange(0, 10**9), metavar="N", help="Skip N lines first."),
    click.option(
        "--encoding",
        callback=_encoding,
        metavar="NAME",
        help="Such as cp1252 or utf-16.  [default: utf-8]",
    ),
)
_FIRST = click.argument("path", metavar="DATA", type=_DATA)
_OTHERS = click.argument("others", metavar="[DATA]...", type=_DATA, nargs=-1)
source = _gathered("source", Source, _FIRST, *_READING)
sources = _gathered("source", Source, _FIRST, _OTHERS, *_READING)
rows = _gathered(
    "rows",
    Source,
    click.option(
        "--rows", "path", metavar="FILE", type=_DATA, help="Give the reasons for each of its rows."
    ),
    *_READING,
)
roles = _gathered(
    "roles",
    Roles,
    click.option("--target", metavar="COLUMN", help="The labels.  [default: the last column]"),
    click.option("--weight", metavar="COLUMN", help="The weight of each row."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave it out. Repeatable."),
    click.option(
        "--category", metavar="COLUMN", multiple=True, help="Read it as categories. Repeatable."
    ),
    click.option("--text", metavar="COLUMN", multiple=True, help="Read it as text. Repeatable."),
    click.option(
        "--number", metavar="COLUMN", multiple=True, help="Read it as numbers. Repeatable."
    ),
    click.option(
        "--embed",
        metavar="MODEL",
        help="Embed texts with this sentence-transformers model or folder.  [default: TF-IDF]",
    ),
    click.option(
        "--embed-prefix", metavar="TEXT", help="Put it before each text, as in 'query: '."
    ),
    click.option(
        "--embed-length",
        type=click.IntRange(1),
        metavar="N",
        help="The tokens to read of a text.  [default: the embedder's]",
    ),
    click.option(
        "--date-format", metavar="FORMAT", help="Cells in this format, such as %Y%m%d, are dates."
    ),
    click.option(
        "--min-frequency",
        type=click.IntRange(1),
        metavar="N",
        help="Pool the levels of a category that have fewer rows.  [default: chosen on large data]",
    ),
    click.option("--group", metavar="COLUMN", help="Rows with one value in it stay in one fold."),
    click.option(
        "--missing-label", metavar="TEXT", help="A label or vote that means none, such as -1."
    ),
    click.option(
        "--class",
        "classes",
        metavar="NAME",
        multiple=True,
        help="A class that is spelled as if missing, like NA, or that no label names. Repeatable.",
    ),
)
extra_labels = _gathered(
    "extra",
    ExtraLabels,
    click.option(
        "--votes",
        metavar="COLUMN",
        multiple=True,
        help="An annotator, model or rule, or a pattern such as 'worker_*'. Repeatable.",
    ),
    click.option(
        "--verified",
        metavar="FILE",
        type=INPUT,
        multiple=True,
        help="A file from audit --verify, with its verified column filled in. Repeatable.",
    ),
    click.option("--verified-column", metavar="COLUMN", help="The true class, where it is known."),
    click.option("--item", metavar="COLUMN", help="With one row a vote: what was voted on."),
    click.option("--annotator", metavar="COLUMN", help="With one row a vote: who voted."),
)
model = click.argument("model_path", metavar="MODEL", type=INPUT)
threshold = click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="Predict the positive class from this probability up.  [default: as in training]",
)
positive = click.option(
    "--positive",
    metavar="NAME",
    help="The class that --threshold is for.  [default: as in training, or the second of two]",
)
time = click.option(
    "--time",
    metavar="COLUMN",
    help="Hold out the latest rows by this date or number, for the search and the report.",
)
output = click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="Write here, not to standard output. A table is CSV, or .parquet, .xlsx or .jsonl.",
)
keep = click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy it to the output. Repeatable."
)
_loss = click.option(
    "--loss",
    type=LOSS,
    metavar="NAME",
    help=f"One of {', '.join(LOSS.choices)}.  "
    "[default: logistic_difference, with a fitted flip rate]",
)
_lam_option = click.option(
    "--lam",
    callback=_lam,
    metavar="NUMBER|auto",
    help="The weight of the penalty; auto sets it without a search.  [default: cross-validated]",
)
class_weight = click.option(
    "--class-weight",
    multiple=True,
    callback=_class_weight,
    metavar="balanced|LABEL=WEIGHT",
    help="Weigh the classes equally, or one class by a factor. Repeatable.",
)
curves = click.option(
    "--curves/--no-curves",
    default=None,
    help="A curve for each number, or a straight line.  "
    "[default: curves, unless the numbers are too many]",
)
scoring = click.option(
    "--scoring", metavar="NAME", help="The scikit-learn scorer to choose by, such as roc_auc."
)
l1_ratio = click.option(
    "--l1-ratio",
    type=click.FloatRange(0, 1),
    metavar="R",
    help="The share of L1 in the penalty, which sets weights to zero.  [default: 0]",
)
_denoise = click.option(
    "--denoise",
    is_flag=True,
    help="Give the probabilities of the true class, if the fitted flips are errors.",
)
_monotone = click.option(
    "--monotone",
    multiple=True,
    callback=_signs,
    metavar="COLUMN=up|down",
    help="As this number rises, the positive class only gets likelier, or less likely. Repeatable.",
)
_positive = click.option(
    "--positive",
    metavar="NAME",
    help="The class that --threshold, --scoring and --monotone refer to.  "
    "[default: the second of two]",
)
_stored_threshold = click.option(
    "--threshold",
    callback=_threshold,
    metavar="P|f1|balanced_accuracy",
    help="Let the model predict the positive class from this probability up, or from the one "
    "that is best on held-out rows. The best is the rarer class's, unless --positive names one.",
)


def pairs(command: Command) -> Command:
    """Two options that give one parameter: a number, or a list."""

    @wraps(command)
    def merging(pairs: int | None, pair: list[tuple[str, str]], **others: Any) -> None:
        if pair and pairs is not None:
            raise click.UsageError("--pair names all the pairs, so leave out --pairs")
        command(pairs=pair or pairs, **others)

    most = click.option(
        "--pairs",
        type=click.IntRange(0),
        metavar="N",
        help="The most pairs of columns to let interact.  [default: as the labels support]",
    )
    named = click.option(
        "--pair",
        multiple=True,
        callback=_pairs,
        metavar="A,B",
        help="Let these two columns interact, and search for no others. Repeatable.",
    )
    return most(named(merging))


_METHOD = _loss, _lam_option, class_weight, curves, pairs, scoring, l1_ratio
method = _gathered("method", Method, *_METHOD)
method_of_train = _gathered(
    "method", Method, *_METHOD, _monotone, _denoise, _positive, _stored_threshold
)
