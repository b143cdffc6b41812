"""DaskTrainer finds what Trainer finds, however the rows are partitioned."""

import pickle

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from quasisecant import Trainer, load, losses, save
from quasisecant.dask import DaskTrainer
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel

from tests.support import reference
from tests.support.checks import MARGIN_LOSSES, TRAINABLE_LOSSES, assert_same_bits, may_collapse
from tests.support.clusters import cut, problem, two_workers
from tests.support.datasets import one_hot_table
from tests.support.own_losses import CappedLogistic, Welsch

UNEVEN = 0, 3, 20_000, 0, 1, 9_000
CONVEX = [name for name in MARGIN_LOSSES if losses.get(name).convex]
BOUNDED = [name for name in MARGIN_LOSSES if name in TRAINABLE_LOSSES and name not in CONVEX]


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


def assert_as_local(model, X, y, weights=None):
    """The fit went through the workers, and has the objective that a local one has."""
    local = clone(model.to_trainer()).fit(X, y, weights)
    assert model.n_rounds_ >= 4
    assert model.converged_
    assert model.objective_ == pytest.approx(local.objective_, rel=1e-5)
    np.testing.assert_array_equal(model.classes_, local.classes_)
    assert np.mean(model.predict(X) == local.predict(X)) > 0.995


def frame(X, y):
    table = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    return table.assign(label=y), list(table)


@pytest.mark.parametrize("loss", [Welsch(), CappedLogistic()], ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_users_loss_reaches_workers_that_do_not_have_its_class(client, loss, classes):
    X, y = problem(classes=classes)
    model = DaskTrainer(loss, client=client).fit(cut(X, *UNEVEN), cut(y, *UNEVEN))
    assert_as_local(model, X, y)


@pytest.mark.parametrize("loss", CONVEX)
def test_a_convex_fit_reaches_the_local_objective_on_uneven_and_empty_partitions(client, loss):
    X, y = problem()
    model = DaskTrainer(loss, client=client).fit(cut(X, *UNEVEN), cut(y, *UNEVEN))
    assert_as_local(model, X, y)
    assert model.objective_ == pytest.approx(reference.attained(model, X, 2 * y - 1), rel=1e-9)


@pytest.mark.parametrize("loss", BOUNDED)
def test_a_bounded_fit_reaches_the_local_accuracy(loss):
    X, y = problem()
    model = DaskTrainer(losses.get(loss)).fit(cut(X, 20_000), y)
    assert model.n_rounds_ >= 4
    assert model.score(X, y) == pytest.approx(Trainer(loss).fit(X, y).score(X, y), abs=2e-3)


@may_collapse
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "square", losses.Ramp(s=-0.5)], ids=str)
def test_partitions_may_hold_one_class_each(client, loss, classes):
    X, y = problem(classes=classes)
    X, y = X[np.argsort(y)], np.array(["a", "bb", "ccc"])[np.sort(y)]
    lengths = 0, *np.unique(y, return_counts=True)[1][:-1]
    model = DaskTrainer(loss, 1e-3, client=client).fit(cut(X, *lengths), cut(y, *lengths))
    if losses.get(loss).convex:
        assert_as_local(model, X, y)
    assert model.score(X, y) == pytest.approx(Trainer(loss, 1e-3).fit(X, y).score(X, y), abs=2e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 1.5, 2: 0}], ids=str)
def test_weights_count_across_partitions(client, class_weight):
    X, y = problem(60_000, classes=3)
    weights = 1e200 * np.random.default_rng(1).exponential(size=len(y))
    weights[:5_000], weights[30_000:] = 0, 3 * weights[30_000:]
    model = DaskTrainer("logistic", class_weight=class_weight, client=client)
    model.fit(cut(X, 5_000, 25_000), y, cut(weights, 7, 40_000))
    assert_as_local(model, X, y, weights)
    assert model.score(cut(X, 9), y, weights) == pytest.approx(model.score(X, y, weights))


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_sparse_chunks_may_differ_in_their_full_columns(client, loss):
    X, y = problem()
    X[:, 0] += 1e6  # Stored in every row, and in need of centring.
    X[:, 1] += 100  # The same, but for one row that the sample is unlikely to hold.
    X[-1, 1] = 0
    X[:, 2:][np.abs(X[:, 2:]) < 0.7] = 0
    chunks = cut(X, *UNEVEN).map_blocks(sparse.csr_matrix)
    model = DaskTrainer(loss, client=client).fit(chunks, y)
    assert_as_local(model, X, y)
    np.testing.assert_array_equal(model.predict(chunks).compute(), model.predict(X))


def test_a_column_that_the_sample_misses_is_still_fitted(client):
    X, y = problem(100_000, 3)
    rare = np.zeros((len(y), 20))
    rare[np.arange(20) * 4_000, np.arange(20)] = 50
    X = np.hstack([X, rare])
    model = DaskTrainer("logistic", 1e-6, client=client)
    assert_as_local(model.fit(cut(sparse.csr_matrix(X), 50_000), y), X, y)


