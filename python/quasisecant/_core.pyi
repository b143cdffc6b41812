from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
# An array of float64, float32, float16, int8 or uint8; or CSR's values, in float64 or float32,
# with its indices, row starts and number of columns.
_Matrix: TypeAlias = NDArray[Any] | tuple[NDArray[Any], tuple[NDArray[Any], NDArray[Any], int]]
# Each row's class; or that of its largest share, and all the shares, flat.
_Labels: TypeAlias = NDArray[np.uint32] | tuple[NDArray[np.uint32], _Floats]
_Labelled: TypeAlias = tuple[_Matrix, _Labels, int, _Floats | None]
# The matrix, its origin and the threads.
_Centred: TypeAlias = tuple[_Matrix, _Floats, int]
_Start: TypeAlias = tuple[_Floats, _Floats] | None
_Report: TypeAlias = Callable[[str, int, float, float], None]

__all__ = [
    "Covariance",
    "Fit",
    "Grids",
    "Lookup",
    "Loss",
    "Path",
    "Trainer",
    "__version__",
    "answer",
    "compressed",
    "cross_products",
    "draw_sample",
    "evidence",
    "gram",
    "has_duplicates",
    "least_norm",
    "loss_registry",
    "minimize",
    "objective",
    "rows_to_rank",
    "scores",
    "squared_distances",
    "used_columns",
]
__version__: str

@final
class Loss:
    def __new__(cls, name: str, parameters: Sequence[tuple[str, float]]) -> Self: ...
    @staticmethod
    def tabulated(
        pieces: _Floats,
        bounds: tuple[float, float],
        kinks: Sequence[tuple[float, float]],
        straight: bool,
        convex: bool,
        decreasing: bool,
        inflection: float | None,
    ) -> Loss: ...
    @property
    def bounds(self) -> tuple[float, float]: ...
    @property
    def convex(self) -> bool: ...
    @property
    def smooth(self) -> bool: ...
    @property
    def kinks(self) -> list[float]: ...
    @property
    def jumps(self) -> list[float]: ...
    @property
    def trainable(self) -> bool: ...
    @property
    def pairwise(self) -> bool: ...
    @property
    def has_joint_margin(self) -> bool: ...
    def for_classes(self, classes: int) -> Loss: ...
    def parameters(self) -> list[tuple[str, float]]: ...
    def values(self, margins: _Floats) -> _Floats: ...
    def slopes(self, margins: _Floats) -> _Floats: ...

@final
class Fit:
    @property
    def coef(self) -> _Floats: ...
    @property
    def intercept(self) -> _Floats: ...
    @property
    def objective(self) -> float: ...
    @property
    def gap(self) -> float | None: ...
    @property
    def stop(self) -> str: ...
    @property
    def passes(self) -> float: ...
    @property
    def history(self) -> tuple[list[str], list[str], list[float], list[float]]: ...
    @property
    def class_shares(self) -> list[float]: ...
    @property
    def predicted_shares(self) -> list[float]: ...
    @property
    def routes(self) -> list[str]: ...

@final
class Covariance:
    def __new__(cls) -> Self: ...

@final
class Path:
    def __new__(cls, is_one_of_many: bool = False) -> Self: ...

@final
class Trainer:
    def __new__(
        cls,
        loss: Loss,
        lam: float,
        fit_intercept: bool,
        solver: str,
        init: str,
        tol: float,
        max_iter: int,
        seed: int,
        net: tuple[float, _Floats | None, NDArray[np.int8] | None],
        thresholds: dict[str, float] | None = None,
    ) -> Self: ...
    def first_lam(self, data: _Labelled, threads: int) -> float: ...
    def memory(self, rows: int, columns: int, classes: int, entries: int) -> int: ...
    def fit(
        self,
        data: _Labelled,
        start: _Start,
        threads: int,
        report: _Report | None,
        covariance: Covariance | None = None,
        path: Path | None = None,
    ) -> Fit: ...
    def fit_transductive(
        self,
        data: _Labelled,
        is_unlabelled: NDArray[np.bool_],
        start: tuple[_Floats, _Floats],
        threads: int,
        report: _Report | None,
        covariance: Covariance,
    ) -> Fit: ...
    def fit_partitions(
        self,
        sample: _Labelled,
        extent: tuple[int, int, Sequence[int]],
        ask: Callable[[bytes], _Floats],
        start: _Start,
        threads: int,
        report: _Report | None,
    ) -> Fit: ...

def loss_registry() -> list[tuple[str, str, list[tuple[str, float, str]]]]: ...
def objective(
    data: _Labelled, loss: Loss, lam: float, model: _Floats, threads: int
) -> tuple[float, _Floats]: ...
def scores(
    matrix: _Matrix, coef: _Floats, intercept: _Floats, output: _Floats, threads: int
) -> None: ...

@final
class Grids:
    def __new__(
        cls,
        axes: Sequence[tuple[int, Sequence[float], bool]],
        grids: Sequence[tuple[Sequence[int], Sequence[int]]],
    ) -> Self: ...
    def codes(self, values: _Floats) -> NDArray[np.uint32]: ...
    def features(self, values: _Floats) -> NDArray[np.int32]: ...

def evidence(
    codes: NDArray[np.uint32],
    grids: Sequence[Sequence[int]],
    derivatives: NDArray[np.float32],
    precisions: Sequence[float],
    threads: int,
) -> _Floats: ...

@final
class Lookup:
    def __new__(cls, texts: Sequence[str | None]) -> Self: ...
    def find(self, offsets: NDArray[np.int64], bytes: NDArray[np.uint8]) -> NDArray[np.int64]: ...

def compressed(
    blocks: Sequence[tuple[NDArray[Any], NDArray[np.int32], bool]],
    cells: tuple[NDArray[np.int32], int, Sequence[float]],
) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]]: ...
def cross_products(rows: _Centred, factors: _Floats, count: int) -> _Floats: ...
def gram(rows: _Centred, weights: _Floats) -> _Floats: ...
def squared_distances(rows: _Centred, point: _Floats, scales: _Floats) -> _Floats: ...
def answer(data: _Labelled, message: bytes) -> _Floats: ...
def draw_sample(
    data: _Labelled, class_weights: Sequence[float], size: int, seed: int
) -> tuple[NDArray[np.uintp], _Floats]: ...
def rows_to_rank(unknowns: int) -> int: ...
def used_columns(matrix: _Matrix, threads: int) -> NDArray[np.bool_]: ...
def has_duplicates(matrix: _Matrix, threads: int) -> bool: ...
def least_norm(gram: _Floats) -> _Floats: ...
def minimize(
    evaluate: Callable[[_Floats], tuple[float, _Floats]],
    stepped: Callable[[_Floats, float], bool],
    start: _Floats,
    method: str,
    tol: float,
    floor: float,
) -> tuple[_Floats, float, _Floats, str]: ...
