"""No command overwrites or drops an answer, or ties one to the wrong row."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from quasisecant import load
from quasisecant._cli.commands import main
from quasisecant._files.options import Source
from quasisecant._workflows import datasets
from quasisecant._workflows.options import ExtraLabels, Roles

from tests.support import FIXTURES
from tests.support.commands import in_an_empty_folder, refusal, run, write  # noqa: F401
from tests.support.tickets import tickets

CLASSES = np.array(["=a", "b", "café"])
SAVERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolons.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "book.xlsx": lambda frame, path: frame.replace("=a", "'=a").to_excel(path, index=False),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
}
UNREADABLE = {
    "wide.csv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "windows.csv": lambda frame, path: frame.to_csv(path, encoding="cp1252"),
    "titled.xlsx": lambda frame, path: frame.to_excel(
        path, startrow=2, index_label="x", header=True
    ),
}


def survey(rng, rows, columns):
    """Few values, blank columns and copies. A row's truth follows from its content."""
    cells = rng.integers(2, size=(rows, columns)) * (np.arange(columns) % 4 > 0)
    frame = pd.DataFrame(cells).add_prefix("q")
    return frame.assign(label=rng.choice(CLASSES, rows))


def truth(frame):
    cells = frame.filter(regex="^[qQ]").sort_index(
        axis=1, key=lambda names: names.str.lower().str.rstrip("_")
    )
    return CLASSES[cells.to_numpy() @ (np.arange(cells.shape[1]) ** 2 + 1) % 3]


CHANGES = {
    "shuffle": lambda frame, rng: frame.sample(frac=1, random_state=rng),
    "sort": lambda frame, rng: frame.sample(frac=1, random_state=rng).sort_values(["q2", "q3"]),
    "drop a row": lambda frame, rng: frame.drop(index=rng.choice(frame.index)),
    "relabel": lambda frame, rng: frame.assign(
        label=frame["label"].where(rng.random(len(frame)) < 0.9, "b")
    ),
    "append": lambda frame, rng: pd.concat([frame, frame[:9]], ignore_index=True),
    "move columns": lambda frame, rng: frame[frame.columns[::-1]],
    "add a column": lambda frame, rng: frame.assign(extra=rng.integers(2, size=len(frame))),
    "rename": lambda frame, rng: frame.rename(columns={"q1": "q1_"}),
}
HARMLESS = {"append", "move columns", "add a column"}


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32 - 1),
    columns=st.sampled_from([4, 9, 60]),
    rounds=st.lists(
        st.tuples(st.integers(1, 12), st.sampled_from([*SAVERS])), min_size=1, max_size=2
    ),
    changes=st.lists(st.sampled_from([*CHANGES]), max_size=3),
)
def test_every_answer_reaches_its_row_or_the_file_is_refused(seed, columns, rounds, changes):
    rng, files, count = np.random.default_rng(seed), [], 0
    frame = survey(rng, 80, columns)
    with TemporaryDirectory() as folder:
        frame.to_csv(data := Path(folder, "data.csv"), index=False)
        for wanted, saver in rounds:
            earlier = [f"--verified={path}" for path in files]
            run(
                "audit",
                data,
                "--verify",
                wanted,
                *earlier,
                "-o",
                blank := Path(folder, "blank.csv"),
            )
            check = pd.read_csv(blank).sample(frac=1, random_state=rng)
            files.append(Path(folder, f"{len(files)}{saver}"))
            SAVERS[saver](check.assign(verified=truth(frame)[check["row"] - 1]), files[-1])
            count += wanted
        for change in changes:
            frame = CHANGES[change](frame, rng)
        frame.to_csv(data, index=False)
        try:
            extra = ExtraLabels(verified=files)
            found = datasets.read(Source(data), Roles("label"), extra, curves=None).known
        except ValueError as error:
            assert "belongs to other data" in str(error)  # noqa: PT017
            assert not set(changes) <= HARMLESS
            return
    rows = found.verified >= 0
    assert rows.sum() == count
    assert found.classes[found.verified[rows]].tolist() == truth(frame)[rows].tolist()


@pytest.fixture
def check():
    tickets().to_csv("data.csv", index=False)
    run("audit", "data.csv", "--ignore=team", "--verify", 12, "-o", "blank.csv")
    found = pd.read_csv("blank.csv")
    return found.assign(verified=found["given"])


@pytest.mark.parametrize("name", [*SAVERS, *UNREADABLE])
def test_no_output_replaces_a_filled_file(check, name):
    (SAVERS | UNREADABLE)[name](check, name)
    before = Path(name).read_bytes()
    for command, flag in (
        ("audit", "-o"),
        ("audit", "--report"),
        ("audit", "--corrected"),
        ("train", "-o"),
    ):
        assert "overwrite the answers" in refusal(command, "data.csv", flag, name, status=2)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.jsonl"])
def test_a_file_without_answers_is_replaced(check, name):
    for count in 3, 5:
        run(
            "audit",
            "data.csv",
            "--ignore=team",
            "--verify",
            count,
            "-o",
            name,
            "--report",
            "a.html",
        )
    assert "has no answer" in run("train", "data.csv", "--ignore=team", "--verified", name).stderr


