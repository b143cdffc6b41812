"""`train` in batches. Its limits are lowered, so that a few thousand rows count as large."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quasisecant import Encoder, Trainer, load, train
from quasisecant._encoder import census, sampling
from quasisecant._files import formats, store, text
from quasisecant._serving import evaluation
from quasisecant._trainer.available import Room
from quasisecant._trainer.partitions import mapped
from quasisecant._workflows import batches, finishing, folds
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from tests.support import conic
from tests.support.clusters import two_workers
from tests.support.commands import in_an_empty_folder, records, refusal, run  # noqa: F401

ROWS = 6000
FIXED = {"loss": "logistic", "lam": 1e-3}


each_layout = pytest.mark.parametrize(
    "small_limits", [0, ROWS], indirect=True, ids=["parts", "mapped"]
)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, request):
    for module, name, value in [
        (mapped, "MOST_ROWS", getattr(request, "param", 0)),
        (text, "BLOCK", 20_000),
        (formats, "_PARQUET_ROWS", 700),
        (batches, "ONE_BATCH", 2000),
        (batches, "_SLICE", 700),
        (sampling, "_FEWEST_ROWS", 500),
        (sampling, "_MOST_ROWS", 800),
        (census, "_MANY_LEVELS", 200),
        (finishing, "_ENTRIES", 8000),
        (finishing, "_SAMPLE_ENTRIES", 10_000),
        (folds, "_RARE_UNITS", 50),
    ]:
        monkeypatch.setattr(module, name, value)


def clicks(rows=ROWS, seed=0, users=2000):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=users)
    user = (users ** rng.random(rows)).astype(int) - 1
    colour, size = rng.integers(3, size=rows), rng.normal(size=rows).round(3)
    scores = effects[user] + colour - 1 + 1.5 * size + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "user": [f"U{each}" for each in user],
            "colour": np.array(["red", "green", "blue"])[colour],
            "size": size,
            "label": np.where(scores > 0.5, "yes", "no"),
        }
    )


def written(frame, name="data.csv"):
    frame.to_csv(name, index=False)
    return name


def assert_as_in_memory(model, frame, **options):
    """It is the model that `Trainer` finds for the same features."""
    X, weights = model[0].transform(frame), frame.get("weight")
    exact = Trainer(model[1].loss_, model[1].lam_, tol=1e-9, **options).fit(X, frame.label, weights)
    assert_array_equal(model[1].classes_, exact.classes_)
    if "class_weight" in options:
        weights = weights * compute_sample_weight(options["class_weight"], frame.label)
        if options["class_weight"] == "balanced":
            weights /= weights.groupby(frame.label).transform("sum")
    codes, weights = (
        frame.label.factorize(sort=True)[0],
        weights if weights is None else weights.to_numpy(),
    )
    value = conic.value(exact, X, codes, weights, model[1].coef_, model[1].intercept_)
    assert value == pytest.approx(exact.objective_, rel=1e-5)


@each_layout
def test_it_gives_the_levels_and_the_model_of_a_fit_in_memory():
    frame = clicks()
    report = run("train", written(frame), "--loss=logistic", "-o", "model.json").stderr
    assert f"Read {ROWS:,} labelled rows" in report
    model = load("model.json")
    expected = Encoder().fit(frame[["user", "colour"]]).get_feature_names_out()
    assert_array_equal(model[0].get_feature_names_out()[: len(expected)], expected)
    assert_as_in_memory(model, frame)


@pytest.mark.parametrize(
    "options",
    [{"class_weight": "balanced"}, {"class_weight": {"yes": 3}}, {"l1_ratio": 0.5}],
    ids=str,
)
@pytest.mark.parametrize("classes", [2, 3])
@each_layout
def test_weights_and_penalties_count_as_in_memory(classes, options):
    frame = clicks().assign(weight=np.arange(ROWS) % 3)
    frame.loc[(frame["size"] > 1) & (classes > 2), "label"] = "big"
    model = train(written(frame), "label", weight="weight", loss="logistic", **options)
    assert_as_in_memory(model, frame, **options)


def split(frame, write, suffix):
    Path("parts").mkdir()
    for number, rows in zip((2, 10, 11), np.array_split(np.arange(len(frame)), 3), strict=True):
        write(frame.iloc[rows], f"parts/part-{number}.{suffix}")
    Path("parts/_SUCCESS").touch()
    return "parts"


def as_lines(frame, name):
    frame.to_json(name, orient="records", lines=True)
    return name


SOURCES = {
    "gzip": lambda frame: written(frame, "data.csv.gz"),
    "json lines": lambda frame: as_lines(frame, "data.jsonl"),
    "parquet": lambda frame: frame.to_parquet("data.parquet") or "data.parquet",
    "csv folder": lambda frame: split(frame, written, "csv"),
    "parquet folder": lambda frame: split(frame, pd.DataFrame.to_parquet, "parquet"),
    "files in another order of columns": lambda frame: [
        written(frame[:100], "a.csv"),
        written(frame[100:].iloc[:, ::-1], "b.csv"),
    ],
    "frame": lambda frame: frame,
    "dataset": lambda frame: pyarrow.dataset.dataset(split(frame, pd.DataFrame.to_parquet, "pq")),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=4),
}


@pytest.mark.parametrize("is_large", [True, False])
@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_that_model(kind, is_large):
    frame = clicks(ROWS if is_large else 900, users=100)
    model = train(SOURCES[kind](frame), **FIXED)
    users = frame.user.value_counts()
    assert len(model[0].get_feature_names_out()) == (users > 1).sum() + (users == 1).any() + 3 + 12
    assert_as_in_memory(model, frame)


def test_a_dask_frame_is_encoded_and_fitted_on_the_workers():
    frame = clicks()
    with two_workers() as client, client.as_current():
        with distributed.get_task_stream(client) as stream:
            model = train(dd.from_pandas(frame, npartitions=4), **FIXED)
        names = {str(task["key"]).split("-")[0] for task in stream.data}
    assert {"_part", "answer"} <= names
    assert_as_in_memory(model, frame)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_standard_input_is_read_once(kind):
    frame = clicks()
    content = frame.to_csv(index=False) if kind == "csv" else frame.to_parquet()
    run("train", "-", "--format", kind, "--lam", 1e-3, "--loss=logistic", "-om", stdin=content)
    assert_as_in_memory(load("m"), frame)


def test_libsvm_text_gives_the_model_of_a_small_file(monkeypatch):
    frame = clicks()
    lines = [
        f"{'+1' if y == 'yes' else '-1'} 2:{size} {10 + int(user[1:])}:3\n"
        for user, _, size, y in frame.itertuples(index=False)
    ]
    with gzip.open("data.gz", "wt") as file:
        file.writelines([*lines, "1 0:5 2:1\n"])
    streamed = train("data.gz", **FIXED)
    monkeypatch.setattr(batches, "ONE_BATCH", 10**6)
    small = train("data.gz", **FIXED)
    assert streamed[1].classes_.tolist() == ["-1", "+1"]
    assert streamed[0].index_base == 0
    assert_array_equal(streamed[0].scales_, small[0].scales_)
    assert_allclose(streamed[1].coef_, small[1].coef_, atol=0.02)


@pytest.mark.parametrize("options", [{}, {"loss": "ramp"}, {"scoring": "roc_auc"}], ids=str)
def test_a_sorted_file_gives_as_good_a_model_as_a_shuffled_one(options, monkeypatch):
    frame, test = clicks(), clicks(seed=1)
    orders = frame, frame.sort_values("label"), frame.sort_values("size")
    models = [train(written(each), min_frequency=3, **options) for each in orders]
    monkeypatch.setattr(batches, "ONE_BATCH", ROWS)
    models.append(train(frame, min_frequency=3, **options))
    *streamed, in_memory = (roc_auc_score(test.label, m.decision_function(test)) for m in models)
    assert min(streamed) > max(in_memory, streamed[0]) - 0.01


@pytest.mark.filterwarnings("ignore:.*never predicts")
def test_what_first_appears_in_the_last_rows_is_learned():
    frame = clicks(users=50).assign(note=None, flag=0.0, last=1.0)
    frame.loc[ROWS - 2 :, ["colour", "size", "note", "flag"]] = "pink", np.nan, "odd", 1e6
    frame.loc[ROWS - 2 :, "label"] = "new"
    model = train(written(frame), "label", **FIXED)
    assert {"colour=pink", "size is missing", "note=odd"} <= {*model[0].get_feature_names_out()}
    assert model[1].classes_.tolist() == ["new", "no", "yes"]
    assert abs(model[0].transform(frame)).max() < 100
    assert_as_in_memory(model, frame)


def test_a_key_that_only_late_records_have_is_a_column():
    rows = clicks().to_dict("records")
    for row in rows[-20:]:
        row["extra"] = "x"
    Path("data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "extra=x" in train("data.jsonl", "label", **FIXED)[0].get_feature_names_out()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("U1,red,oops,no", "row 6001, column 'size': 'oops' is not a number"),
        ("U1,red,1", "line 6002 has 3 cells"),
        ("U1,red,1,NO", "'NO' (row 6001) and 'no'"),
    ],
)
def test_a_fault_in_the_last_line_is_named_as_in_a_small_file(line, message):
    Path("data.csv").write_text(clicks().to_csv(index=False) + line)
    assert message in refusal("train", "data.csv")


def test_an_error_names_the_row_of_a_sample_and_its_file():
    frame = clicks().astype({"size": object})
    frame.loc[3000::5, "size"] = "oops"
    said = refusal("train", written(frame[:2000], "a.csv"), written(frame[2000:], "b.csv"))
    assert " of 'b.csv', column 'size'" in said
    assert frame["size"][2000 + int(said.split()[1]) - 1] == "oops"
    assert "in 'b.csv', the columns are" in refusal(
        "train", "a.csv", written(frame.drop(columns="colour"), "b.csv")
    )
    assert "one format" in refusal("train", "a.csv", as_lines(frame, "c.jsonl"))
    assert "twice" in refusal("train", "a.csv", "a.csv")


@pytest.mark.filterwarnings("ignore:.*unseen in training")
@each_layout
def test_rows_without_a_label_are_counted_and_left_out():
    frame = clicks(users=50)
    frame.loc[4000:, ["label", "colour"]] = None, "unlabelled"
    with pytest.warns(UserWarning, match="want of a label: 2,000, the first is row 4001"):
        model = train(written(frame), **FIXED)
    assert "colour=unlabelled" not in model[0].get_feature_names_out()
    assert_as_in_memory(model, frame[:4000])


@pytest.mark.parametrize("together", ["group", "copies"])
def test_related_rows_are_held_out_together(together):
    """A row's label can be learned only from its relatives."""
    rng = np.random.default_rng(0)
    families = (
        pd.DataFrame(rng.integers(300, size=(1500, 6))).add_prefix("c").map("level {}".format)
    )
    frame = families.assign(family=range(1500), y=rng.integers(2, size=1500)).loc[
        np.arange(ROWS) % 1500
    ]
    options = ["--ignore=family"]
    if together == "group":
        frame, options = frame.assign(noise=rng.random(ROWS)), ["--group=family"]
    report = run("train", written(frame), "--target=y", "--loss=logistic", "--lam=1e-4", *options)
    assert float(report.stderr.split("AUC ")[1].split()[0]) < 0.6


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_a_rare_class_in_few_groups_is_on_both_sides(first):
    rng, groups = np.random.default_rng(0), np.arange(ROWS) // 60
    y = np.isin(groups, [3, 40, 77])
    frame = pd.DataFrame({"x": rng.normal(size=ROWS) + 3 * y, "g": groups + first, "y": y})
    model = train(frame, "y", group="g", loss="logistic", curves=False)
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(0.03, rel=0.4)
    with pytest.raises(ValueError, match="two classes on both sides"):
        train(frame.assign(y=groups == 3), "y", group="g", curves=False, **FIXED)


