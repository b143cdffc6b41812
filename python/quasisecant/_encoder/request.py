"""The parameters of an `Encoder`, as a model file holds them."""

from typing import Any

import msgspec
import numpy as np


class Request(msgspec.Struct, omit_defaults=True):
    text: list[str]
    category: list[str]
    ignore: list[str]
    embed: str | None
    number: list[str] = []
    date_format: str | None = None
    embed_prefix: str = ""
    embed_length: int | None = None
    curves: bool = False
    min_frequency: int | None = None
    pairs: list[tuple[str, str]] = []

    def __post_init__(self) -> None:
        if not isinstance(self.date_format, str | None):
            raise ValueError(
                f"date_format must be a text such as '%Y%m%d', got {self.date_format!r}"
            )
        if not isinstance(self.embed_prefix, str):
            raise ValueError(f"embed_prefix must be a text, got {self.embed_prefix!r}")
        if self.embed_length is not None and not (
            type(self.embed_length) is int and self.embed_length > 0
        ):
            raise ValueError(f"embed_length must be a number of tokens, got {self.embed_length!r}")
        if self.min_frequency is not None and not (
            type(self.min_frequency) is int and self.min_frequency > 0
        ):
            raise ValueError(f"min_frequency must be a number of rows, got {self.min_frequency!r}")
        if not isinstance(self.curves, bool):
            raise ValueError(f"curves must be True or False, got {self.curves!r}")
        if self.embed is None and (self.embed_prefix or self.embed_length):
            raise ValueError("a prefix or a length is for an embedder, and none is named")


def plain(value: Any) -> Any:
    """A NumPy scalar, as a search over parameters gives them, in Python's own type."""
    return value.item() if isinstance(value, np.generic) else value


def named_pairs(given: Any) -> list[tuple[str, str]]:
    """A user's list of pairs of column names."""

    def is_sequence(value: Any) -> bool:
        return np.iterable(value) and not isinstance(value, str)

    pairs: list[Any] = list(given) if is_sequence(given) else [None]
    if not all(is_sequence(pair) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"pairs must be a list such as [('hour', 'origin')], got {given!r}")
    return [(str(first), str(second)) for first, second in pairs]