@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"solver": "quasisecant"}], ids=str)
def test_columns_in_several_chunks_of_float32_train(options):
    X, y = problem()
    X = (X + np.array([50, 0, 0, 0, 0, 0])).astype(np.float32)
    model = DaskTrainer("logistic", **options).fit(da.from_array(X, (20_000, 4)), y)
    assert_as_local(model, X, y)


def test_many_partitions_give_the_same_bits_on_any_scheduler(client):
    X, y = problem()
    chunks = da.from_array(X, (1_000, -1))
    model = DaskTrainer("logistic", client=client).fit(chunks, y)
    assert_same_bits(model, DaskTrainer("logistic").fit(chunks, y))
    assert_as_local(model, X, y)


def test_a_filtered_and_shuffled_frame_keeps_each_row_with_its_label(client):
    X, y = problem(60_000)
    table, names = frame(X, np.array(["no", "yes"])[y])
    lazy = dd.from_pandas(table, npartitions=5).shuffle("x1", shuffle_method="tasks")
    lazy, table = lazy[lazy.x0 < 1], table[table.x0 < 1]
    model = DaskTrainer("logistic", 1e-3, client=client).fit(lazy[names], lazy.label, lazy.x2.abs())
    assert_as_local(model, table[names], table.label, table.x2.abs())
    assert model.feature_names_in_.tolist() == names


def test_predictions_on_a_frame_become_its_column_and_need_its_order():
    table, names = frame(*problem(300))
    model, lazy = DaskTrainer().fit(table[names], table.label), dd.from_pandas(table, npartitions=5)
    lazy = lazy[lazy.x0 < 1]
    marked = lazy.assign(guess=model.predict(lazy[names])).compute()
    np.testing.assert_array_equal(marked.guess, model.predict(marked[names]))
    with pytest.raises(ValueError, match="x5 stands where x0 stood"):
        model.predict(lazy[names[::-1]])


def test_labels_of_unknown_lengths_match_by_position(client):
    X, y = problem()
    rows = dd.from_pandas(pd.DataFrame(X), npartitions=3).to_dask_array()
    labels = dd.from_pandas(pd.Series(y).astype("category"), npartitions=7)
    assert_as_local(DaskTrainer("logistic", client=client).fit(rows, labels), X, y)


def test_data_no_larger_than_a_sample_gives_the_local_model(client):
    X, y = problem(500)
    model = DaskTrainer(client=client).fit(cut(X, 0, 100), y, cut(1.0 + y, 300))
    assert_same_bits(model, Trainer().fit(X, y, 1.0 + y))
    assert model.n_rounds_ == 2


def test_a_warm_start_goes_on_from_the_last_model(client):
    X, y = problem()
    model = DaskTrainer("logistic", warm_start=True, client=client).fit(cut(X, 9_000), y)
    assert model.fit(cut(X, 9_000), y).n_iter_ == 1
    assert_as_local(model, X, y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_predictions_are_lazy_and_those_of_the_plain_trainer(method, classes):
    X, y = problem(300, classes=classes)
    model, reads = DaskTrainer("logistic").fit(X, y), []
    chunks = cut(X, 0, 100).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    lazy, expected = getattr(model, method)(chunks), getattr(model.to_trainer(), method)(X)
    model.fit(-X, y)
    assert not reads
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_the_model_converts_saves_pickles_and_clones(client, tmp_path):
    X, y = problem(300)
    model = DaskTrainer(losses.Ramp(s=-0.5), client=client).fit(cut(X, 100), y)
    plain = model.to_trainer()
    assert type(plain) is Trainer
    with pytest.raises(TypeError, match="to_trainer"):
        save(model, tmp_path / "model.json")
    save(plain, tmp_path / "model.json")
    assert_same_bits(load(tmp_path / "model.json"), model)
    assert_same_bits(pickle.loads(pickle.dumps(model)), model)
    assert clone(model).client is model.client is client


@pytest.mark.parametrize("loss", ["ramp", "square"])
def test_a_class_that_is_written_off_is_named(loss):
    X, y = problem()
    y[::200] = 2
    with pytest.warns(UserWarning, match=r"never predicts the classes \[2\]"):
        DaskTrainer(loss).fit(cut(X, 9_000), y)


def spoiled(array, place, value):
    array = array.astype(np.float64)
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"loss": "auc"}, "'auc' compares pairs of rows"),
        (lambda X, y: {"solver": "dual"}, "all rows in one process"),
        (lambda X, y: {"lam": -1}, "lam must be"),
        (lambda X, y: {"client": "cluster"}, "client must be"),
        (lambda X, y: {"X": spoiled(X, (9_004, 2), np.nan)}, "partition 1, .*NaN, at row 4 and"),
        (lambda X, y: {"X": X[:, 0]}, "two dimensions"),
        (lambda X, y: {"X": X[:0], "y": y[:0]}, "no rows"),
        (lambda X, y: {"y": y[1:]}, "45000 rows, but y has 44999"),
        (lambda X, y: {"y": 0 * y}, "one class"),
        (lambda X, y: {"y": spoiled(y, 7, np.nan)}, "y contains NaN"),
        (lambda X, y: {"y": np.column_stack([y, y])}, "multilabel"),
        (lambda X, y: {"sample_weight": 0 * y}, "zero in every row"),
        (lambda X, y: {"sample_weight": y}, "only one class"),
        (lambda X, y: {"sample_weight": -y}, "negative"),
    ],
)
def test_bad_input_is_named(client, change, message):
    X, y = problem()
    given = {"X": X, "y": y, "sample_weight": None, "client": client} | change(X, y)
    X, y, weights = (given.pop(name) for name in ("X", "y", "sample_weight"))
    with pytest.raises(ValueError, match=message):
        DaskTrainer(**given).fit(cut(X, min(9_000, len(X))), y, weights)