@pytest.mark.parametrize("value", [3, 4, 5, 6])
def test_a_class_of_copies_is_not_held_out_whole(value):
    X = np.random.default_rng(0).normal(size=(ROWS, 4))
    X[:100] = value
    frame = pd.DataFrame(X).add_prefix("x").assign(label=np.arange(ROWS) < 100)
    assert train(frame, **FIXED).score(frame, frame.label) > 0.999


def test_the_levels_and_their_counting_stay_bounded(monkeypatch):
    monkeypatch.setattr(census, "_MOST_WEIGHTS", 200)
    monkeypatch.setattr(census, "_LEVEL_BYTES", 15_000)
    frame = clicks(20_000, users=20_000).assign(id=[f"id{i}" for i in range(20_000)])
    names = train(written(frame), "label", **FIXED)[0].get_feature_names_out()
    assert 100 < len(names) <= 202
    assert {"user=u0", "user is rare"} <= {*names}
    assert not any(name.startswith("id") for name in names)


@each_layout
def test_dense_rows_give_the_model_of_a_fit_in_memory():
    frame = clicks().drop(columns="user")
    frame.loc[7, "size"] = 1e60  # Too large for float32.
    frame.loc[7, "label"] = "yes"
    assert_as_in_memory(train(frame, **FIXED), frame)


