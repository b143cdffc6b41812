"""Public files go through the command line as they are."""

import pytest

from tests.support.commands import in_an_empty_folder, records, refusal, run, train  # noqa: F401
from tests.support.datasets import FOLDER


def public(name):
    if not (path := FOLDER / name).exists():
        pytest.skip(f"the public data set {path} is absent")
    return path


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("tables/bank.csv", 4521, []),
        ("tables/winequality-red.csv", 1599, []),
        ("tables/adult-train.csv", 8000, ["--no-header"]),
        ("tables/adult-test.csv", 4000, ["--no-header"]),
        ("tables/mammography.csv", 11183, ["--no-header"]),
        ("svmlight/heart_scale", 270, []),
        ("svmlight/a1a.t", 3000, []),
        ("svmlight/a9a.gz", 48842, []),
    ],
)
def test_a_file_trains_on_all_of_its_rows(name, rows, options):
    if options:
        assert "--no-header" in refusal("train", public(name))
    assert f"Read {rows:,} labelled rows" in train(public(name), *options)


def test_the_adult_test_file_is_predicted_but_its_labels_are_refused():
    train(public("tables/adult-train.csv"), "--no-header")
    assert len(records(run("predict", "model.json", public("tables/adult-test.csv")))) == 4000
    message = refusal("evaluate", "model.json", public("tables/adult-test.csv"))
    assert "'>50K.'" in message
    assert "'>50K'" in message


def test_a1a_scores_on_its_wider_test_file():
    train(public("svmlight/a1a"))
    scores = records(run("evaluate", "model.json", public("svmlight/a1a.t")))
    assert float({each["metric"]: each["value"] for each in scores}["accuracy"]) > 0.8
