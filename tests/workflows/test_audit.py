"""Audit, check some rows, and train again."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quasisecant import Relabeler, load

from tests.support.commands import (
    column,
    in_an_empty_folder,  # noqa: F401
    libsvm,
    records,
    refusal,
    run,
    table,
    with_column,
    write,
)
from tests.support.tickets import tickets

TICKETS, NEW = tickets(), tickets(seed=1)
DATA = "tickets.csv", "--target", "team", "--ignore", "gold"


@pytest.fixture(autouse=True)
def with_tickets(in_an_empty_folder):  # noqa: F811
    TICKETS.to_csv("tickets.csv", index=False)


def answered(count=60, *options):
    """The rows to check, with the truth filled in."""
    check = pd.read_csv(io.StringIO(run("audit", *DATA, "--verify", count, *options).stdout))
    return check.assign(verified=TICKETS["gold"][check["row"] - 1].to_numpy())


def saved(frame, name="check.csv"):
    frame.to_csv(name, index=False)
    return name


def weights(*options):
    return json.loads(run("train", *DATA, *options).stdout)["fitted"]["coef"]


def test_two_commands_undo_a_rule():
    run("train", *DATA, "--relabel", "-o", "before.json")
    result = run("train", *DATA, "--verified", saved(answered()), "-o", "after.json")
    assert load("before.json").score(NEW, NEW["gold"]) < 0.85
    assert load("after.json").score(NEW, NEW["gold"]) > 0.95
    assert isinstance(load("after.json")[-1], Relabeler)
    assert "Verified rows: 60." in result.stderr
    assert "the label '=tech' for a true 'billing'" in result.stderr


def test_audit_keeps_its_columns_and_says_what_it_cannot_know():
    result = run("audit", *DATA)
    assert result.stdout.startswith("row,given,suggested,suspicion\n")
    assert sorted(map(int, column(result, "row"))) == list(range(1, 451))
    for words in "labels are disputed", "cannot be known", "Suspicion is Relabeler's":
        assert words in result.stderr
    assert "Suspicion is TrainerCV's" in run("audit", *DATA, "--lam", 0.01).stderr


def test_the_rows_to_check_show_their_text_and_hide_what_is_ignored():
    found = records(run("audit", *DATA, "--verify", 10))
    assert list(found[0]) == "row text given suggested suspicion verified fingerprint".split()  # noqa: SIM905
    assert [each["text"] for each in found] == [TICKETS["text"][int(e["row"]) - 1] for e in found]
    assert [each["verified"] for each in found] == [""] * 10


def test_rounds_add_up_and_never_ask_twice():
    first = answered(30)
    second = answered(30, "--verified", saved(first, "first.csv"))
    assert not set(first["row"]) & set(second["row"])
    both = weights("--verified", "first.csv", "--verified", saved(second))
    assert both == weights("--verified", saved(pd.concat([first, second])))


def test_any_spreadsheet_may_have_saved_the_file():
    check = answered()
    check.loc[:9, "verified"] = None
    expected = weights("--verified", saved(check[10:]))
    typed = check.assign(verified=" " + check["verified"].str.upper()).sort_values("text")
    typed.assign(row=typed["row"] * 1.0).to_csv("a.csv", sep=";", decimal=",")
    check[check.columns[::-1]].to_csv("b.txt", sep="\t", encoding="utf-8-sig", index=False)
    check.replace("=tech", "'=tech").to_excel("c.xlsx", index=False)
    for name in "a.csv", "b.txt", "c.xlsx", saved(check[["row", "verified"]]):
        assert weights("--verified", name) == expected, name


@pytest.mark.parametrize(("title", "encoding"), [("", "utf-16"), ("Checked\n", "utf-8")])
def test_a_file_that_cannot_be_read_gets_advice_that_applies_to_it(title, encoding):
    Path("check.csv").write_text(title + answered().to_csv(index=False), encoding)
    message = refusal("train", *DATA, "--verified", "check.csv")
    assert "Save it as CSV in UTF-8" in message
    assert "--sep" not in message


def test_a_column_gives_what_a_file_does_and_is_no_feature():
    check = answered()
    expected = weights("--verified", saved(check))
    known = check.set_index(check["row"] - 1)["verified"]
    TICKETS.assign(checked=known).to_csv("tickets.csv", index=False)
    assert weights("--verified-column", "checked") == expected
    assert weights("--verified", "check.csv", "--ignore", "checked") == expected


@pytest.mark.parametrize("other", [NEW, TICKETS[::-1], TICKETS[1:], TICKETS[:100]])
def test_a_file_that_belongs_to_other_data_is_noticed(other):
    saved(answered())
    other.to_csv("tickets.csv", index=False)
    assert "belongs to other data" in refusal("train", *DATA, "--verified", "check.csv")


def test_other_data_is_noticed_where_all_columns_have_the_same_few_values():
    frame = pd.DataFrame(np.random.default_rng(0).choice(["y", "n"], (200, 13))).add_prefix("q")
    data = saved(frame, "poll.csv"), "--target", "q0", "--header"
    check = pd.read_csv(io.StringIO(run("audit", *data, "--verify", 20).stdout))
    verified = "--verified", saved(check.assign(verified=check["given"]))
    saved(frame[frame.columns[::-1]].rename(columns={"q1": "first"}), "poll.csv")
    assert "Verified rows: 20." in run("train", *data, *verified).stderr
    saved(frame[::-1], "poll.csv")
    assert "belongs to other data" in refusal("train", *data, *verified)


def test_an_edited_row_is_accepted_once_its_fingerprint_is_cleared():
    check = answered(20)
    edited = TICKETS.copy()
    edited.loc[check["row"][3] - 1, "text"] += " again"
    saved(edited, "tickets.csv")
    assert f"row {check['row'][3]}," in refusal("train", *DATA, "--verified", saved(check))
    check.loc[3, "fingerprint"] = None
    assert "Verified rows: 20." in run("train", *DATA, "--verified", saved(check)).stderr


def test_ids_and_kept_columns_are_shown_and_never_take_the_name_of_an_own_column():
    ids = [f"T-{number}" for number in range(450)]
    saved(TICKETS.rename(columns={"text": "Row"}).assign(ticket=ids), "tickets.csv")
    found = records(run("audit", *DATA, "--keep", "gold", "--verify", 1))[0]
    assert list(found)[:4] == ["row", "gold", "Row_2", "ticket"]
    assert found["ticket"] == ids[int(found["row"]) - 1]


def test_no_row_is_left_once_all_are_verified():
    result = run("audit", *DATA[:3], "--verified-column", "gold", "--verify", 5)
    assert result.stdout == "row,text,given,suggested,suspicion,verified,fingerprint\n"
    assert "No row is left" in result.stderr


def test_a_wrong_answer_is_named_by_its_row():
    check = answered(20)
    row = check["row"][3]
    saved(check, "first.csv")
    check.loc[3, "verified"] = "sales"
    assert f"row {row} is verified as 'sales'" in refusal(
        "train", *DATA, "--verified", saved(check)
    )
    run("train", *DATA, "--verified", "check.csv", "--class", "sales", "-o", "model.json")
    assert "sales" in load("model.json").classes_
    both = "--verified", "first.csv", "--verified", "check.csv", "--class", "sales"
    assert f"row {row} is verified as 'sales', and before" in refusal("train", *DATA, *both)
    assert "'row' and 'verified'" in refusal("train", *DATA, "--verified", saved(check[["row"]]))


def test_votes_need_no_target_and_are_no_features():
    rng, gold = np.random.default_rng(0), TICKETS["gold"]
    careless = gold.where(rng.random(450) < 0.4, rng.permutation(gold))
    votes = {
        "careless": careless,
        "careful": gold.where(rng.random(450) < 0.7),
        "rule": TICKETS["team"],
    }
    TICKETS[["text"]].assign(**votes).to_csv("votes.csv", index=False)
    options = [word for name in votes for word in ("--votes", name)]
    report = run("train", "votes.csv", *options, "-o", "model.json").stderr
    assert load("model.json").score(NEW[["text"]], NEW["gold"]) > 0.95
    by_accuracy = report.partition("annotator")[2].split()[2:11:3]
    assert by_accuracy == ["careless", "rule", "careful"]


@pytest.mark.parametrize("options", [[], ["--loss", "logistic"]])
def test_the_corrected_file_has_all_the_data_and_a_new_column(options):
    rows = with_column(table(labels=("9", "10")), "suggested", lambda i: f"0{i}x")
    rows[2][-1], rows[10][-1] = "", "9"
    run("audit", write(rows), "--corrected", "all.csv", *options)
    found = pd.read_csv("all.csv", dtype=str, keep_default_na=False)
    assert [list(found)[:-1], *found.to_numpy()[:, :-1].tolist()] == rows
    assert found["suggested_2"].tolist() == ["10", "9", "9"] * 20


def test_libsvm_rows_go_through_the_loop():
    check = pd.read_csv(io.StringIO(run("audit", write(libsvm(), "rows"), "--verify", 20).stdout))
    assert check["features"].str.fullmatch(r"1:[\d.]+ 3:\d+").all()
    result = run("train", "rows", "--verified", saved(check.assign(verified=check["given"])))
    assert json.loads(result.stdout)["fitted"]["classes"]["array"] == ["-1", "+1"]
    assert "--corrected adds a column" in refusal("audit", "rows", "--corrected", "all.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o tickets.csv", "overwrite an input"),
        ("--report tickets.csv", "overwrite an input"),
        ("--corrected ./tickets.csv", "overwrite an input"),
        ("--verified check.csv -o check.csv", "overwrite an input"),
        ("-o out --report out", "one file"),
        ("--corrected -", "standard output"),
        ("--verify 5 --loss ramp", "leave out --loss"),
        ("--verified check.csv --lam 1", "leave out --loss"),
    ],
)
def test_a_wrong_call_changes_no_file(options, cause):
    before = {
        path: path.read_bytes() for path in [Path(write("row\n", "check.csv")), Path(DATA[0])]
    }
    assert cause in refusal("audit", *DATA, *shlex.split(options), status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
