"""What each command writes, where it writes it, and how it ends."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import quasisecant

from tests.support import FIXTURES
from tests.support.commands import (
    QUICK,
    column,
    in_an_empty_folder,  # noqa: F401
    records,
    refusal,
    run,
    table,
    text,
    train,
    with_column,
    write,
)

COMMANDS = ["train", "predict", "evaluate", "audit", "compare"]


def test_importing_the_package_loads_no_library_of_the_command_line():
    code = "import sys, quasisecant; print({'pyarrow', 'click'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_help_waits_for_no_numerical_library():
    code = "from quasisecant._cli.commands import main; import sys; main(['train', '-h'], "
    code += "standalone_mode=False); print({'numpy', 'sklearn', 'rich'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_goes_to_standard_output(command):
    assert command in run("--help").stdout
    assert "--encoding" in run(command, "-h").stdout


def test_the_version_is_that_of_the_package():
    assert quasisecant.__version__ in run("--version").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "does not exist"),
        (["data.csv", "--loss", "rmap"], "'ramp'"),
        (["data.csv", "--lam", "-1"], "--lam"),
        (["data.csv", "--lam", "nan"], "--lam"),
        (["data.csv", "--lam", "inf"], "--lam"),
        (["data.csv", "--class-weight", "yes"], "LABEL=WEIGHT"),
        (["data.csv", "--encoding", "klingon"], "--encoding"),
        (["data.csv", "-o", "data.csv"], "overwrite an input"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause):
    write(table())
    assert cause in refusal("train", *arguments, status=2)
    assert Path("data.csv").read_text() == text(table())


def test_train_cross_validates_lam_and_reports_on_standard_error():
    result = run("train", write(table()))
    report, model = " ".join(result.stderr.split()), json.loads(result.stdout)
    assert (
        "size number, as a curve age number, as a curve colour category, 3 levels y target"
        in report
    )
    assert "no 40 66.7% yes 20 33.3%" in report
    assert "chosen by 5-fold cross-validation" in report
    assert "100.00% (95% interval 93.98% to 100.00%). Always guessing 'no': 66.67%" in report
    assert f"Loss {model['fitted']['loss']}, lam {model['fitted']['lam']:g}" in report


def test_a_given_loss_and_lam_are_used():
    assert run("train", write(table()), *QUICK, "-o", "model.json").stdout == ""
    model = quasisecant.load("model.json")[-1]
    assert (model.loss_, model.lam_) == ("logistic", 0.01)


def test_too_few_rows_to_cross_validate_need_lam():
    assert "--lam" in refusal("train", write(table(3)))
    assert "too few rows to cross-validate" in train("data.csv")


def test_the_target_may_be_any_column():
    expected = run("train", write(table()), *QUICK).stdout
    write([[row[-1], *row[:-1]] for row in table()])
    actual = run("train", "data.csv", "--target", "y", *QUICK).stdout
    assert json.loads(actual)["fitted"] == json.loads(expected)["fitted"]


@pytest.mark.parametrize("option", ["--target", "--weight", "--ignore", "--category"])
def test_an_unknown_column_is_named_beside_the_known_ones(option):
    message = refusal("train", write(table()), option, "sise")
    assert "'sise'" in message
    assert "'size'" in message


def test_an_ignored_column_is_not_needed_to_predict():
    assert "age ignored" in train(write(table()), "--ignore", "age")
    result = run("predict", "model.json", write("size,colour\n12,red\n2,red\n"))
    assert column(result, "prediction") == ["yes", "no"]


def test_a_weight_of_3_on_a_class_equals_that_class_weight():
    train(write(table()), "--class-weight", "yes=3", "--no-curves")
    expected = quasisecant.load("model.json")[-1].coef_
    weighted = write(with_column(table(), "w", lambda i: 1 if i % 3 else 3))
    report = train(weighted, "--weight", "w", "--no-curves")
    assert "Always guessing 'yes': 60.00%" in report
    np.testing.assert_allclose(quasisecant.load("model.json")[-1].coef_, expected, atol=1e-3)


def test_balanced_classes_put_the_guess_at_a_half():
    assert ": 50.00%" in train(write(table()), "--class-weight", "balanced")


def test_a_class_weight_for_an_unknown_label_is_refused():
    assert "['Yes']" in refusal("train", write(table()), "--class-weight", "Yes=2")


@pytest.mark.parametrize("weight", ["-1", "", "heavy"])
def test_a_bad_weight_is_named_by_row(weight):
    write(with_column(table(), "w", lambda i: weight if i == 6 else 1))
    assert "row 7, column 'w'" in refusal("train", "data.csv", "--weight", "w")


def test_a_failure_leaves_the_old_output_and_no_other_file():
    write("old", "model.json")
    refusal("train", write("a,y\n1,no\n2,no\n"), "-o", "model.json")
    assert Path("model.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "model.json"]


def test_a_missing_output_folder_is_named():
    assert "nowhere" in refusal("train", write(table()), "-o", "nowhere/model.json")


def test_predict_writes_a_row_for_each_row_in_order():
    rows = with_column(table(), "id", lambda i: f"{99 - i:05}")
    train(write(table()))
    result = run("predict", "model.json", write(rows), "--keep", "id")
    assert result.stdout.startswith("id,prediction,score,probability_no,probability_yes\n")
    assert column(result, "id") == [row[0] for row in rows[1:]]
    assert column(result, "prediction") == [row[-1] for row in rows[1:]]
    for record in records(result):
        no, yes = float(record["probability_no"]), float(record["probability_yes"])
        assert no + yes == pytest.approx(1)
        assert (yes > no) == (float(record["score"]) > 0) == (record["prediction"] == "yes")
    run("predict", "model.json", "data.csv", "--keep", "id", "-o", "out.csv")
    assert Path("out.csv").read_text() == result.stdout


def test_predict_gives_a_probability_for_each_of_several_classes():
    train(write(table()), "--target", "colour", "--lam", "1e-4")
    for record in records(run("predict", "model.json", "data.csv")):
        likeliest = max(["red", "green", "blue"], key=lambda c: float(record[f"probability_{c}"]))
        assert record["prediction"] == likeliest


def test_predict_matches_columns_by_name_and_names_an_absent_one():
    train(write(table()))
    expected = run("predict", "model.json", "data.csv").stdout
    assert run("predict", "model.json", write([row[2::-1] for row in table()])).stdout == expected
    assert "['size'] are absent" in refusal(
        "predict", "model.json", write([row[1:] for row in table()])
    )


def test_a_kept_column_may_not_hide_a_column_of_the_output():
    train(write(table()))
    write(with_column(table(), "score", str))
    assert "--keep 'score'" in refusal("predict", "model.json", "data.csv", "--keep", "score")


def test_evaluate_counts_the_wrong_rows():
    train(write(rows := table()))
    rows[1][-1] = "no"
    result = run("evaluate", "model.json", write(rows))
    scores = {record["metric"]: float(record["value"]) for record in records(result)}
    assert scores["rows"] == 60
    assert scores["accuracy"] == pytest.approx(59 / 60)
    assert scores["commonest_class_accuracy"] == pytest.approx(41 / 60)
    assert scores["balanced_accuracy"] == pytest.approx((40 / 41 + 1) / 2)
    assert list(scores)[4:6] == ["auc", "log_loss"]
    assert list(scores.items())[6:10] == [
        ("precision_no", 1),
        ("recall_no", 40 / 41),
        ("precision_yes", 19 / 20),
        ("recall_yes", 1),
    ]


def test_evaluate_shows_both_spellings_of_an_unseen_label():
    train(write(table(labels=("<=50K", ">50K"))))
    message = refusal("evaluate", "model.json", write(table(labels=("<=50K.", ">50K."))))
    assert "'>50K.'" in message
    assert "'>50K'" in message


def test_audit_ranks_a_flipped_label_first():
    rows = with_column(table(), "id", lambda i: f"case{i + 1}")
    rows[2][-1], rows[10][-1] = "", "no"
    result = run("audit", write(rows), *QUICK, "--keep", "id")
    assert result.stdout.startswith("id,row,given,suggested,suspicion\ncase10,10,no,yes,")
    assert sorted(map(int, column(result, "row"))) == [1, *range(3, 61)]
    assert (np.diff(np.array(column(result, "suspicion"), float)) <= 0).all()


def test_compare_sets_a_loss_against_logistic():
    result = run("compare", write(table(15)), "--loss", "square")
    assert result.stdout.startswith("loss,score,difference,low,high,seconds\n")
    assert column(result, "loss") == ["logistic", "square"]


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((cell, f"'{cell}") for cell in ["=1+1", "@SUM(A1)", "+cmd", "-2+3"]),
        *((cell, cell) for cell in ["-1", "+1", "-1.5e3", "+", 'a "b", c', "007"]),
    ],
)
def test_a_formula_is_escaped_and_a_number_is_not(cell, written):
    train(write(table(labels=("no", cell))))
    write([["size", "age", "colour", cell], ["12", "30", "red", cell]])
    result = run("predict", "model.json", "data.csv", f"--keep={cell}")
    assert column(result, "prediction") == column(result, written) == [written]


@pytest.mark.parametrize("name", ["[/bold]", ":smile:", 'a"; DROP TABLE cells; --', "$path", "é"])
def test_a_name_is_neither_markup_nor_a_query(name):
    rows = table()
    rows[0][0] = name
    assert f"{name} number" in train(write(rows))


def test_control_characters_do_not_reach_the_terminal():
    assert r"\x1b[31myes" in train(write(table(labels=("no", "\x1b[31myes"))))


def test_a_file_name_is_not_a_pattern():
    write(table(30), "a1.csv")
    assert "Read 60 " in train(write(table(), "a[1].csv"))


def test_a_bare_model_is_refused_with_the_way_to_use_it():
    bare = FIXTURES / "version1" / "trainer.json"
    assert "quasisecant.load" in refusal("predict", bare, write(table()))


def test_a_warning_advises_options_and_not_parameters():
    report = train(write(table()), "--lam", "1e6")
    assert "never predicts the classes ['yes']" in report
    assert "Try a smaller --lam, or --class-weight balanced." in report