def test_threads_change_no_bit(monkeypatch):
    files = []
    for count in 1, 5:
        monkeypatch.setattr(batches, "thread_count", lambda _, count=count: count)
        files.append(run("train", written(clicks())).stdout)
    assert files[0] == files[1]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_explained(monkeypatch):
    monkeypatch.setattr(store.tempfile, "TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: SIM115
    said = refusal("train", written(clicks()), "-o", "model.json")
    assert "No space left" in said
    assert "TMPDIR" in said
    assert os.listdir() == ["data.csv"]


INTERRUPTED = """
import os, sys
from quasisecant._cli.commands import main
from quasisecant._trainer.partitions import mapped, partition
from quasisecant._workflows import batches
batches.ONE_BATCH = mapped.MOST_ROWS = 100
answer, number = partition.answer, int(sys.argv.pop())
def signalling(*args, **options):
    partition.answer = answer
    os.kill(os.getpid(), number)
    return answer(*args, **options)
partition.answer = signalling
main()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_cleanly_and_leaves_no_file(number, status):
    words = ["train", written(clicks()), "--lam=0.01", "--loss=logistic", "-om", str(int(number))]
    Path("scratch").mkdir()
    ended = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, *words],
        env=os.environ | {"TMPDIR": "scratch"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.returncode == status
    assert "Traceback" not in ended.stderr
    assert sorted(map(str, Path().rglob("*"))) == ["data.csv", "scratch"]


def test_an_audit_says_what_it_needs_before_it_reads_on(monkeypatch):
    monkeypatch.setattr(batches, "_WORTH_SAYING", 1000)
    name = written(clicks(2000))
    assert "holds all rows at once, and needs about" in run("audit", name, "--lam=0.01").stderr
    monkeypatch.setattr(batches, "shortfall", lambda _: Room(0, "on this machine"))
    Path(name).write_text(Path(name).read_text() + "a bad line")
    assert "is available on this machine" in refusal("audit", name)


def test_evaluate_and_predict_take_several_files_in_bounded_memory(monkeypatch):
    frame = clicks()
    run("train", written(frame), "--loss=logistic", "--lam=0.001", "-om")
    exact = {
        row["metric"]: float(row["value"]) for row in records(run("evaluate", "m", "data.csv"))
    }
    files = written(frame[:2500], "a.csv"), written(frame[2500:], "b.csv")
    assert run("predict", "m", *files).stdout == run("predict", "m", "data.csv").stdout
    monkeypatch.setattr(evaluation, "_MOST_VALUES", 2000)
    rounded = {row["metric"]: float(row["value"]) for row in records(run("evaluate", "m", *files))}
    assert rounded["rows"] == ROWS
    for name in "auc", "log_loss", "best_f1":
        assert rounded[name] == pytest.approx(exact[name], abs=2e-3)
