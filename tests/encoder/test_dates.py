"""Short years, other spellings, times of day, and what only looks like a date or a number."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from quasisecant import Encoder, Trainer, load, save
from scipy import sparse
from sklearn.pipeline import make_pipeline

from tests.support.commands import in_an_empty_folder, run, train  # noqa: F401

DAYS = [date(2023, 1, 13) + timedelta(11 * i) for i in range(60)]


def features(encoder, cells):
    return sparse.csr_array(encoder.transform([{"day": cell} for cell in cells])).toarray()


def fitted(cells, **options):
    return Encoder(**options).fit([{"day": cell} for cell in cells])


@pytest.mark.parametrize(("first", "last"), [(1950, 1999), (1940, 2005)])
def test_two_digit_years_stay_together_and_a_doubtful_century_is_named(first, last):
    days = [date(year, 3, 15) for year in range(first, last + 1)]
    cells = [f"{day:%m/%d/%y}" for day in days]
    with pytest.warns(UserWarning, match=f"read as {first} to {last}"):
        encoder = fitted(cells)
    assert_allclose(features(encoder, cells), features(fitted(days), days), atol=1e-12)


def test_the_century_is_the_models_and_an_older_file_has_that_of_its_release():
    rows = [{"day": f"{day:%m/%d/%y}"} for day in DAYS]
    save(make_pipeline(Encoder(), Trainer("square")).fit(rows, np.arange(60) > 29), "m.json")
    document = json.loads(Path("m.json").read_text())
    assert document["preprocessing"]["columns"][0].pop("first_year") == 1974
    Path("old.json").write_text(json.dumps(document | {"version": 2}))
    for name, year in ("m.json", 1975), ("old.json", 2075):
        assert_allclose(*features(load(name)[0], ["3/15/75", f"{year}-03-15"]))


@pytest.mark.parametrize(
    ("spelling", "date_format"),
    [
        ("%m/%d/%Y 12:00\u202fAM", None),
        ("%Y. %m. %d.", None),
        ("%d. %m. %Y", None),
        ("%Y%m%d", "%Y%m%d"),
        ("%y/%m/%d", "%y/%m/%d"),
    ],
)
def test_these_are_dates_too(spelling, date_format):
    cells = [day.strftime(spelling) for day in DAYS]
    encoder, expected = fitted(cells, date_format=date_format), features(fitted(DAYS), DAYS)
    assert_allclose(features(encoder, cells), expected, atol=1e-12)
    assert_allclose(features(encoder, DAYS), expected, atol=1e-12)


def test_the_command_line_stores_its_format_and_its_numbers():
    frame = pd.DataFrame({"n": range(60), "day": [f"{day:%Y%m%d}" for day in DAYS], "zip": 199911})
    frame.assign(y=frame["n"] > 29).to_csv("data.csv", index=False)
    report = train("data.csv", "--date-format=%Y%m%d", "--number=n")
    assert "day date: trend" in report
    assert "zip number" in report
    assert (
        load("model.json")[0].get_params().items()
        >= {"date_format": "%Y%m%d", "number": ["n"]}.items()
    )
    with pytest.raises(ValueError, match="no column holds dates in the format"):
        fitted(DAYS, date_format="%d.%m.")


def test_a_time_of_day_counts_from_midnight():
    minutes = np.arange(0, 1440, 7)
    encoder = fitted([f"{each // 60}:{each % 60:02}" for each in minutes])
    assert encoder.kinds_["day"] == "time of day: trend, hour"
    found = features(encoder, ["14:30", "2:30 PM"])
    assert_allclose(found[:, 0], (870 - minutes.mean()) / minutes.std())
    assert found[:, 1:].argmax(axis=1).tolist() == [14, 14]


@pytest.mark.parametrize(
    "cells", [["2.0", "2.1", "2.1.1"], ["10.0.0.1", "192.168.100.200", "192.0.2.7"]]
)
def test_versions_and_addresses_are_categories(cells):
    assert fitted(cells * 9).kinds_["day"] == "category, 3 levels"


def test_number_overrides_a_categorical_type():
    frame = pd.DataFrame({"zone": pd.Categorical([10, 20, 30] * 9)})
    assert Encoder(number="zone").fit(frame).kinds_["zone"] == "number"
