"""Workbooks, annotation exports and folders are read as a person sees them."""

import json
import unicodedata
import zipfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from quasisecant import Encoder, Trainer, load, save
from sklearn.pipeline import make_pipeline

from tests.support.commands import (
    column,
    in_an_empty_folder,  # noqa: F401
    records,
    refusal,
    run,
    table,
    text,
    train,
    write,
)


def book(header, rows):
    workbook = openpyxl.Workbook()
    for row in header, *rows:
        workbook.active.append(row)
    return workbook


def trained(workbook, *options):
    workbook.save("data.xlsx")
    report = train("data.xlsx", *options)
    columns = json.loads(Path("model.json").read_text())["preprocessing"]["columns"]
    return report, {each["name"]: each for each in columns}


def test_a_workbooks_numbers_and_durations_keep_their_values_under_a_decimal_comma():
    rows = [[[2.375, "1,5", 1][i % 3], timedelta(hours=i), "ab"[i % 2]] for i in range(60)]
    _, found = trained(book(["dose", "wait", "y"], rows), "--decimal=,")
    assert found["dose"]["mean"] == pytest.approx((2.375 + 1.5 + 1) / 3)
    assert found["wait"]["mean"] == pytest.approx(29.5 * 3600)


def test_merged_cells_fill_their_rows_and_a_hidden_sheet_is_passed_over():
    workbook = book(
        ["region", "y"], [[["north", "south"][i // 10 % 2], "ab"[i // 10 % 2]] for i in range(60)]
    )
    for top in range(2, 62, 10):
        workbook.active.merge_cells(f"A{top}:A{top + 9}")
    workbook.create_sheet("lookup", 0).sheet_state, workbook.active = "hidden", 1
    report, found = trained(workbook)
    assert found["region"]["levels"] == ["north", "south"]
    assert "Read 60 " in report
    assert "Warning" not in report


def test_an_opendocument_sheet_is_read_though_its_merged_cells_cannot_be():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [["region", "y"], *([["north", "a"], ["south", "b"]] * 30)]
    lines = (f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    content = f'<table:table table:name="data">{"".join(lines)}</table:table>'
    with zipfile.ZipFile("data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    assert "Read 60 " in train("data.ods")


@pytest.mark.parametrize("name", ["data.jsonl", "data.json", "data.parquet", "data.csv"])
def test_a_list_is_its_one_label_or_none(name):
    def saved(tags):
        frame = pd.DataFrame({"x": np.arange(60) % 3 + np.arange(60) / 99, "tags": tags * 20})
        if name.endswith(("json", "jsonl")):
            frame.to_json(
                name, orient="records", lines=name.endswith("l"), indent=name.endswith("n")
            )
        else:
            getattr(frame, f"to_{name.partition('.')[2]}")(name, index=False)
        return name

    assert "for want of a label: 20" in train(saved([["cat"], ["dog"], []]))
    assert load("model.json").classes_.tolist() == ["cat", "dog"]
    assert records(run("evaluate", "model.json", name))[1]["value"] == "1"
    assert "In Python" in refusal("train", saved([["cat"], ["dog"], ["cat", "dog"]]))


def test_two_unicode_forms_are_one_class():
    rows = table(labels=("thé", "café"))
    rows[4][-1] = unicodedata.normalize("NFD", rows[4][-1])
    train(write(rows))
    assert load("model.json").classes_.tolist() == ["café", "thé"]
    assert records(run("evaluate", "model.json", "data.csv"))[1]["value"] == "1"


def test_a_folders_name_stays_text_and_a_log_is_named():
    frame = pd.read_csv(write(table(labels=("007", "12"))), dtype={"y": str})
    frame.to_parquet("folder", partition_cols=["y"])
    train("folder")
    assert load("model.json").classes_.tolist() == ["007", "12"]
    Path("folder/_delta_log").mkdir()
    assert "Delta Lake" in refusal("train", "folder")


def test_a_second_target_is_refused():
    assert "--target takes one" in refusal(
        "train", write(table()), "--target=y", "--target=age", status=2
    )


def test_a_header_may_end_in_names_without_cells():
    train(write(rows := table()))
    expected = load("model.json")[-1].coef_
    rows[0] += ["Approve", "Reject"]
    rows[55] += ["x"]
    assert "the last 2 of the 6 columns" in train(
        write(text(rows)), "--target=y", "--ignore=Approve"
    )
    np.testing.assert_array_equal(load("model.json")[-1].coef_, expected)


def test_a_multilabel_frames_names_reach_the_output():
    X = pd.read_csv(write(table()))[["size", "age"]]
    Y = pd.DataFrame({"large": X["size"] > 7, "old": X["age"] > 40})
    save(make_pipeline(Encoder(), Trainer("logistic")).fit(X, Y), "model.json")
    found = column(run("predict", "model.json", "data.csv"), "prediction_large")
    assert found == [str(int(each)) for each in Y["large"]]
    assert set(column(run("explain", "model.json"), "class")) == {"large", "old"}


def test_dates_as_labels_are_saved_and_served():
    frame = pd.read_csv(write(table(labels=("2024-01-01", "2024-06-01"))), parse_dates=["y"])
    model = make_pipeline(Encoder(), Trainer("logistic")).fit(frame[["size"]], frame["y"])
    save(model, "model.json")
    np.testing.assert_array_equal(load("model.json").predict(frame), frame["y"])
    assert column(run("predict", "model.json", "data.csv"), "prediction")[0].startswith(
        "2024-06-01"
    )
    assert records(run("evaluate", "model.json", "data.csv"))[1]["value"] == "1"
