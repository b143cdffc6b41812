"""Delimited text is read whole, or refused with its line and the option that reads it."""

import csv
import re
import shlex
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from quasisecant import load
from quasisecant._files import source, syntax
from quasisecant._files import text as text_files
from quasisecant._files.options import Source

from tests.support.commands import (
    in_an_empty_folder,  # noqa: F401
    refusal,
    run,
    table,
    text,
    train,
    with_column,
    write,
)

CLEAN = text(table())
MANY = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(params=[None, 12], ids=["one block", "small blocks"])
def blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(text_files, "BLOCK", request.param)
        monkeypatch.setattr(syntax, "PER_COLUMN", 1)


def rows_in(content, **options):
    found = source.table(Source(Path(write(content)), **options), header=True)
    columns = (found.cells(place).verbatim().cells for place in range(len(found.names)))
    return list(zip(*columns, strict=True))


def rows_of(alphabet):
    """Each has a cell that is not blank, and a header has been put above them."""
    cells = st.text(alphabet, max_size=5) | st.text(alphabet, max_size=3).map("{}x".format)
    by_width = (st.tuples(*[cells] * width) for width in (1, 2, 3))
    rows = st.one_of(
        [st.lists(row.filter(lambda r: "".join(r).strip()), min_size=1) for row in by_width]
    )
    return rows.map(lambda below: [("h", "i", "j")[: len(below[0])], *below])


def stripped(rows):
    return [tuple(cell.strip().replace("\r\n", "\n") for cell in row) for row in rows[1:]]