def test_answers_on_every_sheet_are_read_or_refused(check):
    for header in True, False:
        with pd.ExcelWriter("book.xlsx") as book:
            pd.DataFrame({"Notes": ["Thank you"]}).to_excel(book, sheet_name="notes")
            check[:5].to_excel(book, sheet_name="Ann", index=False)
            check[5:].to_excel(book, sheet_name="Bob", index=False, header=header)
        result = CliRunner().invoke(
            main, ["train", "data.csv", "--ignore=team", "--verified=book.xlsx"]
        )
        assert ("Verified rows: 12." if header else "on each sheet") in result.stderr


def test_a_code_page_may_spoil_the_content_but_no_answer(check):
    options = "train", "data.csv", "--ignore=team", "--verified=check.csv"
    check.assign(verified="billing").to_csv("check.csv", encoding="cp1252")
    assert "Verified rows: 12." in run(*options).stderr
    check.assign(verified="café").to_csv("check.csv", encoding="cp1252")
    assert "is not UTF-8" in refusal(*options)


def test_a_workbook_keeps_texts_as_text_and_reads_back():
    rows = [[f"=1+{i}", i % 2 + i / 100, ["1-2", "007"][i % 2]] for i in range(60)]
    run("audit", write([["id", "x", "y"], *rows]), "--verify", 9, "-o", "check.xlsx")
    book = openpyxl.load_workbook("check.xlsx")
    for _, name, _, label, _, _, answer, _ in book.active.iter_rows(min_row=2):
        assert (name.data_type, label.data_type) == ("s", "s")
        assert name.value.startswith("=1+")
        answer.value = label.value
    assert book.active.column_dimensions["A"].number_format == "@"
    book.save("check.xlsx")
    assert "Verified rows: 9." in run("train", "data.csv", "--verified=check.xlsx").stderr


@pytest.mark.parametrize("name", ["fixed.csv", "fixed.xlsx", "fixed.parquet", "fixed.jsonl"])
def test_the_corrected_file_trains_the_model_of_its_data(name):
    frame = tickets().drop(columns="gold")
    frame.assign(text="@" + frame["text"]).to_csv("data.csv", index=False)
    run("audit", "data.csv", "--verify", 9, "-o", "check.csv", "--corrected", name)
    check = pd.read_csv("check.csv")
    check.assign(verified=check["given"]).to_csv("check.csv", index=False)
    run("train", "data.csv", "--verified=check.csv", "-o", "a.json")
    run(
        "train", name, "--target=team", "--ignore=suggested", "--verified=check.csv", "-o", "b.json"
    )
    assert load("b.json").classes_.tolist() == ["=tech", "billing", "café"]
    np.testing.assert_array_equal(load("a.json")[-1].coef_, load("b.json")[-1].coef_)


def test_the_corrected_file_keeps_the_values_of_json():
    records = [
        {"x": i % 2 + i / 99, "tags": ["a, b"], "n": i % 5, "y": "ab"[i % 2]} for i in range(60)
    ]
    write("\n".join(map(json.dumps, records)), "data.jsonl")
    for name in "out.parquet", "out.jsonl":
        run("audit", "data.jsonl", "--corrected", name)
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    expected = [record | {"suggested": record["y"]} for record in records]
    assert list(lines) == pq.read_table("out.parquet").to_pylist() == expected


@pytest.mark.parametrize("release", ["release_0_2", "release_0_3"])
def test_a_check_file_of_an_earlier_release_still_fits_its_data(release):
    data, check = (FIXTURES / release / name for name in ("kinds.csv", "check.csv"))
    assert "Verified rows: 5." in run("train", data, "--verified", check).stderr
    pd.read_csv(data)[::-1].to_csv("data.csv", index=False)
    assert "belongs to other data" in refusal("train", "data.csv", "--verified", check)


def test_long_ids_and_float32_cells_tie_answers_to_their_rows():
    rows = np.arange(90)
    frame = pd.DataFrame(
        {"x": np.float32(rows % 3 / 7), "id": 1234567890123450000 + rows, "y": rows % 2}
    )
    frame.to_parquet("data.parquet")
    run(
        "audit",
        "data.parquet",
        "--ignore=id",
        "--verify",
        9,
        "-o",
        "check.csv",
        "--corrected=a.jsonl",
    )
    pd.read_csv("check.csv").assign(verified=1).to_csv("check.csv")
    options = "--target=y", "--ignore=id", "--verified=check.csv"
    assert "Verified rows: 9." in run("train", "a.jsonl", *options).stderr
    frame.assign(id=np.roll(frame["id"], 6)).to_parquet("data.parquet")
    assert "belongs to other data" in refusal("train", "data.parquet", *options)


def test_a_label_may_be_corrected_unless_it_tells_copies_apart():
    frame = pd.DataFrame({"x": [0, *range(59)], "y": np.arange(60) % 2})
    frame.to_csv("data.csv", index=False)
    run("audit", "data.csv", "--verify", 60, "-o", "check.csv")
    pd.read_csv("check.csv").assign(verified=1).to_csv("check.csv")
    frame.assign(y=frame["y"].where(frame["x"] < 50, 1)).to_csv("data.csv", index=False)
    assert "Verified rows: 60." in run("train", "data.csv", "--verified=check.csv").stderr
