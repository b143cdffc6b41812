"""Rows of a shuffled Dask frame keep their labels, or the fit is refused."""

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from quasisecant import Trainer
from quasisecant.dask import DaskTrainer

from tests.support.clusters import problem, two_workers

NAMES = ["a", "b"]
LOOKUP = pd.DataFrame({"key": np.arange(31), "other": 1.0})


@pytest.fixture(scope="module")
def workers():
    with two_workers() as client:
        yield client


@pytest.fixture(params=["disk", "p2p"])
def client(request):
    client = request.getfixturevalue("workers") if request.param == "p2p" else None
    with dask.config.set({"dataframe.shuffle.method": request.param, "scheduler": client}):
        yield client


def table(rows=600):
    X, y = problem(rows, 2)
    return pd.DataFrame(X, columns=NAMES).assign(y=y, w=1.0 + y, key=np.arange(rows) % 31)


def lazy(rows=600):
    return dd.from_pandas(table(rows), npartitions=3)


def assert_model_of(rows, given, client):
    X, y, w = rows[NAMES].to_numpy(), rows.y, rows.w
    expected = Trainer("logistic").fit(X, y, w)
    model = DaskTrainer("logistic", client=client).fit(*given)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-5)
    assert model.score(*given) == pytest.approx(expected.score(X, y, w), abs=2e-3)


def columns(frame):
    return frame[NAMES], frame.y, frame.w


def slices(frame):
    array = frame[[*NAMES, "y", "w"]].to_dask_array(lengths=True)
    return array[:, :2], array[:, 2], array[:, 3]


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(LOOKUP, 3), on="key", broadcast=False),
    "set_index": lambda frame: frame.set_index("key"),
}
SAFE = {
    "columns": columns,
    "arithmetic": lambda f: (f[NAMES] * 2 / 2, f.y > 0, f.w / f.w.mean()),
    "filtered apart": lambda f: (f[f.w > 0][NAMES], f.y[f.a < 99], f.w),
    "repartitioned": lambda f: [each.repartition(npartitions=2) for each in columns(f)],
    "slices": slices,
    "persisted first": lambda f: [each.values for each in columns(f.persist())],
}
UNSAFE = {
    "values": lambda f: (f[NAMES].values, f.y.values),
    "lengths": lambda f: [each.to_dask_array(lengths=True) + 0 for each in columns(f)],
    "mixed": lambda f: (f[NAMES], f.y, f.w.values),
    "other partitions": lambda f: (f[NAMES], f.y.repartition(npartitions=2)),
    "labels in memory": lambda f: (f[NAMES], table().y),
    "only X persisted": lambda f: (f[NAMES].persist(), f.y),
}


@pytest.mark.parametrize(
    ("reordering", "spelling"),
    [*(("shuffle", name) for name in SAFE), ("merge", "columns"), ("set_index", "arithmetic")],
)
def test_one_run_of_a_shuffle_gives_the_model_in_memory(client, reordering, spelling):
    assert_model_of(table(), SAFE[spelling](REORDERINGS[reordering](lazy())), client)


@pytest.mark.parametrize(
    ("reordering", "spelling"),
    [*(("shuffle", name) for name in UNSAFE), ("merge", "values"), ("set_index", "values")],
)
def test_separate_runs_of_a_shuffle_are_refused(client, reordering, spelling):
    given = UNSAFE[spelling](REORDERINGS[reordering](lazy()))
    model = DaskTrainer("logistic", client=client).fit(*columns(lazy()))
    if not isinstance(given[0], dd.DataFrame):
        del model.feature_names_in_
    for method in model.fit, model.score:
        with pytest.raises(ValueError, match="cannot be matched"):
            method(*given)


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_labels_may_be_a_frame_of_one_column():
    frame = lazy().shuffle("key")
    assert_model_of(table(), (frame[NAMES], frame[["y"]], frame.w), None)


def test_orders_that_repeat_work_as_arrays():
    frame = lazy().shuffle("key", shuffle_method="tasks").sample(frac=0.8)
    assert_model_of(frame.compute(), [each.values for each in columns(frame)], None)


def test_a_summary_that_needs_a_shuffle_moves_no_row():
    frame = lazy()
    assert_model_of(table(), (frame[NAMES], frame.y, frame.w * frame.key.nunique()), None)


def test_parts_that_were_persisted_apart_are_refused_or_warned_of(client):
    merged, plain = REORDERINGS["merge"](lazy()), lazy()
    with pytest.raises((ValueError, UserWarning), match=r"cannot be matched|persisted apart"):
        DaskTrainer(client=client).fit(merged[NAMES].persist(), merged.y.persist())
    indexed = REORDERINGS["set_index"](lazy())
    with pytest.raises(ValueError, match="cannot be matched"):
        DaskTrainer(client=client).fit(indexed[NAMES].persist(), indexed.y.persist())
    assert_model_of(table(), [each.persist() for each in columns(plain)], client)
    with pytest.warns(UserWarning, match="persisted apart"):
        assert_model_of(table(), [each.values.persist() for each in columns(plain)], client)