@MANY
@given(
    rows_of("ab ,;\t|'\"\n\\é"),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_every_rfc_4180_file_is_read(blocks, rows, separator, quoting, end):
    content = text(rows, delimiter=separator, quoting=quoting, lineterminator=end)
    assert rows_in(content, quote='"', sep=separator) == stripped(rows)
    try:
        assert rows_in(content, sep=None if len(rows[0]) > 1 else separator) == stripped(rows)
    except ValueError as error:  # Only if each text of several lines could be rows.
        texts = [cell for row in rows for cell in row if "\n" in cell]
        assert "--quote '\"'" in str(error)  # noqa: PT017
        assert all(cell.count(separator) >= len(rows[0]) - 1 for cell in texts)


WRITERS = {
    "no quotes": ({"quoting": csv.QUOTE_NONE, "quotechar": None}, {"quote": "none"}),
    "apostrophes": ({"quotechar": "'"}, {"quote": "'"}),
    "backslashes": ({"doublequote": False, "escapechar": "\\"}, {"escape": "\\", "quote": '"'}),
    "backslashes alone": (
        {"quoting": csv.QUOTE_NONE, "quotechar": None, "escapechar": "\\"},
        {"quote": "none", "escape": "\\"},
    ),
}


@MANY
@given(
    rows_of('ab "') | rows_of("a ,;\t\"'\n\\"),
    st.sampled_from(",;\t|"),
    st.sampled_from(list(WRITERS)),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
@example([("h", "i"), ('"a', "1"), ("b", "2"), ('c"', "3")], "\t", "no quotes", "\n")
@example([("h", "i"), ("1", '"a'), ("2", "b")], ",", "no quotes", "\n")
@example([("h",), ('"',), (",",), ('"',)], ",", "apostrophes", "\n")
@example([("h",), ('"',), (",",), ('"',)], ",", "backslashes alone", "\n")
@pytest.mark.filterwarnings("ignore:the header is one name short", "ignore:the rows lack")
@pytest.mark.filterwarnings("ignore:rows that are blank")
def test_no_way_of_quoting_loses_a_row_without_an_error(blocks, rows, separator, writer, end):
    writing, reading = WRITERS[writer]
    try:
        content = text(rows, delimiter=separator, **writing).replace("\n", end)
    except csv.Error:  # This writer cannot hold these cells.
        return
    assert rows_in(content, sep=separator, **reading) == stripped(rows)
    if any("\n" in cell for row in rows for cell in row):
        return  # Under other quotes, its lines are as good a table.
    try:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            found = rows_in(content, sep=separator)
    except ValueError as error:
        assert re.search(r"line \d+|no rows", str(error))  # noqa: PT017
    else:
        blank = sum(int(str(w.message).split()[-1]) for w in said if "blank" in str(w.message))
        assert len(found) + blank == len(rows) - 1


def notes(cells, separator=","):
    lines = (f"{cells.get(i, 'a film')}{separator}{i % 2}\n" for i in range(30))
    return f"note{separator}y\n{''.join(lines)}"


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    ("cells", "option", "meant"),
    [
        ({3: '"Up'}, "--quote none", '"Up'),
        ({3: '"Up', 20: '"Her'}, "--quote none", '"Up'),
        ({3: '"Up', 20: 'just 15"'}, "--quote none", '"Up'),
        ({3: '"Up" is "good"'}, "--quote none", '"Up" is "good"'),
        ({3: r'"say \"hi\" now"'}, "--escape '\\'", 'say "hi" now'),
        ({3: "'it,\tnow'"}, '--quote "\'"', "it,\tnow"),
    ],
    ids=str,
)
def test_the_error_names_the_line_and_an_option_that_reads_it(
    cells, option, meant, separator, blocks
):
    with pytest.raises(ValueError, match=f"line 5 .*{re.escape(option)}"):
        rows_in(notes(cells, separator))
    name, value = shlex.split(option)
    found = rows_in(notes(cells, separator), **{name[2:]: value})
    assert (len(found), found[3][0]) == (30, meant)


@pytest.mark.parametrize(
    "cells",
    [
        {1: '"a, b"', 3: '"Up', 5: 'just 15"'},
        {1: '"a\nb"', 3: '"Up', 25: 'just 15"'},
        {3: '"Up, up', 9: "a, b", 29: 'just 15"'},
    ],
    ids=["a separator", "a line break", "more separators"],
)
def test_stray_quotes_are_found_beside_sound_ones(cells, blocks):
    with pytest.raises(ValueError, match="joins lines"):
        rows_in(notes(cells))


def test_a_text_may_look_like_rows_if_other_texts_do_not(blocks):
    assert len(rows_in(notes({3: '"Hello, you\nand all"', 20: '"Hello\nagain"'}))) == 30


def test_the_lines_of_a_long_cell_do_not_decide_the_width():
    assert len(rows_in('t,u,y\n1,"' + "a,b\n" * 20_000 + '",1\n')) == 1


def test_a_row_may_equal_a_header_of_numbers_or_a_second_header_row():
    assert rows_in("0,1\n0,1\n1,1\n") == [("0", "1"), ("1", "1")]
    assert rows_in("a,b\nx,y\n1,2\nx,y\n", header_rows=2) == [("1", "2"), ("x", "y")]


def test_a_quote_within_a_cell_is_text():
    assert rows_in(notes({3: '5" pipe', 9: '6" pipe'}))[3] == ('5" pipe', "1")


def test_under_backslashes_the_mark_of_a_missing_value_is_no_letter():
    assert rows_in("a,b\n\\N,x\\,y\n1,\\N\n", escape="\\") == [("", "x,y"), ("1", "")]


def test_kept_cells_keep_their_spaces_and_apostrophes():
    keys = ["a", " a ", "'a'", " -5", "'=1+1", "'=1+1'"]
    train(write(CLEAN))
    rows = with_column(table(), "key", lambda i: keys[i % len(keys)])
    lines = run("predict", "model.json", write(rows), "--keep", "key").stdout.splitlines()
    assert [line.partition(",")[0] for line in lines[1 : 1 + len(keys)]] == keys


def test_batches_change_neither_rows_nor_warnings_nor_places(monkeypatch):
    train(write(CLEAN))
    rows = with_column(table(), "note", lambda i: "two\nlines" if i % 7 == 0 else "one")
    rows[50][2], rows[55][3] = "2400", "violet"
    whole = run("predict", "model.json", write(rows), "--keep", "note")
    monkeypatch.setattr(text_files, "BLOCK", 100)
    monkeypatch.setattr(syntax, "PER_COLUMN", 1)
    batched = run("predict", "model.json", "data.csv", "--keep", "note")
    assert (batched.stdout, batched.stderr) == (whole.stdout, whole.stderr)
    assert "row 50, column 'age'" in batched.stderr
    assert "line 71 has 2 cells" in refusal("predict", "model.json", write(text(rows) + "1,2\n"))


HEADER, *LINES = CLEAN.splitlines()


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (CLEAN.replace("red", "'red'").replace("yes", "'yes'").splitlines(), []),
        (CLEAN.replace(",", "::").splitlines(), ["--sep", "::"]),
        (CLEAN.replace(",", "§").splitlines(), ["--sep", "§"]),
        ([f"{line}," for line in (HEADER, *LINES)], []),
        ([HEADER, *(f"{line}," for line in LINES)], []),
        ([HEADER, *(f'"r{i}",{line}' for i, line in enumerate(LINES))], []),
        ([f"{HEADER},Approve,Reject", *LINES], ["--target=y"]),
        (["", "  ", HEADER, " ", *LINES], []),
        (['"Orchard" survey', 'Survey,"draft', HEADER, *LINES], ["--skip=2"]),
    ],
    ids=[
        *("apostrophes", "a long separator", "a wide separator", "closing separators"),
        *("closed rows", "named rows", "spare names", "spaces", "titles"),
    ],
)
def test_other_layouts_give_the_clean_model(lines, options):
    train(write(CLEAN))
    expected = load("model.json")[-1].coef_.tolist()
    train(write("\n".join(lines)), *options)
    assert load("model.json")[-1].coef_.tolist() == expected
    reading = [option for option in options if option != "--target=y"]
    assert len(run("predict", "model.json", "data.csv", *reading).stdout.splitlines()) == 61


def test_a_cell_too_many_in_every_row_is_not_taken_for_a_name_unless_it_is_unique():
    assert "one cell more" in refusal("train", write(CLEAN.replace(".", ",")))
    assert "one cell more" in refusal("train", write("x,y\n0.5,1,a\n0.7,0,b\n0.9,1,c\n"))


def test_an_open_quote_and_a_short_line_are_named():
    assert "line 62 opens a quote" in refusal("train", write(CLEAN + '1,2,"red\n3,4,red,no\n'))
    assert "line 62 has 3 cells" in refusal("train", write(CLEAN + '1,2,"red,no"\n'))


def test_a_long_cell_is_read_and_leaves_the_process_as_it_was():
    limit = csv.field_size_limit()
    rows = with_column(table(), "note", lambda i: "z\n" * 2_500_000 if i == 5 else "ok")
    assert "Read 60" in train(write(rows), "--ignore", "note")
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("options", [["--quote", "ab"], ["--escape", '"'], ["--quote", "é"]])
def test_marks_that_cannot_work_are_refused(options):
    assert "quote" in refusal("train", write(CLEAN), *options, status=2)
