"""Formats, quoting, batches, and the faults that real exports have."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from quasisecant._files import text as text_files

from tests.support.commands import (
    QUICK,
    column,
    in_an_empty_folder,  # noqa: F401
    libsvm,
    records,
    refusal,
    run,
    table,
    text,
    train,
    with_column,
    write,
)

CLEAN = text(table())


def frame():
    return pd.read_csv(write(CLEAN, "clean.csv"))


def weights(path, *options, **keywords):
    return json.loads(run("train", path, *QUICK, *options, **keywords).stdout)["fitted"]["coef"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK", 100)


def test_too_many_columns_are_refused():
    assert "limit is 100,000" in refusal("train", write("a," * 100_000 + "y\n"))


def test_a_workbook_and_json_lines_give_the_clean_model():
    expected = weights(write(CLEAN))
    frame().to_json("data.jsonl", orient="records", lines=True)
    with pd.ExcelWriter("data.xlsx") as workbook:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(workbook, sheet_name="Notes")
        frame().to_excel(workbook, sheet_name="Rows", index=False, startrow=2, startcol=1)
    assert weights("data.jsonl") == weights("data.xlsx", "--sheet", "Rows") == expected
    assert "['Notes', 'Rows']" in refusal("train", "data.xlsx", "--sheet", "Other")
    assert "--sheet is for excel" in refusal("train", "data.csv", "--sheet", "Rows")
    assert "as a workbook" in refusal("train", write(CLEAN, "text.xlsx"))
    assert "line 3 is not a JSON object" in refusal("train", write("{}\n\n[1]\n", "data.jsonl"))


def test_json_lines_may_leave_out_keys_and_hold_what_python_writes():
    rows = frame().astype(object)
    rows.loc[[0, 1], "age"], rows.loc[5, "size"] = None, np.nan
    rows.loc[9, "colour"] = "cut \\ud83d"
    lines = [{k: v for k, v in row.items() if v is not None} for row in rows.to_dict("records")]
    lines[9]["colour"] = "cut \ud83d"
    write("\n".join(map(json.dumps, lines)), "data.jsonl")
    assert weights("data.jsonl") == weights(write(rows.to_csv(index=False)))


def test_an_output_that_is_named_for_another_format_gets_a_warning():
    train(write(CLEAN))
    assert "plain CSV" in run("predict", "model.json", "data.csv", "-o", "out.ods").stderr


def test_parquet_comes_from_standard_input_or_a_folder_in_the_order_of_its_parts():
    expected, rows = weights(write(CLEAN)), frame()
    assert weights("-", "--format", "parquet", stdin=rows.to_parquet()) == expected
    os.mkdir("parts")
    for part in range(12):
        rows[5 * part : 5 * part + 5].to_parquet(f"parts/part.{part}.parquet")
    train("parts")
    assert (
        run("predict", "model.json", "parts").stdout
        == run("predict", "model.json", "data.csv").stdout
    )
    assert "overwrite" in refusal(
        "predict", "model.json", "parts", "-o", "parts/part.0.parquet", status=2
    )


def test_predictions_are_typed_parquet_if_the_name_says_so():
    train(write(table(labels=("no", "=yes"))))
    frame().to_parquet("data.parquet")
    run("predict", "model.json", "data.parquet", "--keep", "age", "-o", "out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found["prediction"].tolist() == ["=yes", "no", "no"] * 20
    assert found["age"].equals(frame()["age"])
    assert found["score"].tolist() == list(
        map(float, column(run("predict", "model.json", "data.csv"), "score"))
    )


def test_vectors_come_from_lists_or_their_text():
    vectors = np.random.default_rng(0).normal(size=(60, 4)).round(3).tolist()
    rows = pd.DataFrame({"vector": vectors, "y": frame()["y"]})
    rows.to_parquet("data.parquet")
    rows.to_csv("data.csv", index=False)
    assert "vector of 4 numbers" in train("data.parquet")
    assert weights("data.csv") == weights("data.parquet")


@pytest.mark.parametrize("name", [None, "key"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_saved_index_is_neither_a_feature_nor_the_target(kind, name):
    index = pd.Index(np.random.default_rng(0).permutation(100)[:60], name=name)
    getattr(frame().set_index(index), f"to_{kind}")(path := f"indexed.{kind}")
    assert re.search(r"left out: [\w ]*index", train(path))
    assert weights(path) == weights("clean.csv")


def test_an_index_that_was_reset_before_saving_is_no_feature():
    assert weights(write(frame().reset_index().to_csv())) == weights("clean.csv")


def test_an_index_can_be_kept_as_a_number():
    assert "year number" in train(write(with_column(table(), "year", str)), "--number", "year")


def test_a_total_row_is_named():
    assert "row 61 is the only row of the class 'Total'" in train(
        write(CLEAN + "400,2400,,Total\n")
    )


def test_the_order_of_dates_can_be_given():
    write(with_column(table(), "day", lambda i: f"{1 + i % 12}/{1 + i // 12}/2024"))
    assert "Give --date-order" in train("data.csv")
    assert "day date, day first" in train("data.csv", "--date-order", "day-first")
    assert run("predict", "model.json", "data.csv").stderr == ""


def test_copies_stay_in_one_fold_and_chance_is_called_chance():
    rng = np.random.default_rng(1)
    rows = np.tile(np.column_stack([rng.normal(size=(80, 60)).round(2), np.arange(80) % 2]), (3, 1))
    np.savetxt("data.csv", rows, "%g", ",")
    report = train("data.csv", "--no-header")
    assert "160 rows repeat an earlier one. Copies stay in one fold." in report
    assert float(re.search(r"accuracy: ([\d.]+)%", report)[1]) < 65


@pytest.mark.parametrize("command", ["train", "audit"])
def test_a_model_no_better_than_guessing_gets_a_warning(command):
    assert "guessing, so" not in run(command, write(table())).stderr
    assert "not clearly better than guessing" in run(command, "data.csv", "--ignore", "size").stderr


def test_rows_that_one_category_decides_are_not_copies():
    write([["shop", "y"], *([f"shop{i % 40}", "ab"[i % 2]] for i in range(400))])
    assert "accuracy: 100.00%" in train("data.csv")


def test_libsvm_indices_may_come_in_any_order():
    swapped = re.sub(r"(\S+:\S+) (\S+:\S+)", r"qid:1 \2 \1 # a comment", libsvm())
    assert weights(write(swapped, "swapped")) == weights(write(libsvm(), "sorted"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("+1 1:2 1:3", "index 1: it occurs twice"),
        ("+1 1:x", "index 1: 'x' is not a finite number"),
        ("+1 7", "'7' is not an index:value pair"),
        ("+1 -1:2", "'-1' is not an index"),
        ("yes 1:2", "'yes' is not a numeric label"),
    ],
)
def test_a_bad_libsvm_line_is_named_with_its_cause(line, cause, small_blocks):
    assert f"line 62, row 61, {cause}" in refusal("train", write(f"\n{libsvm()}{line}\n", "data"))


def test_a_threshold_moves_predictions_and_their_scores():
    train(write(table()), "--lam", "1")
    chances = np.array(column(run("predict", "model.json", "data.csv"), "probability_yes"), float)
    cut, truth = np.sort(chances)[30], frame()["y"] == "yes"
    result = run("predict", "model.json", "data.csv", "--threshold", cut)
    assert column(result, "prediction") == np.where(chances >= cut, "yes", "no").tolist()
    scores = records(run("evaluate", "model.json", "data.csv", "--threshold", cut))
    assert {"metric": "precision_yes", "value": str(truth[chances >= cut].mean())} in scores
    assert "no probability" in refusal(
        "predict", "model.json", "data.csv", "--threshold", 2, status=2
    )
    train("data.csv", "--target", "colour")
    assert "two classes" in refusal("predict", "model.json", "data.csv", "--threshold", 0.5)


def test_compare_scores_on_a_clean_test_file():
    write(table(labels=("yes", "no")), "opposite.csv")
    result = run("compare", write(table(15)), "--loss", "square", "--test", "opposite.csv")
    assert max(map(float, column(result, "score"))) < 0.1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_a_signal_while_reading_leaves_no_traceback_and_no_file(number, status):
    # A shell makes its background jobs ignore Ctrl-C.
    code = "import signal; signal.signal(2, signal.default_int_handler)\n"
    code += "from quasisecant._cli.commands import main; main()"
    command = [sys.executable, "-c", code, "train", "-", "--format", "csv", "-o", "model.json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        while not os.listdir() and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(number)
        assert child.wait(60) == status
        assert b"Traceback" not in child.stderr.read()
    assert not os.listdir()
