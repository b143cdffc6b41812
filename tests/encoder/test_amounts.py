"""Numbers with currencies, units and marks are read by one rule, or refused with the cause."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from quasisecant import Encoder, load, train

from tests.support.commands import in_an_empty_folder, refusal, run  # noqa: F401

RNG = np.random.default_rng(0)
PRICES = pd.Series(RNG.gamma(2, 800, 200).round(2))
UNITS = [
    *("{}", "${}", "US${}", "R$ {}", "₹{}", "CHF {}", "Rs. {}", "{} €", "{}\u00a0zł", "{} USD"),
    *("R {}", "S/ {}", "Bs. {}", "Mex${}", "RON {}", "\u200e{} ₪", "{} $ CA", "{} m2", "{} sq ft"),
    *("{} kg", "{}km/h", "{} m²", "{} °C", "${}/mo", "{} / month", "{} months"),
]
MARKS = ["..", ",.", ".,", " ,", "\u202f,", "'."]


def spelled(value, unit, marks, negative="-{}"):
    group, decimal = marks
    digits = f"{abs(value):,.2f}".translate(
        {ord(","): group * (group != decimal), ord("."): decimal}
    )
    if value >= 0:
        return unit.format(digits)
    return (
        unit.format(f"-{digits}") if negative == "inside" else negative.format(unit.format(digits))
    )


def features(cells, encoder=None):
    frame = pd.DataFrame({"price": cells})
    return (encoder or Encoder().fit(frame)).transform(frame)


@given(
    st.sampled_from(UNITS),
    st.sampled_from(MARKS),
    st.sampled_from(["-{}", "\u2212{}", "({})", "{}-", "inside"]),
    st.sampled_from([1, 1000]),
)
def test_an_amount_is_its_number_in_training_and_in_new_data(unit, marks, negative, factor):
    values = ((PRICES - 500) * factor + 0.25).round(2)
    cells = [spelled(value, unit, marks, negative) for value in values]
    encoder, expected = Encoder().fit(pd.DataFrame({"price": cells})), features(values)
    assert_allclose(features(cells, encoder), expected)
    assert_allclose(features(values, encoder), expected)
    assert_allclose(encoder.transform([{"price": cells[0]}]), expected[:1])


def test_a_model_of_plain_numbers_takes_groups_that_the_cells_explain():
    encoder = Encoder().fit(pd.DataFrame({"price": PRICES}))
    assert_allclose(features(["1,650.88", "2,000"], encoder), features([1650.88, 2000], encoder))
    with pytest.raises(ValueError, match="'2,000' is not a number"):
        features(["2,000"], encoder)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["579,-", "1.200,-", "12,50"], [579, 1200, 12.5]),
        (["CHF 500.-", "CHF 300.50", "CHF 1'000.–"], [500, 300.5, 1000]),
        (["Rs. 1,200/-", "Rs. 30.50", "Rs. 7/-"], [1200, 30.5, 7]),
        (["396,31- EUR", "12,50 EUR", "7,- EUR"], [-396.31, 12.5, 7]),
        (["€ - 396,31", "€ 12,50", "€ 7,00"], [-396.31, 12.5, 7]),
        (["'-396.31", "12.50+", "7"], [-396.31, 12.5, 7]),
        (["Rs.500", "Rs 20.50", "Rs. 7"], [500, 20.5, 7]),
        ([*(f"${i}.25" for i in range(40)), "$ -"], [*np.arange(40) + 0.25, 0]),
    ],
)
def test_a_dash_or_a_point_beside_a_price_changes_no_value(cells, values):
    assert_allclose(features(cells), features(values))


def test_round_thousands_are_ambiguous_too():
    rows = "".join(f"{1 + i % 20}.000;{i % 2}\n" for i in range(60))
    Path("data.csv").write_text(f"n;y\n{rows}")
    assert "'1.000' is ambiguous" in refusal("train", "data.csv")


def test_new_cells_between_semicolons_may_be_ambiguous_too():
    pd.DataFrame({"n": PRICES.astype(int), "x": PRICES, "y": PRICES > 1500}).to_csv(
        "data.csv", index=False
    )
    run("train", "data.csv", "-o", "model.json")
    Path("new.csv").write_text("n;x\n377;5\n1.921;7\n")
    assert "'1.921' is ambiguous" in refusal("predict", "model.json", "new.csv")
    Path("new.csv").write_text("n;x\n377;5\n1.921;7.5\n")
    run("predict", "model.json", "new.csv")


def test_a_list_of_choices_does_not_turn_the_point_of_another_column():
    frame = pd.DataFrame(
        {"d": [f"{1.001 + i / 50:.3f}" for i in range(90)], "pick": ["1,2", "2,3", "3"] * 30}
    )
    with pytest.raises(ValueError, match="'1,2' is not a number"):
        Encoder().fit(frame)
    assert "commas" not in Encoder(category="pick").fit(frame).kinds_["d"]


def test_indian_groups_and_plurals_are_read():
    cells = ["₹1,23,456.50", "₹12,34,567.00", "₹950.25"]
    assert_allclose(features(cells), features([123456.5, 1234567, 950.25]))
    assert_allclose(features(["1 month", "2 months", "9 months"]), features([1, 2, 9]))


def test_a_percentage_is_the_fraction_that_a_workbook_stores():
    encoder = Encoder().fit(pd.DataFrame({"price": (PRICES / 100).map("{:.2f}%".format)}))
    assert encoder.kinds_["price"] == "number in %"
    assert features(["8.37%", "0"], encoder).tolist() == features([0.0837, 0], encoder).tolist()
    with pytest.raises(ValueError, match=r"'8\.37' is not a number in %"):
        features(["8.37"], encoder)


@pytest.mark.parametrize(
    "forms", [("{} kg", "{} lb"), ("${}", "€{}"), ("{}%", "{}"), ("{}K", "{}M"), ("{} m", "{} ms")]
)
@pytest.mark.parametrize("values", [PRICES, PRICES.astype(int) // 20 + 1], ids=["unique", "whole"])
def test_mixed_units_are_refused(forms, values):
    cells = [forms[i % 3 == 0].format(value) for i, value in enumerate(values)]
    with pytest.raises(ValueError, match="'price' mixes units"):
        features(cells)


def test_new_data_in_another_unit_is_refused():
    encoder = Encoder().fit(pd.DataFrame({"price": PRICES.map("{} kg".format)}))
    with pytest.raises(ValueError, match=r"'3 lb' is not a number in kg.*another unit"):
        features(["2 kg", "3 lb"], encoder)


@pytest.mark.parametrize(
    "levels",
    [
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"],
        [f"{number} {a}{b}" for number in (1011, 2511) for a in "ABCDEF" for b in "ABCDEF"],
        [f"INV {number}" for number in range(50)],
        ["3G", "4G", "5G"],
        [f"{letter}{number}.{number % 7}" for letter in "EV" for number in range(40, 90)],
        ["1.x", "2.x", "3.x"],
        [f"RM {number}" for number in range(101, 111)],
        [f"{day} {month}" for day in range(1, 29) for month in ("Jan", "Feb")],
        [f"{flight}{line}" for flight in range(100, 130) for line in ("DL", "AA")],
        ["1st", "2nd", "3rd", "4th"],
        ["< 1 year", "1 year", "2 years", "3 years", "10+ years"],
        ["512 MB", "1 GB", "2 GB"],
    ],
    ids=lambda levels: levels[0],
)
def test_codes_and_a_few_labels_stay_categories(levels):
    assert Encoder().fit(pd.DataFrame({"a": levels * 3})).kinds_["a"].startswith("category")


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_group_thousands_is_told_by_other_columns_or_refused(mark):
    counts = pd.Series(RNG.integers(1000, 99_000, 200))
    frame = pd.DataFrame({"n": counts.map("{:,}".format).str.replace(",", mark), "y": counts > 5e4})
    frame.to_csv("data.csv", sep=";", index=False)
    assert f"column 'n': '{frame.n[0]}' is ambiguous" in refusal("train", "data.csv")
    other = "," if mark == "." else "."
    run("train", "data.csv", "--decimal", other, "-o", "model.json")
    frame.insert(0, "x", PRICES.astype(str).str.replace(".", other))
    frame.insert(0, "few", counts // 100)
    frame.to_csv("shown.csv", sep=";", index=False)
    for model in load("model.json"), train("shown.csv"):
        assert np.mean((model.predict(frame.assign(n=counts)) == "True") == frame.y) > 0.9
    columns = {each.name: each for each in model[0]._encoding.columns}
    assert columns["n"].maximum > 90_000
    assert columns["few"].notation.decimal == other


@pytest.mark.parametrize("mark", ["#N/A", "#DIV/0!", "\\N", ".", "-", "-999"])
def test_a_mark_of_a_missing_value_holds_in_every_kind_of_column_and_in_new_data(mark):
    days = pd.date_range("2024-01-01", periods=200).astype(str)
    frame = pd.DataFrame(
        {"price": PRICES, "shop": list("ab") * 100, "day": days, "y": PRICES > 1500}
    )
    is_gap = RNG.random(frame.shape) < 0.1
    frame.mask(is_gap).to_csv("clean.csv", index=False)
    frame.astype(str).mask(is_gap, mark).to_csv("marked.csv", index=False)
    options = ["--missing", mark] * mark.startswith("-")
    run("train", "clean.csv", "-o", "clean.json")
    run("train", "marked.csv", "-o", "marked.json", *options)
    for command in "predict", "evaluate":
        expected = run(command, "clean.json", "clean.csv").stdout
        assert run(command, "marked.json", "marked.csv").stdout == expected
        assert run(command, "clean.json", "marked.csv", *options).stdout == expected


def test_a_model_that_lists_no_marks_keeps_the_levels_that_look_like_them():
    frame = pd.DataFrame({"shop": ["x", "b", None] * 20, "y": [0, 1, 1] * 20})
    frame.to_csv("data.csv", index=False)
    document = json.loads(run("train", "data.csv").stdout.replace('"x"]', '"#n/a"]'))
    del document["preprocessing"]["missing"]
    Path("old.json").write_text(json.dumps(document))
    assert load("old.json").predict(frame.replace("x", "#N/A")[:3]).tolist() == ["0", "1", "1"]


def test_the_faults_of_all_columns_come_in_one_error():
    frame = pd.DataFrame({"a": PRICES, "b": PRICES**2, "c": -PRICES, "y": PRICES > 1500})
    frame.to_csv("clean.csv", index=False)
    run("train", "clean.csv", "-o", "model.json")
    frame = frame.astype(object)
    frame.loc[9, "a"], frame.loc[19, "c"] = "oops", "tbd"
    frame.to_csv("data.csv", index=False)
    for command in ["train"], ["predict", "model.json"]:
        _, first, second = refusal(*command, "data.csv").splitlines()
        assert "row 10, column 'a': 'oops'" in first
        assert "row 20, column 'c': 'tbd'" in second