def test_an_index_in_another_order_is_refused():
    backwards = lazy().map_partitions(lambda rows: rows[::-1], clear_divisions=True)
    with pytest.raises(ValueError, match="cannot be matched"):
        DaskTrainer().fit(lazy()[NAMES].persist(), backwards.y.persist())


def test_rows_drawn_anew_in_each_run_are_drawn_once_or_refused(tmp_path):
    drawn = []

    def draw(rows):
        drawn.append(rows.sample(frac=0.9))
        return drawn[-1]

    frame = lazy(30_000).map_partitions(draw, meta=table(31)[:0])
    with dask.config.set({"temporary-directory": tmp_path}):
        model = DaskTrainer("logistic", 1e-3).fit(*columns(frame))
    expected = Trainer("logistic", 1e-3).fit(*columns(pd.concat(drawn[-3:])))
    assert model.n_rounds_ > 4
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-5)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="cannot be matched"):
        model.fit(frame[NAMES].values, frame.y.values)


def shuffled(index="unique"):
    labels = {
        "unique": np.arange(600),
        "gaps": np.arange(600) * 3,
        "text": [f"row {number}" for number in range(600)],
        "repeated": np.arange(600) % 50,
    }
    return table().set_axis(labels[index]).sample(frac=1, random_state=0)


LEFT_OUTSIDE = {
    "Series": lambda f, rows: (f[NAMES], rows.y),
    "DataFrame": lambda f, rows: (f[NAMES], rows[["y"]]),
    "NumPy": lambda f, rows: (f[NAMES] * 2, rows.y.to_numpy()),
    "Dask array": lambda f, rows: (f[NAMES], da.from_array(rows.y.to_numpy())),
    "weights": lambda f, rows: (f[NAMES], f.y, rows.w),
    "list of weights": lambda f, rows: (f[NAMES], f.y, rows.w.tolist()),
    "lazy": lambda f, rows: (f[NAMES], dd.from_pandas(rows.y, f.npartitions, sort=False)),
    "persisted": lambda f, rows: (f[NAMES].persist(), rows.y),
    "X as an array": lambda f, rows: (f[NAMES].values, rows.y),
    "X in memory": lambda f, rows: (rows[NAMES], f.y),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("index", ["unique", "text", "repeated"])
@pytest.mark.parametrize("spelling", LEFT_OUTSIDE)
def test_what_from_pandas_did_not_sort_with_the_frame_is_refused(spelling, index, partitions):
    rows = shuffled(index)
    given = LEFT_OUTSIDE[spelling](dd.from_pandas(rows, partitions), rows)
    model = DaskTrainer("logistic").fit(rows[NAMES], rows.y)
    for method in model.fit, model.score:
        with pytest.raises(ValueError, match=r"cannot be matched.*sort=False"):
            method(*given)


@pytest.mark.parametrize("index", ["unique", "text", "repeated"])
def test_a_shuffled_frame_trains_when_its_labels_keep_its_order(client, index):
    rows = shuffled(index)
    frame, unsorted = dd.from_pandas(rows, 4), dd.from_pandas(rows, 4, sort=False)
    for given in (
        columns(frame),
        (frame[NAMES], frame.y.values, dd.from_pandas(rows.w, 3)),
        (unsorted[NAMES], rows.y, rows.w.to_numpy()),
    ):
        assert_model_of(rows, given, client)


def test_labels_sorted_apart_need_the_same_index_without_repeats():
    rows, repeats = shuffled("gaps"), shuffled("repeated")
    X = dd.from_pandas(rows[NAMES], 4)
    assert_model_of(rows, (X, rows.y.sort_index(), rows.w.sort_index()), None)
    with pytest.raises(ValueError, match="has sorted one"):
        DaskTrainer().fit(X, rows.y.reset_index(drop=True))
    with pytest.raises(ValueError, match="repeats values"):
        DaskTrainer().fit(dd.from_pandas(repeats[NAMES], 4), repeats.y.sort_index(kind="stable"))


def test_files_are_matched_by_position_unless_their_index_disagrees(tmp_path):
    rows = shuffled()
    dd.from_pandas(rows, 3, sort=False).to_csv(tmp_path / "*.csv", index=False)
    assert_model_of(rows, (dd.read_csv(tmp_path / "*.csv")[NAMES], rows.y, rows.w), None)
    dd.from_pandas(rows, 3).to_parquet(tmp_path / "sorted")
    with pytest.raises(ValueError, match="one index in two orders"):
        DaskTrainer().fit(dd.read_parquet(tmp_path / "sorted")[NAMES], rows.y)
