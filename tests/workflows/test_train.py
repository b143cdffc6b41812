"""The function `train` gives the model of the command, from a file or a frame."""

import pandas as pd
import polars as pl
import pytest
import quasisecant
from numpy.testing import assert_array_equal
from quasisecant import Encoder, Relabeler, load

from tests.support.commands import in_an_empty_folder, run, table, text, write  # noqa: F401

QUICK = {"loss": "logistic", "lam": 0.01}


@pytest.mark.parametrize("read", [str, pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        (
            {"loss": "hinge", "lam": 0.1, "ignore": "age"},
            ["--loss=hinge", "--lam=0.1", "--ignore=age"],
        ),
        ({"text": ["colour"], "weight": "age"}, ["--text=colour", "--weight=age"]),
        ({"relabel": True, "class_weight": {"no": 2}}, ["--relabel", "--class-weight=no=2"]),
    ],
)
def test_it_gives_the_pipeline_of_the_command(read, options, flags, capsys):
    run("train", write(table()), "--target=y", *flags, "-o", "model.json")
    model, expected = quasisecant.train(read("data.csv"), "y", **options), load("model.json")
    assert type(model[-1]) is type(expected[-1])
    assert_array_equal(model[-1].coef_, expected[-1].coef_)
    assert_array_equal(model.classes_, expected.classes_)
    assert capsys.readouterr() == ("", "")


def test_it_takes_the_options_of_reading_and_can_report(capsys):
    write("A title\n" + text(table(), delimiter="|"), "data.txt")
    quasisecant.train("data.txt", format="csv", sep="|", skip=1, verbose=True, **QUICK)
    assert "Read 60 labelled rows" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [(2, 10), (False, True)])
def test_a_frames_labels_keep_their_type(labels):
    frame = pd.read_csv(write(table(labels=labels)))
    model = quasisecant.train(frame, "y", class_weight={labels[0]: 2}, **QUICK)
    assert model.classes_.dtype == frame["y"].dtype
    assert model.score(frame, frame["y"]) == 1
    assert model[-1].class_weight == {labels[0]: 2}


def test_columns_and_classes_may_be_named_by_numbers():
    frame = pd.read_csv(write(table(labels=(0.0, 1.0)))).set_axis(range(4), axis=1)
    model = quasisecant.train(frame, 3, classes=[2], class_weight={1: 2}, **QUICK)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(frame, frame[3]) == 1


def test_votes_alone_train_a_relabeler():
    frame = pd.read_csv(write(table())).assign(z=lambda frame: frame["y"])
    assert isinstance(quasisecant.train(frame, votes=["y", "z"])[-1], Relabeler)


def test_bad_options_are_refused_by_name():
    frame = pd.read_csv(write(table()))
    with pytest.raises(TypeError, match="no option 'lambda_'"):
        quasisecant.train(frame, "y", lambda_=1)
    with pytest.raises(ValueError, match="sep is for reading a file"):
        quasisecant.train(frame, "y", sep=";")
    with pytest.raises(ValueError, match="target takes one name, not a Series"):
        quasisecant.train(frame, frame["y"])
    with pytest.raises(ValueError, match="lam must be a number"):
        quasisecant.train(frame, "y", lam="best")
    with pytest.raises(ValueError, match="date_order must be one of"):
        quasisecant.train("data.csv", "y", date_order="dayfirst")


def test_an_encoder_advises_no_flag():
    words = Encoder().fit(pd.DataFrame({"n": range(9)})).kinds_["n"]
    assert words == "number; it counts the rows, so ignore it if it is an id"
