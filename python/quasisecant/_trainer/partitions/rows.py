"""All partitions as one training set, which the Rust solver reaches in rounds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.columns import KeptColumns
from quasisecant._data.targets import encode
from quasisecant._data.weights import class_factors
from quasisecant._display.progress import OnIteration
from quasisecant._trainer import auto_lam
from quasisecant._trainer.model import Layout, LinearModel
from quasisecant._trainer.partitions import partition
from quasisecant._trainer.partitions.partition import Labelling
from quasisecant._trainer.partitions.runner import Runner
from quasisecant._trainer.rows import Problem, Start
from quasisecant._trainer.settings import Settings

# The most entries that the client gathers: 64 MB of dense float64.
_SAMPLE_ENTRIES = 8_000_000
# Within that, a sample has twice the rows that the starts are ranked on, or a sixteenth of all.
_SAMPLE_SHARE = 1 / 16


class PartitionedRows:
    """A `LabelledRows`: the partitions that a runner holds, and what one survey says of them."""

    def __init__(
        self,
        held: list[Any],
        columns: int,
        class_weight: Any,
        runner: Runner,
        gathered: int | None = None,
    ) -> None:
        """A sample in this process has at most `gathered` entries."""
        self._gathered = gathered or _SAMPLE_ENTRIES
        self.runner, self.columns, self.held = runner, columns, held
        self.kept: KeptColumns | None = None
        found = runner.gather([self.runner.task(partition.survey, each) for each in self.held])
        self.surveys = {number: survey for number, survey in enumerate(found) if survey}
        if not self.surveys:
            raise ValueError("X has no rows")
        surveys = self.surveys.values()
        labels = np.concatenate([survey.classes for survey in surveys])
        self.classes = classes = encode(labels, len(labels)).classes
        heaviest = max(survey.heaviest for survey in surveys)
        if heaviest == 0:
            raise ValueError("sample_weight is zero in every row; some weight must be positive")
        places = np.searchsorted(classes, labels)
        weights = np.concatenate([each.weights * (each.heaviest / heaviest) for each in surveys])
        totals = np.bincount(places, weights)
        factors = class_factors(class_weight, classes, totals)
        self.labelling = Labelling(classes, np.arange(len(classes), dtype="u4"), factors, heaviest)
        self.totals = totals * factors
        # The partitions that take part.
        self._live = [
            number
            for number, survey in self.surveys.items()
            if survey.rows @ factors[np.searchsorted(classes, survey.classes)] > 0
        ]
        counted = factors[places] > 0
        self.rows = int(np.concatenate([each.rows for each in surveys])[counted].sum())
        self.entries = int(np.concatenate([each.entries for each in surveys])[counted].sum())
        if np.count_nonzero(self.totals) < 2:
            raise ValueError("only one class has rows of positive weight; training needs two")

    @property
    def layout(self) -> Layout:
        return Layout(self.classes, self.columns, multilabel=False, kept=self.kept)

    @property
    def extent(self) -> tuple[int, int]:
        rows = min(self.sample_size, self.rows)
        return rows, rows * self.entries // self.rows

    def drop_empty_columns(self) -> None:
        """From here on, the partitions and the messages hold only the columns that are in use."""
        if all(each.full_columns is None for each in self.surveys.values()):
            return
        tasks = [self.runner.task(partition.kept_columns, self.held[i]) for i in self.surveys]
        used = [each.indices for each in self.runner.gather(tasks) if each is not None]
        if len(used) == len(self.surveys):
            self.kept = KeptColumns.among(np.concatenate(used), self.columns)
        if self.kept is not None:
            narrowed = partial(partition.narrowed, kept=self.kept)
            tasks = [self.runner.task(narrowed, each) for each in self.held]
            self.held = list(self.runner.hold(tasks))

    @property
    def sample_size(self) -> int:
        wanted = max(2 * _core.rows_to_rank(self.layout.unknowns), _SAMPLE_SHARE * self.rows)
        return int(min(wanted, 1 + self._gathered * self.rows / (self.entries + self.rows)))

    @property
    def is_small(self) -> bool:
        """Whether a sample would hold every row."""
        rows, entries = np.sum([survey.size for survey in self.surveys.values()], axis=0)
        return bool(rows <= self.sample_size and entries <= self._gathered)

    def everything(self) -> tuple[Any, NDArray[Any], Any]:
        """X, y and the sample weights, in memory."""
        parts = list(self.runner.gather([self.held[number] for number in self.surveys]))
        y = np.concatenate([part.classes[part.codes] for part in parts])
        weights = None if parts[0].weights is None else np.concatenate([p.weights for p in parts])
        return stacked([part.X for part in parts]), y, weights

    def automatic_lam(self, l1_ratio: float) -> float:
        """The λ of ``lam="auto"``, in one round, from the rows that it would sample in memory."""
        sums, squares = np.array([self._weight_sums(number) for number in self._live]).T
        points = auto_lam.sample_points(self.rows, self.entries)
        edges, tasks = np.append(0, np.cumsum(sums)) / sums.sum(), []
        for number, start, stop in zip(self._live, edges[:-1], edges[1:], strict=True):
            own = None
            if points is not None:
                own = (points[(start <= points) & (points < stop)] - start) / (stop - start)
            if own is None or len(own):
                draw = partial(partition.rows_at, labelling=self.labelling, points=own)
                tasks.append(self.runner.task(draw, self.held[number]))
        blocks, codes, weights = zip(*self.runner.gather(tasks), strict=True)
        sample = auto_lam.Sample(stacked(blocks), np.concatenate(codes), np.concatenate(weights))
        rows = sums.sum() ** 2 / squares.sum()
        return auto_lam.rule(sample, rows, self.totals, l1_ratio)

    @property
    def is_local(self) -> bool:
        return False

    @property
    def is_soft(self) -> bool:
        return False

    def problems(self, settings: Settings, joint: bool) -> list[Problem]:
        codes = range(len(self.classes))
        labellings = [self.labelling] if joint else [self._one_vs_rest(code) for code in codes]
        return [partial(self._solve, labelling, settings) for labelling in labellings]

    def class_totals(
        self, model: LinearModel, settings: Settings
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        count = partial(
            partition.predicted, labelling=self.labelling, model=model.narrow(self.kept)
        )
        return self.totals, self.runner.total(
            [self.runner.task(count, self.held[i]) for i in self._live]
        )

    def needs_float64(self, model: LinearModel) -> bool:
        """One partition stands for all, since the others would each have to be read again."""
        largest = max(self._live, key=lambda number: self.surveys[number].size)
        ask = partial(partition.needs_float64, model=model.narrow(self.kept))
        return any(self.runner.gather([self.runner.task(ask, self.held[largest])]))

    def _weight_sums(self, number: int) -> tuple[float, float]:
        """The sum of a partition's weights, with the class weights, and that of their squares."""
        survey, labelling = self.surveys[number], self.labelling
        factors = labelling.factors[np.searchsorted(self.classes, survey.classes)]
        factors = factors * (survey.heaviest / labelling.heaviest)
        return float(survey.weights @ factors), float(survey.squared_weights @ factors**2)

    def _one_vs_rest(self, code: int) -> Labelling:
        if not self.totals[code]:
            raise ValueError(
                f"the class {self.classes.tolist()[code]!r} is trained against the rest, and needs "
                "rows of positive weight"
            )
        return replace(self.labelling, codes=(self.labelling.codes == code).astype(np.uint32))

    def _solve(
        self,
        labelling: Labelling,
        settings: Settings,
        start: Start | None,
        threads: int,
        report: OnIteration | None,
    ) -> _core.Fit:
        totals = np.bincount(labelling.codes, self.totals).tolist()
        sequence = np.random.SeedSequence(settings.seed)
        seeds = sequence.generate_state(len(self.held), np.uint64).tolist()
        draw = partial(partition.sample, labelling=labelling, totals=totals, size=self.sample_size)
        tasks = [
            self.runner.task(partial(draw, seed=seeds[number]), self.held[number])
            for number in self._live
        ]
        blocks, codes, weights = zip(*self.runner.gather(tasks), strict=True)
        X = stacked(blocks)
        del blocks
        sample = matrix.buffers(X), np.concatenate(codes), len(totals), np.concatenate(weights)

        def ask(message: bytes) -> Any:
            answer = partial(partition.answer, labelling=labelling, message=message)
            tasks = [self.runner.task(partial(answer, number=i), self.held[i]) for i in self._live]
            return self.runner.total(tasks)

        extent = self.rows, self.entries, self._full_columns()
        return settings.trainer.fit_partitions(sample, extent, ask, start, threads, report)

    def _full_columns(self) -> list[int]:
        lists = (each.full_columns for each in self.surveys.values())
        sparse_ones = [columns for columns in lists if columns is not None]
        if not sparse_ones:
            return list(range(self.columns))
        full = reduce(np.intersect1d, sparse_ones)
        return list(full if self.kept is None else np.searchsorted(self.kept.indices, full))


def stacked(blocks: Sequence[Any]) -> Any:
    if any(map(matrix.is_sparse, blocks)):
        return sparse.vstack([matrix.as_sparse(block) for block in blocks], format="csr")
    return np.concatenate(blocks)
