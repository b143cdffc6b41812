"""Empty columns cost only their place in `coef_`, and what cannot fit is refused at once."""

import re
import sys
import tracemalloc

import numpy as np
import psutil
import pytest
from quasisecant import Trainer, TrainerCV
from quasisecant._trainer import available
from scipy import sparse

from tests.support.processes import in_fresh_process

WIDTH = 2**20


def spread(classes=2, rows=300, width=WIDTH):
    """A small matrix, the same among many empty columns, their places, and labels."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(rows, 12)) * (rng.random((rows, 12)) < 0.6)
    X, places = sparse.csr_array(dense), np.arange(1, 13) * (width // 13)
    wide = sparse.csr_array((X.data, places[X.indices], X.indptr), (rows, width))
    return X, wide, places, (dense[:, :classes] + rng.normal(size=(rows, classes)) / 2).argmax(1)


def peak_of(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("width", [2_000, WIDTH])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (Trainer(), 2),
        (Trainer("logistic"), 3),
        (Trainer("square"), 3),
        (TrainerCV("logistic", cv=2), 3),
        (TrainerCV("logistic", [0.1, 0.01], cv=2, scoring="neg_log_loss"), 2),
    ],
    ids=str,
)
def test_empty_columns_change_no_weight(model, classes, width):
    X, wide, places, y = spread(classes, width=width)
    coef, scores = model.fit(X, y).coef_, model.decision_function(X)
    model.fit(wide, y)
    np.testing.assert_array_equal(model.coef_[:, places], coef)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(coef)
    assert model.n_features_in_ == width
    np.testing.assert_allclose(model.decision_function(wide), scores, atol=1e-12)


@pytest.mark.parametrize("model", [Trainer("logistic"), TrainerCV("logistic", cv=2)], ids=str)
def test_empty_columns_take_no_memory_beyond_coef(model):
    _, wide, _, y = spread()
    assert peak_of(model.fit, wide, y) < 1.1 * 8 * WIDTH


def test_a_warm_start_clears_the_columns_that_have_become_empty():
    _, wide, places, y = spread()
    model = Trainer("logistic", warm_start=True).fit(wide, y)
    assert model.fit(wide, y).n_iter_ == 1
    wide.data[wide.indices == places[5]] = 0
    wide.eliminate_zeros()
    assert model.fit(wide, y).coef_[0, places[5]] == 0
    assert model.objective_ == pytest.approx(Trainer("logistic").fit(wide, y).objective_, rel=1e-5)


def test_an_error_gives_the_column_of_the_wide_matrix():
    _, wide, _, y = spread()
    wide.data[1] = np.nan
    with pytest.raises(ValueError, match=rf"NaN, at row 0 and column {wide.indices[1]}\b"):
        Trainer().fit(wide, y)


@pytest.mark.parametrize("classes", [2, 5])
def test_one_sparse_row_takes_no_memory_by_the_column(classes):
    _, wide, _, y = spread(classes, width=8 * WIDTH)
    model = Trainer("logistic").fit(wide, y)
    assert peak_of(model.predict, wide[[0]]) < 100_000


def refusals_under_a_cap():
    def scattered(rows, columns, a_row):
        indices = np.arange(rows * a_row) * (columns // (rows * a_row))
        starts = np.arange(rows + 1) * a_row
        return sparse.csr_array((np.ones(len(indices)), indices, starts), (rows, columns))

    full = scattered(1_000, 50_000, 50)
    cases = [
        (Trainer(), scattered(100, 2**40, 10), 2),
        (TrainerCV(), scattered(100, 2**40, 10), 2),
        (Trainer(), scattered(5_000, WIDTH, 10), 1_000),
        (Trainer("logistic"), scattered(2_000, 200_000, 100), 200),
        (Trainer("square"), np.ones((400_000, 1)), 1_000),
        (TrainerCV("logistic", cv=100), full, 10),
    ]
    process = psutil.Process()
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30,) * 2)
    found = []
    for model, X, classes in cases:
        with pytest.raises(MemoryError) as caught:
            model.fit(X, np.arange(X.shape[0]) % classes)
        found.append(str(caught.value))
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce RLIMIT_AS")
def test_what_cannot_fit_is_refused_with_its_sizes():
    sizes = [
        "(1, 1,099,511,627,776) needs 8,192.0 GiB",
        "(1, 1,099,511,627,776) needs 8,192.0 GiB",
        "(1,000, 1,048,576) needs 7.8 GiB",
        "2,000 rows, 200,000 columns and 200 classes",
        "400,000 rows, 1 columns and 1,000 classes",
        "600 models of 1,000 rows, 50,000 columns and 10 classes",
    ]
    for message, size in zip(in_fresh_process(refusals_under_a_cap), sizes, strict=True):
        assert size in message
        assert re.search(r"[MG]iB is available under RLIMIT_AS", message)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "use", "cached"),
    [
        ("0::", "", "memory.max", "memory.current", "inactive_file"),
        (
            "4:memory:",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_a_control_group_above_the_process_bounds_a_fit(
    tmp_path, monkeypatch, line, folder, limit, use, cached
):
    group = tmp_path / folder / "outer"
    (group / "inner").mkdir(parents=True)
    (group / "inner" / limit).write_text("max\n")
    (group / limit).write_text(f"{100 << 20}\n")
    (group / use).write_text(f"{90 << 20}\n")
    (group / "memory.stat").write_text(f"{cached} {10 << 20}\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{line}/outer/inner\n")
    monkeypatch.setattr(available, "_CGROUPS", tmp_path)
    monkeypatch.setattr(available, "_MEMBERSHIP", tmp_path / "cgroup")
    _, wide, _, y = spread(3)
    with pytest.raises(MemoryError, match=r"24 MiB .* 20 MiB is available in this control group"):
        Trainer().fit(wide, y)
