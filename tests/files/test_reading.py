"""A file is read as its clean twin is, or is refused with the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.commands import (
    QUICK,
    column,
    in_an_empty_folder,  # noqa: F401
    libsvm,
    refusal,
    run,
    table,
    text,
    train,
    with_column,
    write,
)

CLEAN = text(table())
SEMICOLONS = text(table(), delimiter=";")
WORDINGS = 'How large?,"How old,\nin years?",Which colour?,Response\n'


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


# A file's name, which says how it differs; its content; and the options that it needs.
TWINS = {
    "semicolons.csv": (SEMICOLONS,),
    "pipes.csv": (text(table(), delimiter="|"),),
    "tabs.tsv": (text(table(), delimiter="\t"),),
    "tabs.txt": (text(table(), delimiter="\t"), "--format", "csv", "--sep", r"\t"),
    "CAPITALS.CSV": (CLEAN,),
    "gzipped.csv.gz": (gzip.compress(CLEAN.encode()),),
    "packed.csv.bz2": (bz2.compress(CLEAN.encode()),),
    "packed.csv.xz": (lzma.compress(CLEAN.encode()),),
    "packed.csv.zst": (pa.compress(CLEAN.encode(), "zstd", asbytes=True),),
    "packed.zip": (zipped({"folder/": "", "folder/a.csv": CLEAN, "__MACOSX/._a.csv": "?"}),),
    "survey.csv": (CLEAN.replace("\n", f"\n{WORDINGS * 2}", 1), "--header-rows", "3"),
    "joined.csv": ("\ufeff".join(["", text(table()[:20]), text([table()[0], *table()[20:]])]),),
    "spaced.csv": (text(table(), quoting=csv.QUOTE_ALL).replace(",", ", "), "--sep", ", "),
    "apostrophes.csv": (text(table(), quoting=csv.QUOTE_ALL, quotechar="'"), "--quote", "'"),
    "crlf.csv": (CLEAN.replace("\n", "\r\n"),),
    "cr.csv": (CLEAN.replace("\n", "\r"),),
    "mixed-ends.csv": (CLEAN.replace("\n", "\r\n", 7),),
    "no-last-end.csv": (CLEAN.rstrip(),),
    "bom.csv": (CLEAN.encode("utf-8-sig"),),
    "utf-16.csv": (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
    "padded.csv": (CLEAN.replace(",", " , "),),
    "quoted.csv": (text(table(), quoting=csv.QUOTE_ALL),),
    "letter-case.csv": (CLEAN.replace("red", "Red", 5),),
    "blank-lines.csv": (CLEAN.replace("\n", "\n\n", 9),),
    "blank-cells.csv": (",,,\n" + CLEAN + ",,,\n" * 9,),
    "title.csv": ("Sales, 2020\n\n" + CLEAN, "--skip", "2"),
    "decimal-commas.csv": (SEMICOLONS.replace(".", ","), "--decimal", ","),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The clean file's model and predictions."""
    folder = tmp_path_factory.mktemp("clean")
    run("train", write(CLEAN, folder / "data.csv"), *QUICK, "-o", model := folder / "model.json")
    return model, run("predict", model, folder / "data.csv").stdout


@pytest.mark.parametrize("name", TWINS)
def test_an_ordinary_variation_gives_the_clean_result(name, clean):
    (content, *options), (model, predictions) = TWINS[name], clean
    written = run("train", write(content, name), *QUICK, *options).stdout
    assert written.replace(', "notation": {"decimal": ","}', "") == model.read_text()
    assert run("predict", model, name, *options).stdout == predictions


def test_decimal_commas_need_no_option_in_training_and_one_for_a_model_of_points(clean):
    train(write(SEMICOLONS.replace(".", ",")))
    assert run("predict", "model.json", "data.csv").stdout == clean[1]
    assert "--decimal ','" in refusal("predict", clean[0], "data.csv")


def test_training_passes_over_rows_of_empty_cells(clean):
    result = run("train", write(CLEAN.replace("\n", "\n,,,\n", 9)), *QUICK)
    assert result.stdout == clean[0].read_text()
    assert "skipped and not counted: 9" in result.stderr