def test_score_refuses_numbers_against_text_labels(client):
    X, y = problem(500)
    model = DaskTrainer("logistic", client=client).fit(cut(X, 100), np.array(["no", "yes"])[y])
    with pytest.raises(ValueError, match="Mix of label input types"):
        model.score(cut(X, 100), y)


@pytest.mark.skipif("tune" not in dask.config.get("optimization"), reason="Dask always tunes")
def test_predictions_on_some_columns_of_parquet_files_become_a_column(tmp_path):
    table, names = frame(*problem(300))
    model = DaskTrainer().fit(table[names[:2]], table.label)
    dd.from_pandas(table, npartitions=6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    marked = lazy.assign(guess=model.predict(lazy[names[:2]]))[["guess", "label"]].compute()
    np.testing.assert_array_equal(marked.guess, model.predict(table[names[:2]]))


@may_collapse
@pytest.mark.parametrize(("loss", "classes"), [("logistic", 2), ("square", 3)])
def test_empty_sparse_columns_are_left_out_of_the_rounds(client, loss, classes, monkeypatch):
    monkeypatch.setattr("quasisecant._trainer.partitions.rows._SAMPLE_ENTRIES", 150_000)
    X, y = problem(classes=classes)
    X[:, 0] += 1e6
    X[:20_000, 1] = 0
    X, places = sparse.csr_matrix(X), np.arange(1, 7) * 100_000
    wide = sparse.csr_matrix((X.data, places[X.indices], X.indptr), (len(y), 2**20))
    model = DaskTrainer(loss, client=client).fit(cut(wide, 0, 20_000), y)
    narrow = DaskTrainer(loss, client=client).fit(cut(X, 0, 20_000), y)
    np.testing.assert_array_equal(model.coef_[:, places], narrow.coef_)
    assert np.count_nonzero(model.coef_) == narrow.coef_.size


def test_a_warm_start_needs_the_order_of_the_columns():
    table, names = frame(*problem(300))
    lazy = dd.from_pandas(table, npartitions=2)
    model = DaskTrainer(warm_start=True).fit(lazy[names], lazy.label)
    for rows in lazy, table:
        with pytest.raises(ValueError, match="x5 stands where x0 stood"):
            model.fit(rows[names[::-1]], rows.label)


@pytest.mark.parametrize("loss", ["logistic", "smoothed_01"])
def test_a_table_with_many_levels_takes_few_rounds(client, loss):
    X, y = one_hot_table(50_000)
    model = DaskTrainer(loss, 1e-5, client=client).fit(cut(X, 20_000), cut(y, 20_000))
    assert model.converged_
    assert model.objective_ == pytest.approx(Trainer(loss, 1e-5).fit(X, y).objective_, rel=1e-3)
    assert model.n_rounds_ < (40 if loss == "logistic" else 120)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "smoothed_01"])
def test_a_sparse_fit_keeps_the_columns_of_the_local_one(loss, classes):
    X, y = problem(classes=classes)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(len(X), 10))])
    signs = {0: 1, 1: 1} if classes == 2 else None
    model = DaskTrainer(loss, 0.01, l1_ratio=0.9, penalty_factor={6: 0}, signs=signs)
    local = clone(model.fit(cut(X, *UNEVEN), y).to_trainer()).fit(X, y)
    assert model.n_rounds_ >= 4
    assert model.objective_ == pytest.approx(local.objective_, rel=1e-4)
    assert model.coef_[:, 6].any()
    np.testing.assert_array_equal(model.coef_.any(axis=0), local.coef_.any(axis=0))
    assert np.mean(model.coef_[:, 7:] == 0) > 0.7


def test_signs_go_by_numbered_names_and_a_selector_keeps_the_other_columns():
    X, y = problem(300, 3)
    sign = -np.sign(Trainer("logistic").fit(X, y).coef_[0, 0])
    lazy = dd.from_pandas(pd.DataFrame(X, columns=[1, 2, 3]), npartitions=2)
    model = DaskTrainer("logistic", l1_ratio=1, signs={1: sign}).fit(lazy, y)
    assert SelectFromModel(model, prefit=True).get_support().tolist() == [False, True, True]
