"""Pieces of a query, as sqlglot's trees.

A formula is text of our own, with numbers and with names that we have made up. A user's text never
becomes part of one. It enters the tree through `identifier` or `literal`, which sqlglot quotes.
"""

from collections.abc import Sequence
from typing import Any

import sqlglot
from sqlglot import exp

from quasisecant._files.spelling import brief, spell

# One of sqlglot's nodes. Its base class has changed its name between versions.
Node = Any
# SQLite takes at most 127 arguments in one call.
_MOST_ARGUMENTS = 100


def formula(text: str, dialect: str | None = None, **nodes: Node) -> Node:
    """A name in the text that is one of the keywords stands for that node."""
    tree = sqlglot.parse_one(text, dialect=dialect)
    if not nodes:
        return tree
    return tree.transform(
        lambda node: (
            nodes[node.name].copy() if isinstance(node, exp.Column) and node.name in nodes else node
        ),
        copy=False,
    )


def real(value: float) -> str:
    """With an exponent, or some databases would read it as a decimal of few digits."""
    text = repr(float(value))
    return text if "e" in text else f"{text.removesuffix('.0')}e0"


def identifier(name: str) -> Node:
    return exp.to_identifier(_checked(name), quoted=True)


def literal(value: Any) -> Node:
    """A level, a class or a weight."""
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, int | float):
        return exp.Literal(
            this=real(value) if type(value) is float else str(value), is_string=False
        )
    return exp.Literal.string(_checked(spell(value)))


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"{brief(text)} holds the character NUL, which a query cannot")
    return text


def greatest(values: Sequence[str]) -> str:
    if len(values) > _MOST_ARGUMENTS:
        half = len(values) // 2
        values = greatest(values[:half]), greatest(values[half:])
    return f"GREATEST({', '.join(values)})" if len(values) > 1 else values[0]
