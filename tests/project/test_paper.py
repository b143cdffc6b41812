"""The protocol of the paper's experiments: what each form of selection may see."""

import numpy as np
import pytest
from quasisecant import Trainer
from scipy import stats
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.paper import published, runs
from benchmarks.paper.differences import paired
from tests.support import datasets


@pytest.mark.filterwarnings("ignore:On its training rows")
def test_the_nested_choice_is_that_of_a_grid_search_on_the_training_rows():
    X, y = datasets.noisy()
    split = next(runs.folds((X, y), 1))._replace(X_test=None, y_test=None)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Trainer("ramp", init="hinge")),
        {"trainer__lam": runs.LAMS},
        cv=StratifiedKFold(runs.INNER_FOLDS, shuffle=True, random_state=0),
    )
    assert runs.inner_choice(split, ["ramp"]).tolist() == [search.fit(split.X, split.y).best_index_]


def test_the_test_folds_of_a_shuffle_pick_one_lam_together():
    sweeps = np.zeros((2 * runs.FOLDS, 1, 3, 2))
    first, second = np.split(sweeps[:, 0, :, runs.TEST], 2)
    first[:], second[:] = [70, 80, 75], [60, 50, 60]
    first[0, 2] = 100  # One fold's favourite loses to the mean's.
    picked = runs.at(sweeps, runs.picked_on_test(sweeps))[:, 0, runs.TEST]
    assert picked.tolist() == [80] * runs.FOLDS + [60] * runs.FOLDS


def test_the_interval_of_a_difference_allows_for_the_overlap_of_folds():
    differences = 1 + 3 * np.resize([-1.0, 1.0], 50)
    assert stats.ttest_1samp(differences, 0).pvalue < 0.05
    assert paired(differences) == pytest.approx((1.0, 2.2), abs=0.05)
    assert paired(-2 - differences) == pytest.approx((-3.0, 2.2), abs=0.05)


@pytest.mark.parametrize("solver", ["classic", "auto"])
def test_both_solvers_reproduce_the_published_row_of_heart(solver):
    splits = runs.folds(datasets.table("heart"), 1)
    scores = np.mean([runs.sweep(split, solver, lams=[0.1])[:, 0] for split in splits], axis=0)
    scores_of_paper = np.array(published.ACCURACY["heart"])
    assert (scores[:, runs.TEST] > scores_of_paper[:, runs.TEST] - published.TOLERANCE).all()
