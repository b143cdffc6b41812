"""Votes as crowd platforms export them, and rows that belong together."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quasisecant import load

from tests.support.commands import QUICK, in_an_empty_folder, refusal, run  # noqa: F401
from tests.support.tickets import tickets

LONG = "--item=task", "--annotator=worker", "--target=answer"


@pytest.fixture
def long():
    """Three of five workers vote on each ticket, and a fifth of the votes are random."""
    rng, frame = np.random.default_rng(0), tickets(150)
    votes = frame.loc[frame.index.repeat(3)].rename_axis("task").reset_index()
    votes["worker"] = [f"worker_{n}" for _ in range(150) for n in rng.permutation(5)[:3]]
    votes["answer"] = votes["gold"].where(rng.random(450) < 0.8, rng.permutation(votes["gold"]))
    votes["seconds"] = rng.integers(5, 99, 450)
    return votes.drop(columns=["team", "gold"])


def saved(frame, name="data.csv"):
    frame.to_csv(name, index=False)
    return name


def test_a_row_for_each_vote_gives_the_model_of_a_column_for_each_annotator(long):
    wide = long.pivot(index=["task", "text"], columns="worker", values="answer").reset_index()
    run("train", saved(wide.drop(columns="task")), "--votes=worker_*", "-o", "wide.json")
    report = run("train", saved(long), *LONG, "-o", "long.json").stderr
    assert "Read 450 votes by 5 annotators on 150 items." in report
    assert re.search(r"seconds +left out: it differs between the votes", report)
    assert_allclose(load("long.json")[-1].coef_, load("wide.json")[-1].coef_, atol=1e-4)


def test_items_go_through_the_loop_in_any_order(long):
    long = long.sample(frac=1, random_state=0, ignore_index=True).assign(reward="$0.05")
    run("audit", saved(long), *LONG, "--verify", 20, "-o", "check.csv")
    check = pd.read_csv("check.csv").assign(verified="billing")
    assert check["task"].is_unique
    run("audit", "data.csv", *LONG, "--verified", saved(check, "check.csv"), "--corrected=all.csv")
    found = pd.read_csv("all.csv")
    assert (found.groupby("task")["suggested"].nunique() == 1).all()
    assert found.loc[found["task"].isin(check["task"]), "suggested"].tolist() == ["billing"] * 60


@pytest.mark.parametrize("content", ["text", "numbers"])
def test_items_that_repeat_get_a_warning_and_groups_keep_them_apart(long, content):
    rng = np.random.default_rng(1)
    long["answer"] = rng.choice(["no", "yes"], 150)[long["task"]]
    if content == "numbers":
        long = long.drop(columns="text").assign(**{n: rng.random(150)[long["task"]] for n in "abc"})
    options = saved(long), "--target=answer", *QUICK
    assert "repeat, as items do" in run("train", *options).stderr
    report = run("train", *options, "--group=task").stderr
    assert "repeat, as items do" not in report
    assert float(re.search(r"accuracy: ([\d.]+)%", report)[1]) < 62
    assert (
        "each group stay in one fold"
        in run("compare", *options[:2], "--group=task", "--loss=square").stderr
    )


def test_minus_one_is_named_and_can_be_declared_no_vote():
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    votes = {f"r{n}": np.where(rng.random(200) < 0.7, truth, -1) for n in range(3)}
    options = (
        saved(pd.DataFrame({"x": rng.normal(3 * truth), **votes})),
        "--votes=r?",
        "-o",
        "m.json",
    )
    assert "give --missing-label=-1" in run("train", *options).stderr
    assert "--missing-label" not in run("train", *options, "--class=-1").stderr
    run("train", *options, "--missing-label", "-1")
    assert load("m.json").classes_.tolist() == ["0", "1"]


def test_wrong_calls_name_their_cause(long):
    assert "go together" in refusal("train", saved(long), "--item=task", status=2)
    assert "no column fits 'rater*'" in refusal("train", "data.csv", "--votes=rater*")
    copy = saved(long.assign(kind=long["answer"]), "copy.csv")
    assert "cannot be judged" in refusal("train", copy, "--target=answer", "--group=kind")
    long.loc[7, "worker"] = None
    assert "row 8, column 'worker': the annotator is missing" in refusal(
        "train", saved(long), *LONG
    )
