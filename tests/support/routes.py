"""Sends fits down the routes of large data, by moving the core's thresholds."""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from quasisecant import _core
from quasisecant._trainer.diagnostics import History

# Under these, no data is small, and a few hundred rows give samples that rank the starts.
AS_IF_LARGE = {
    "small_pass": 0,
    "small_sample_pass": 0,
    "sample_rows_per_unknown": 2,
    "ranking_rows": 100,
    "ranking_rows_per_unknown": 5,
}


@contextmanager
def thresholds(**moved):
    """Moves fields of the core's `Thresholds`, and gives the routes that fits then take."""
    routes, history_of = set(), History.of

    def noting(solution):
        routes.update(solution.routes)
        return history_of(solution)

    with (
        patch.object(_core, "Trainer", partial(_core.Trainer, thresholds=moved)),
        patch.object(History, "of", noting),
    ):
        yield routes