def test_parquet_and_standard_input_give_the_clean_model(clean):
    pd.read_csv(write(CLEAN)).to_parquet("data.parquet")
    assert run("train", "data.parquet", *QUICK).stdout == clean[0].read_text()
    assert run("train", "-", "--format", "csv", *QUICK, stdin=CLEAN).stdout == clean[0].read_text()


FAULTS = {
    "no-header.csv": (text(table()[1:]), "--no-header"),
    "words-and-no-header.csv": (text([row[2:] for row in table()[1:]]), "--no-header"),
    "title.csv": ("Sales in 2020\n" + CLEAN, "--skip"),
    "title-in-cells.csv": ("Sales in 2020,,,\n" + CLEAN, "--skip"),
    "spaces.csv": (text(table(), delimiter=" "), "--sep"),
    "cp1252.csv": (CLEAN.replace("red", "rosé").encode("cp1252"), "--encoding"),
    "utf-16.csv": (CLEAN.encode("utf-16"), "--encoding"),
    "table.txt": (CLEAN, "--format"),
    "text.parquet": (CLEAN, "--format"),
    "cut.csv.xz": (lzma.compress(CLEAN.encode())[:-20], "truncated"),
    "cut.csv.zst": (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-20], "truncated"),
    "plain.csv.bz2": (CLEAN, "cannot be unpacked as .bz2"),
    "plain.csv.zip": (CLEAN, "cannot be unpacked as .zip"),
    "two.zip": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
    "packed.csv": (gzip.compress(CLEAN.encode()), "unpacked only if its name"),
    "survey.csv": (CLEAN.replace("\n", f"\n{WORDINGS}", 1), "--header-rows"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "truncated"),
    "short-line.csv": (CLEAN + "1,2\n", "line 62"),
    "long-line.csv": (CLEAN + "1,2,red,no,5\n", "line 62"),
    "empty.csv": ("", "no rows"),
    "header-only.csv": ("a,y\n", "no rows"),
    "repeated-name.csv": (CLEAN.replace("age", "size"), "2 columns are named 'size'"),
    "one-class.csv": (CLEAN.replace("yes", "no"), "two classes"),
    "label-case.csv": (CLEAN.replace("yes", "Yes", 1), "'Yes' (row 1) and 'yes' (row 4)"),
    "measured-target.csv": (text([row[::-1] for row in table()]), "--target"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_file_that_cannot_be_read_names_the_cause_or_the_option(name):
    content, cause = FAULTS[name]
    assert cause in refusal("train", write(content, name), *QUICK)


def test_without_a_header_columns_match_by_position(clean):
    assert "Read 60 labelled rows and no header" in train(write(table()[1:]), "--no-header")
    assert run("predict", "model.json", "data.csv").stdout == clean[1]
    unlabelled = write([row[:-1] for row in table()[1:]])
    assert run("predict", "model.json", unlabelled).stdout == clean[1]
    assert run("predict", clean[0], unlabelled, "--no-header").stdout == clean[1]
    assert "--no-header" in refusal("predict", clean[0], unlabelled)
    assert "--header" in refusal("predict", "model.json", write(CLEAN))


@pytest.mark.parametrize("cell", ["12kg", "oops", "1,23,4", "1_000", "inf", "1e999", "$5"])
def test_a_stray_cell_is_named_by_row_and_column(cell, clean):
    rows = table()
    rows[17][1] = cell
    assert f"row 17, column 'age': {cell!r}" in refusal("train", write(rows))
    assert f"row 17, column 'age': {cell!r}" in refusal("predict", clean[0], "data.csv")


def test_scaling_is_learned_from_the_known_cells_of_labelled_rows():
    rows = table()
    for row, mark in zip(rows[1:], ["", "?", "NA", "n/a"], strict=False):
        row[1] = row[2] = mark
    report = train(write([*rows, ["1", "99", "violet", ""]]))
    assert "age number, as a curve, 4 missing colour category, 3 levels, 4 missing" in report
    assert "want of a label: 1, the first is row 61" in report
    _, age, colour = json.loads(Path("model.json").read_text())["preprocessing"]["columns"]
    known = [int(row[1]) for row in rows[5:]]
    assert (age["mean"], age["scale"]) == pytest.approx((np.mean(known), np.std(known)))
    assert colour["levels"] == ["", "blue", "green", "red"]


def test_a_row_gets_the_same_prediction_alone(clean):
    alone = run("predict", clean[0], write(table()[:2])).stdout
    assert alone.splitlines() == clean[1].splitlines()[:2]


def test_an_id_is_named_and_left_out():
    write(with_column(table(), "name", lambda i: f"person{i}"))
    assert "name left out: an id" in train("data.csv")
    assert "person" not in Path("model.json").read_text()


def test_category_overrides_the_rule():
    write(with_column(table(), "zone", lambda i: i % 4))
    assert "zone number" in train("data.csv")
    assert "zone category, 4 levels" in train("data.csv", "--category", "zone")


def test_many_unseen_categories_give_a_warning_with_the_share(clean):
    rows = table()
    rows[1][2] = "violet"
    assert run("predict", clean[0], write(rows)).stderr == ""
    for row in rows[1:16]:
        row[2] = "violet"
    assert "column 'colour', 25.0%" in run("predict", clean[0], write(rows)).stderr


def test_a_number_far_outside_the_training_range_gives_a_warning(clean):
    result = run("predict", clean[0], write(CLEAN + "400,2400,red,no\n"))
    assert "row 61, column 'age': 2400 is far outside" in result.stderr


@pytest.mark.parametrize(
    "labels", [("no", "yes"), ("-1", "+1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("02", "10")]
)
def test_predictions_keep_the_spelling_of_the_training_file(labels):
    train(write(rows := table(labels=labels)))
    result = run("predict", "model.json", "data.csv")
    assert column(result, "prediction") == [row[-1] for row in rows[1:]]
    assert float(column(result, "score")[0]) > 0


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_is_read_with_the_base_of_training_at_any_width(base):
    assert f"indices from {base}" in train(write(libsvm(base), "train"))

    def predict(content):
        return run("predict", "model.json", write(content, "test"))

    assert column(predict(libsvm(base)), "prediction") == ["+1", "-1", "-1"] * 20
    full = predict(f"+1 {base}:0 {base + 2}:30\n+1 {base}:12 {base + 2}:0\n").stdout.splitlines()
    assert predict(f"+1 {base + 2}:30\n").stdout.splitlines()[1] == full[1]
    assert predict(f"+1 {base}:12\n").stdout.splitlines()[1] == full[2]
    wider = predict(f"+1 {base}:12 99999999:5\n")
    assert wider.stdout.splitlines()[1] == full[2]
    assert "never saw" in wider.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("+1 100000001:1", "limit of 100,000,000"),
        ("+1 99999999999999999999:1", "limit of 100,000,000"),
        ("+1 0:1", "row 61, index 0"),
        ("+1 1:nan", "row 61, index 1"),
        ("+1 1:oops", "oops"),
    ],
)
def test_a_bad_libsvm_line_is_refused(line, cause):
    train(write(libsvm(), "train"))
    assert cause in refusal("predict", "model.json", write(f"{libsvm()}{line}\n", "test"))


def test_a_model_refuses_the_other_kind_of_file(clean):
    assert "trained on a table" in refusal("predict", clean[0], write(libsvm(), "test"))


@pytest.mark.parametrize("option", [["--target", "y"], ["--sep", ";"], ["--no-header"]])
def test_an_option_for_tables_is_not_ignored_on_libsvm(option):
    assert "--format" in refusal("train", write(libsvm(), "train"), *option)


@pytest.mark.parametrize(
    "cells",
    [
        {3: "'s-Hertogenbosch", 14: "farmers'"},
        {3: "'s-Hertogenbosch"},
        {0: "'a", 1: "b'", 5: "'a", 6: "b'", 9: 'a "b", c'},
    ],
)
def test_apostrophes_do_not_join_rows(cells):
    train(write(table()))
    path = write(with_column(table(), "note", lambda i: cells.get(i, "x")), "notes.csv")
    result = run("predict", "model.json", path, "--keep", "note")
    assert column(result, "note") == [cells.get(i, "x") for i in range(60)]
    assert result.stderr == ""


def test_a_byte_order_mark_is_dropped_under_a_named_encoding():
    path = write(libsvm().encode("utf-8-sig"), "data.svm")
    assert "Read 60 labelled rows" in train(path, "--encoding", "utf-8")
