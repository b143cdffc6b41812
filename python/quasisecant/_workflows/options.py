"""What a user says of the columns and the method. It imports nothing slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from quasisecant._files.errors import UsageError

Lam = float | Literal["auto"]
THRESHOLDS = "f1", "balanced_accuracy"


@dataclass(frozen=True)
class Roles:
    """What the user has said of the columns."""

    target: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    category: Sequence[str] = ()
    text: Sequence[str] = ()
    number: Sequence[str] = ()
    embed: str | None = None
    embed_prefix: str | None = None
    embed_length: int | None = None
    date_format: str | None = None
    group: str | None = None
    classes: Sequence[str] = ()
    missing_label: str | None = None
    min_frequency: int | None = None
    time: str | None = None


@dataclass(frozen=True)
class ExtraLabels:
    """Where to find what is known of the classes, besides the target."""

    votes: Sequence[str] = ()
    verified: Sequence[Path] = ()
    verified_column: str | None = None
    item: str | None = None
    annotator: str | None = None

    def __post_init__(self) -> None:
        if (self.item is None) != (self.annotator is None):
            raise UsageError(
                "--item and --annotator go together, for a file with one row a vote. To keep "
                "related rows in one fold, give --group."
            )
        if self.item is not None and self.votes:
            raise UsageError("--votes is for a column an annotator, and --item for a row a vote")


@dataclass(frozen=True)
class Method:
    """None stands for an option that was not given."""

    loss: Any = None
    lam: Lam | None = None
    class_weight: Any = None
    curves: bool | None = None
    scoring: str | None = None
    l1_ratio: float | None = None
    denoise: bool = False
    pairs: Any = None
    """The most pairs to find, or a list of those to take."""
    monotone: Any = None
    """A mapping from numbers' names to 1 or −1."""
    positive: str | None = None
    threshold: Any = None
    """A probability, or the name of the measure that it is to be best for."""

    @property
    def most_pairs(self) -> int | None:
        """How many to search for. Named pairs leave none to find."""
        if self.pairs is None:
            return None
        return int(self.pairs) if isinstance(self.pairs, Integral) else 0

    @property
    def listed_pairs(self) -> Any:
        return () if isinstance(self.pairs, Integral | None) else self.pairs

    def by_likelihood(self) -> "Method":
        """The method that finds terms for this one: `logistic`, at the likeliest λ."""
        loss = None if self.loss is None else "logistic"
        return replace(self, loss=loss, lam=None, scoring=None, l1_ratio=None)

    @property
    def loss_or_logistic(self) -> Any:
        """The loss that a search begins with."""
        return "logistic" if self.loss is None else self.loss

    def __post_init__(self) -> None:
        if self.denoise not in (True, False):
            raise ValueError(f"denoise must be True or False, got {self.denoise!r}")
        if self.denoise and self.loss is not None:
            raise UsageError("--denoise needs the flip rate of the default loss; leave out --loss")
        if self.denoise and self.class_weight is not None:
            raise UsageError(
                "--denoise takes the flips to be even over the classes, which --class-weight "
                "undoes; leave that out, and predict with a --threshold"
            )
        if self.curves not in (None, True, False):
            raise ValueError(f"curves must be True, False or None, got {self.curves!r}")
        if isinstance(self.pairs, bool) or (self.most_pairs or 0) < 0:
            raise ValueError(f"pairs must be a number from 0 up, or a list, got {self.pairs!r}")
        signs = {} if self.monotone is None else self.monotone
        if not (isinstance(signs, Mapping) and all(sign in (1, -1) for sign in signs.values())):
            raise ValueError(f"monotone must be a dict such as {{'age': -1}}, got {signs!r}")
        if not (
            0 <= float(self.threshold) <= 1
            if isinstance(self.threshold, Real) and not isinstance(self.threshold, bool)
            else isinstance(self.threshold, str | None) and self.threshold in (None, *THRESHOLDS)
        ):
            raise UsageError(
                f"threshold must be a probability, or one of {THRESHOLDS}, got {self.threshold!r}"
            )
        ratio: Any = self.l1_ratio
        if not (ratio is None or (isinstance(ratio, Real) and 0 <= float(ratio) <= 1)):
            raise ValueError(f"l1_ratio must be a number from 0 to 1, got {ratio!r}")
        lam: Any = self.lam
        if not (
            float(lam) >= 0
            if isinstance(lam, Real)
            else isinstance(lam, str | None) and lam in (None, "auto")
        ):
            raise ValueError(f"lam must be a number of at least 0, or 'auto', got {lam!r}")

    def relabels(self, by_default: bool, **needs: object) -> bool:
        """Whether to use `Relabeler`. `needs` are the options that only it can serve."""
        chosen = (
            self.loss is not None or self.lam is not None or bool(self.l1_ratio or self.monotone)
        )
        given = [name for name, value in needs.items() if value]
        if chosen and given:
            penalties = {"--l1-ratio": self.l1_ratio, "--monotone": self.monotone}
            others = [option for option, value in penalties.items() if value]
            raise UsageError(
                f"--{given[0].replace('_', '-')} models the noise, and chooses its own loss and "
                f"penalty; leave out --loss and --lam{''.join(f', and {o}' for o in others)}"
            )
        return not chosen and (by_default or bool(given))
