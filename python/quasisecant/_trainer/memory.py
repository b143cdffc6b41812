"""The memory that a fit needs. It is worked out first, since Rust aborts if an allocation fails."""

from quasisecant._trainer.available import shortfall
from quasisecant._trainer.model import Layout
from quasisecant._trainer.rows import LabelledRows
from quasisecant._trainer.settings import Settings

_FLOAT = 8
# A need below this is granted unasked, because asking the system would slow a small fit.
_SMALL = 2**24
# Fits run side by side this many at once, and more as far as they fit in so many bytes a thread.
# Beyond that, threads go to the fits' own passes, which costs no memory.
_AT_ONCE, _FOR_THREAD = 4, 2**21


def require_coef(scores: int, columns: int) -> None:
    """Refuse a model too large to hold, before anything is allocated by the column."""
    _require(_FLOAT * scores * columns, f"coef_ of shape ({scores:,}, {columns:,})")


def require_tables(count: int, rows: int, classes: int) -> None:
    """Refuse work that holds `count` arrays of rows × classes, if they would not fit."""
    what = f"estimating the true classes of {rows:,} rows among {classes:,}"
    _require(_FLOAT * count * (rows + classes) * classes, what)


def require_covariance(columns: int) -> None:
    """Its partial sums, and the workspace of an eigendecomposition, take several times its size."""
    _require(6 * _FLOAT * columns**2, f"the covariance of {columns:,} columns")


def require_fit(data: LabelledRows, settings: Settings) -> None:
    need = _of_fit(data, settings) + _of_coef(data.layout)
    if need >= _SMALL:
        _require(need, f"a fit of {_sizes(data)}")


def parallel_fits(
    data: LabelledRows, each: list[Settings], wanted: int, models: int, rows: int
) -> int:
    """How many of a search's fits can run at once, up to `wanted`. It refuses if not one can.

    The search holds at most `models` models, and the scores of `rows` held-out rows, at one time.
    """
    layout = data.layout
    kept = _FLOAT * layout.scores * (models * layout.solved_columns + rows) + _of_coef(layout)
    # After a fit, its start and its scores of all rows are in memory, each with a temporary.
    scoring = 2 * _FLOAT * layout.scores * (data.extent[0] + layout.solved_columns)
    one = max(_of_fit(data, settings) for settings in each) + scoring
    wanted = _at_once(wanted, each[0].threads, one)
    need = kept + wanted * one
    if need < _SMALL or (room := shortfall(need)) is None:
        return wanted
    _require(kept + one, f"a search that keeps {models:,} models of {_sizes(data)}")
    return max(1, (room.size - kept) // one)


def parallel_problems(data: LabelledRows, settings: Settings, count: int) -> int:
    """How many of a fit's `count` problems of one class or label against the rest run at once."""
    if count == 1 or not data.is_local:
        return 1
    rows, entries = data.extent
    one = settings.trainer.memory(rows, data.layout.solved_columns, 2, entries)
    wanted = _at_once(min(count, settings.threads), settings.threads, one)
    need = _of_fit(data, settings) + (wanted - 1) * one
    return wanted if need < _SMALL or shortfall(need) is None else 1


def _at_once(wanted: int, threads: int, bytes_of_one: int) -> int:
    return min(wanted, _AT_ONCE + threads * _FOR_THREAD // bytes_of_one)


def _of_fit(data: LabelledRows, settings: Settings) -> int:
    layout, (rows, entries) = data.layout, data.extent
    columns = layout.solved_columns
    # The start, the solutions, and the model that joins them.
    models = 3 * _FLOAT * layout.scores * columns
    if data.is_soft:  # Each share may have a margin, and two generations of multipliers.
        models += 6 * _FLOAT * rows * len(layout.classes)
    if settings.is_joint(layout):
        return models + settings.trainer.memory(rows, columns, len(layout.classes), entries)
    # Each label has its own codes and weights, and one-vs-rest classes are scored together.
    by_row = (4 + _FLOAT) * layout.scores * rows
    return models + by_row + settings.trainer.memory(rows, columns, 2, entries)


def _of_coef(layout: Layout) -> int:
    return _FLOAT * layout.scores * layout.columns


def _sizes(data: LabelledRows) -> str:
    layout = data.layout
    used = "" if layout.kept is None else f" ({layout.solved_columns:,} in use)"
    return (
        f"{data.extent[0]:,} rows, {layout.columns:,} columns{used} and {len(layout.classes):,} "
        f"{'labels' if layout.multilabel else 'classes'}"
    )


def _require(need: int, what: str) -> None:
    if need >= _SMALL and (room := shortfall(need)) is not None:
        raise MemoryError(
            f"{what} needs {spelled(need)} of memory, but {spelled(room.size)} is available "
            f"{room.where}; use fewer columns or classes"
        )


def spelled(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
