"""The audit page, driven in Chromium as a person would."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from noisy_labels import blobs
from quasisecant import Relabeler, load
from test_cli_support import in_an_empty_folder, run  # noqa: F401
from tickets import WORDS, tickets

playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"),
    pytest.mark.xdist_group("browser"),
]
CLASSES = sorted(WORDS)


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """A tab on a narrow screen, without a network. Any error or outside request fails the test."""
    context, faults = browser.new_context(offline=True, viewport={"width": 360, "height": 740}), []
    tab = context.new_page()
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    yield tab
    context.close()
    assert not faults


def start(page):
    page.goto(Path("audit.html").absolute().as_uri())
    page.click("#start")


def audit(page, frame, *options):
    frame.to_csv("tickets.csv", index=False)
    data = "tickets.csv", "--target", "team", "--ignore", "gold"
    run("audit", *data, "--report", "audit.html", *options)
    start(page)


def shown_row(page):
    return int(page.text_content("#place").split()[1]) - 1


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("verified.csv")
    return pd.read_csv("verified.csv", dtype=str, keep_default_na=False)


def test_rows_are_labelled_kept_over_a_reload_downloaded_and_trained_on(page):
    audit(page, frame := tickets(), "--verify", 60)
    for number in range(60):
        row = frame.iloc[shown_row(page)]
        assert page.text_content("#content dd") == row["text"]
        right = row["team"] == row["gold"]
        page.keyboard.press("Enter" if right else str(CLASSES.index(row["gold"]) + 1))
        if number == 30:
            page.reload()
            page.click("#start")
            assert page.text_content("#count") == "31 of 60 checked"
    answers = downloaded(page)
    truth = frame["gold"][answers["row"].astype(int) - 1]
    assert answers["verified"].tolist() == truth.replace("=tech", "'=tech").tolist()
    run(*shlex.split(page.text_content("#done pre"))[1:])
    new = tickets(seed=1)
    assert load("model.json").score(new, new["gold"]) > 0.95


def test_skipping_and_undoing_leave_no_answer(page):
    audit(page, tickets(), "--verify", 3)
    first = shown_row(page)
    for key in "1", "ArrowLeft", "ArrowRight":
        page.keyboard.press(key)
    page.click("#choices button:has-text('café')")
    third = page.text_content("#given")
    page.keyboard.press("Enter")  # It keeps the label, and does not press the button again.
    assert page.text_content("#count") == "2 of 3 checked, 1 skipped"
    assert downloaded(page)["verified"].str.lstrip("'").tolist() == ["", "café", third]
    page.click("#revisit")
    assert shown_row(page) == first


def test_no_key_answers_for_a_row_that_is_out_of_sight(page):
    audit(page, tickets())
    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("Enter")
    assert page.text_content("#count") == "0 of 100 checked"


def test_users_text_stays_text_and_fits_a_narrow_screen(page):
    hostile = '=1+1</script><img src=x onerror="alert(1)"><!-- $title "a,b"\n' + "w" * 300
    frame = tickets().replace("café", "<b>&amp;</b>")
    frame = frame.assign(text=hostile + " " + frame["text"]).rename(columns={"text": "<i>text"})
    audit(page, frame)
    text = frame["<i>text"][shown_row(page)]
    assert (page.text_content("#content dt"), page.text_content("#content dd")) == ("<i>text", text)
    assert page.locator("img, b, i").count() == 0
    assert "<b>&amp;</b>" in page.text_content("#summary svg")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.keyboard.press("Enter")
    assert downloaded(page)["<i>text"][0] == f"'{text}"


def test_python_writes_the_page_and_one_of_many_classes_is_found_by_typing(page):
    X, codes = blobs(600, classes=30, columns=20)
    y = np.array([f"Équipe_{code}" for code in codes], dtype=object)
    votes = pd.DataFrame({"ann": y, "bo": np.roll(y, 1)})
    model = Relabeler().fit(X, votes=votes, verified=np.where(np.arange(600) < 50, y, None))
    model.report().to_html("audit.html", [f"text {row}" for row in range(600)], 5)
    start(page)
    summary = page.text_content("#summary")
    for figure in model.noise_rate_, *model.intervals_["accuracy"], model.annotators_["bo"]:
        assert f"{figure:.1%}" in summary
    assert page.text_content("#content dd") == f"text {(row := shown_row(page))}"
    page.keyboard.type("equipe 2")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    downloaded(page)
    exec(page.text_content("#done pre"), {"pandas": pd, "model": model, "X": X, "y": y})
    assert model.labels_[row] == "Équipe_20"
    with pytest.raises(ValueError, match="data has 2 rows"):
        model.report().to_html("audit.html", ["a", "b"])
