"""Workbooks, annotation exports and folders are read as a person sees them."""

import json
import subprocess
import sys
import unicodedata
import zipfile
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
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


def test_the_label_na_among_codes_needs_a_decision():
    rows = table(labels=("EU", "NA"))
    rows[2][-1] = rows[3][-1] = "APAC"
    message = refusal("train", write(rows))
    assert "--class NA" in message
    assert "--missing-label NA" in message
    assert "Read 40 " in train("data.csv", "--missing-label", "NA")
    assert "Read 60 " in train("data.csv", "--class", "NA")
    assert records(run("evaluate", "model.json", "data.csv"))[0]["value"] == "60"
    assert "Read 58 " in train(write(text(table(labels=("NO", "YES"))).replace("NO", "NA", 2)))


def test_a_workbook_may_have_several_header_rows_that_recur():
    header, wordings = ["x", "y"], ["How many?", "Response"]
    rows = [[i % 2 + i / 100, "ab"[i % 2]] for i in range(60)]
    workbook = book(header, [wordings, *rows[:30], header, wordings, *rows[30:]])
    assert "Read 60 " in trained(workbook, "--header-rows", "2")[0]


@pytest.mark.parametrize(
    "spelling",
    [
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%Y-%m-%d-%H.%M.%S.000000",
        "%b %d %Y %I:%M:%S:000%p",
        "%d%b%Y:%H:%M:%S.00",
        "%d.%m.%Y %H:%M:%S,000000000",
        "%Y%m%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S %z %Z",
        "%Y-%m-%dT%H:%M:%S%z[Europe/Paris]",
        "%Y-%m-%d %H:%M:%S.000 Europe/Paris",
    ],
)
def test_the_times_of_databases_are_read(spelling):
    zone = "Europe/Paris" if "Paris" in spelling or "%z" in spelling else None
    times = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=90, freq="50h7min", tz=zone)})
    texts = times.assign(at=times["at"].dt.strftime(spelling))
    expected = Encoder().fit_transform(times)
    assert abs(Encoder().fit_transform(texts) - expected).max() < 1e-9


def test_a_few_dates_in_the_other_order_are_missing_and_many_are_a_mixture():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300).strftime("%d/%m/%Y")})
    days.loc[7, "day"] = "12/25/2023"
    assert "day first" in Encoder().fit(days).kinds_["day"]
    days.loc[::4, "day"] = pd.date_range("2024-01-01", periods=75).strftime("%m/%d/%Y")
    with pytest.warns(UserWarning, match="differ in their order"):
        Encoder().fit(days.assign(x=1))


def test_a_parquet_page_that_fails_its_checksum_is_refused():
    rows = pa.table({"x": np.arange(60) + 0.5, "y": np.arange(60) > 30})
    Path("folder").mkdir()
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(rows, path := Path("folder/a.parquet"), write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(np.float64(7.5).tobytes(), bytes(8)))
    for name in path, "folder":
        assert "checksum" in refusal("train", name)


def test_newer_types_and_endless_dates_are_read():
    endless = {"date32": 2**31 - 1, "timestamp[us]": 2**63 - 1}
    columns = {
        name: pa.array([end, -end, *range(58)], f"int{end.bit_length() + 1}").cast(name)
        for name, end in endless.items()
    }
    if int(pa.__version__.partition(".")[0]) >= 21:  # Earlier ones cannot write it to Parquet.
        columns["view"] = pa.array([b"east", b"west"] * 30, pa.binary_view())
    if hasattr(pa, "decimal32"):
        columns["cents"] = pa.array([Decimal(i) / 4 for i in range(60)], pa.decimal32(9, 2))
    pq.write_table(pa.table(columns | {"y": [0, 1] * 30}), "data.parquet")
    assert "date32 date" in train("data.parquet")
    kept = run(
        "predict", "model.json", "data.parquet", "--keep", "date32", "--keep", "timestamp[us]"
    )
    assert column(kept, "date32")[:2] == ["9999-12-31", "0001-01-01"]


def test_a_folder_whose_files_differ_in_a_type_is_read():
    frame = pd.read_csv(write(table()))
    train("data.csv")
    expected = load("model.json")[-1].coef_
    Path("folder").mkdir()
    frame[:30].to_parquet("folder/1.parquet", index=False)
    frame[30:].astype({"age": str}).to_parquet("folder/2.parquet", index=False)
    train("folder")
    np.testing.assert_array_equal(load("model.json")[-1].coef_, expected)


def test_the_file_behind_standard_input_is_not_overwritten():
    train(write(table()))
    command = [sys.executable, "-m", "quasisecant", "predict", "model.json", "-", "--format=csv"]
    with open("data.csv") as data:
        done = subprocess.run([*command, "-o", "data.csv"], stdin=data, capture_output=True)
    assert b"overwrite an input" in done.stderr
    assert Path("data.csv").read_text() == text(table())


def test_a_workbook_that_cannot_be_written_leaves_no_rows_behind(monkeypatch, tmp_path):
    train(write(table()))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))

    def full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "write", full)
    assert "No space left" in refusal("predict", "model.json", "data.csv", "-o", "out.xlsx")
    assert not [*scratch.iterdir(), *Path().glob("*out.xlsx")]
