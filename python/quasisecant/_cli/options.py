"""The arguments that several commands share."""

import io
import math
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click

from quasisecant import losses
from quasisecant._cli.datasets import Roles
from quasisecant._readers.source import FORMATS, Source

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
Lam = float | Literal["auto"]

LOSS = click.Choice([name for name in losses.names() if losses.get(name).trainable])


def _file(allow_dash: bool) -> click.Path:
    return click.Path(exists=True, dir_okay=False, allow_dash=allow_dash, path_type=Path)


def _gathered(name: str, kind: type, *parameters: Decorator) -> Decorator:
    """Declare parameters, and hand them to the command as one dataclass."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathering(**given: Any) -> None:
            gathered = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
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


def _encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known text encoding") from None


source = _gathered(
    "source",
    Source,
    click.argument("path", metavar="DATA", type=_file(allow_dash=True)),
    click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="Override the file's extension.",
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option(
        "--sep", metavar="CHAR", help="The separator, such as ';' or '\\t'.  [default: detected]"
    ),
    click.option("--decimal", type=click.Choice(".,"), help="The decimal mark.  [default: .]"),
    click.option("--skip", type=click.IntRange(0, 10**9), metavar="N", help="Skip N lines first."),
    click.option(
        "--encoding",
        callback=_encoding,
        metavar="NAME",
        help="Such as cp1252 or utf-16.  [default: utf-8]",
    ),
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
)
model = click.argument("model_path", metavar="MODEL", type=_file(allow_dash=False))
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write here, and not to standard output.",
)
keep = click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy it to the output. Repeatable."
)
loss = click.option(
    "--loss",
    type=LOSS,
    default="ramp",
    metavar="NAME",
    show_default=True,
    help=f"One of {', '.join(LOSS.choices)}.",
)
lam = click.option(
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
