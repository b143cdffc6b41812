"""The fields of a model file, which msgspec checks. See docs/reference/model-format.md."""

from typing import Annotated, Any, Final, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.sparse import SparseEncoding

FORMAT = "quasisecant-model"
VERSION: Final = 4
STEPS = "preprocessing", "model"

# A parameter or an attribute, as `values.pack` writes it.
Value = Any


class SparseCoef(Struct):
    """For each score, the columns whose weight is not zero, and those weights."""

    columns: Annotated[int, Meta(ge=1, lt=2**40)]
    indices: list[list[Annotated[int, Meta(ge=0, lt=2**40)]]]
    values: list[list[float]]


class Fitted(Struct, omit_defaults=True):
    classes: Value
    multilabel: bool
    feature_names: list[str] | None
    coef: list[list[float]] | SparseCoef
    intercept: list[float]
    loss: Value = UNSET
    lam: Annotated[float, Meta(ge=0)] | UnsetType = UNSET
    temperature: Annotated[float, Meta(gt=0)] | UnsetType = UNSET
    offsets: tuple[float, ...] = ()
    floors: tuple[Annotated[float, Meta(ge=0, lt=1)], ...] = ()
    l1_ratio: Annotated[float, Meta(ge=0, le=1)] = 0.0
    label_names: list[str] | UnsetType = UNSET
    unlabeled_weight: Annotated[float, Meta(ge=0)] | UnsetType = UNSET
    needs_float64: bool = False
    positive: Annotated[int, Meta(ge=0, le=1)] | None = None
    threshold: float | None = None


class Score(Struct):
    """One score of the report of `train`."""

    metric: str
    value: float
    low: float
    high: float
    base_rate: float
    label: str | None
    rows: str


class Document(Struct):
    format: str
    version: Literal[1, 2, 3, 4]
    kind: str
    parameters: dict[str, Value]
    preprocessing: Encoding | SparseEncoding | None
    fitted: Fitted
    diagnostics: dict[str, Value]
    steps: tuple[str, str] | UnsetType = UNSET
    scores: list[Score] | UnsetType = UNSET
