"""Synthetic files and an in-process runner, for the tests of the command line."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from quasisecant._cli.commands import main

HEADER = ["size", "age", "colour", "y"]
# A smooth loss and a given λ keep a fit short.
QUICK = "--loss", "logistic", "--lam", "0.01"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")


def run(*arguments, status=0, stdin=None):
    """An exception that would show a traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def refusal(*arguments, status=1):
    """The message of a command that fails and writes no data."""
    result = run(*arguments, status=status)
    assert result.stdout == ""
    return result.stderr.partition("Error: ")[2]


def train(path, *options):
    """Write model.json, and give the report with single spaces."""
    return " ".join(run("train", path, *QUICK, "-o", "model.json", *options).stderr.split())


def records(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def column(result, name):
    return [record[name] for record in records(result)]


def table(count=60, labels=("no", "yes")):
    """A header and rows of text. Every third row is positive, and `size` shows it clearly."""
    rng = np.random.default_rng(0)
    rows = [list(HEADER)]
    for i in range(count):
        positive = i % 3 == 0
        size, colour = 10 * positive + rng.uniform(1, 4), rng.choice(["red", "green", "blue"])
        rows.append([f"{size:.2f}", str(rng.integers(20, 60)), str(colour), labels[positive]])
    return rows


def with_column(rows, name, cell):
    """The table with a new first column, whose cells are `cell(0)`, `cell(1)` and so on."""
    return [[name, *rows[0]], *([cell(i), *row] for i, row in enumerate(rows[1:]))]


def text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return stream.getvalue()


def write(content, name="data.csv"):
    """Write rows, text or bytes, and give the name."""
    content = text(content) if isinstance(content, list) else content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def libsvm(base=1):
    """The labels and numbers of `table`, at the first and third indices."""
    rows = table(labels=("-1", "+1"))[1:]
    return "".join(f"{y} {base}:{size} {base + 2}:{age}\n" for size, age, _, y in rows)
