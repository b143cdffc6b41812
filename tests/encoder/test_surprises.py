"""Data that would be misread, or that is unlike the training rows, does not pass in silence."""

import numpy as np
import pandas as pd
import pytest
from quasisecant import Encoder, train
from scipy.special import expit

TIMES = pd.Series(pd.date_range("2024-01-01", periods=200, freq="7h"))
LOCAL = TIMES.dt.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize("values", [np.arange(200.0), ["a", "b"] * 100], ids=["number", "category"])
def test_a_column_that_arrives_empty_gets_a_warning_though_training_had_gaps(values):
    frame = pd.DataFrame({"x": values}).mask(np.arange(200)[:, None] < 2)
    (encoder := Encoder().fit(frame)).transform(frame)
    with pytest.warns(UserWarning, match="100.0% of the rows are missing, far more"):
        encoder.transform(frame.mask(np.ones((200, 1), bool)))


@pytest.mark.parametrize("kind", [pd.Series, lambda times: times.astype(str)], ids=["type", "text"])
@pytest.mark.parametrize(("old", "new"), [(LOCAL, TIMES), (TIMES, LOCAL)])
def test_times_that_gain_or_lose_their_zone_get_a_warning(old, new, kind):
    encoder = Encoder().fit(kind(old).to_frame("at"))
    encoder.transform(kind(old).to_frame("at"))
    encoder.transform(kind(LOCAL.dt.tz_convert("UTC")).to_frame("at"))
    with pytest.warns(UserWarning, match="hours may be shifted"):
        encoder.transform(kind(new).to_frame("at"))


def test_the_code_na_gets_a_warning_only_if_it_shares_its_level_with_empty_cells():
    Encoder().fit(pd.DataFrame({"region": ["NA", "EU"] * 5}))
    Encoder().fit(pd.DataFrame({"risk": ["NA", "LOW", ""] * 5}))
    with pytest.warns(UserWarning, match="'NA' stands among codes such as 'EU'"):
        Encoder().fit(pd.DataFrame({"region": ["NA", "EU", ""] * 5}))


def test_points_that_seem_to_group_thousands_are_not_read_as_decimals():
    Encoder().fit(pd.DataFrame({"x": ["950.000", "1.200", "3.481"]}))
    Encoder().fit(pd.DataFrame({"x": ["950", "72", "811", "630", "1.2", "3.481"]}))
    Encoder().fit(pd.DataFrame({"x": ["999", "1.200", "3.481"]}))
    with pytest.raises(ValueError, match="may group thousands"):
        Encoder().fit(pd.DataFrame({"x": ["950", "811", "630", "1.200", "3.481"]}))


@pytest.mark.parametrize("sign", ["", "-"])
def test_nor_are_they_in_new_rows_or_with_a_sign(sign):
    grouped = pd.DataFrame({"x": [sign + cell for cell in ("950", "811", "630", "1.200")]})
    encoder = Encoder().fit(pd.DataFrame({"x": ["-3000", "500", "3000"]}))
    for read in Encoder().fit, encoder.transform:
        with pytest.raises(ValueError, match="may group thousands"):
            read(grouped)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rule_in_the_last_half_percent_of_a_number_is_learned(sign):
    rng = np.random.default_rng(0)
    amount, x = rng.lognormal(4, 1, 8000).round(2), rng.normal(size=8000)
    y = rng.random(8000) < expit(np.where(amount > 750, 5, x - 2))
    model = train(pd.DataFrame({"x": x, "amount": sign * amount, "y": y}), "y")
    new = pd.DataFrame({"x": 0.0, "amount": sign * np.array([400, 1000, 1500])})
    assert model.predict(new).tolist() == [False, True, True]
