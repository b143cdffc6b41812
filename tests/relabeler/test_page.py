"""The audit page, driven in Chromium as a person would."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quasisecant import Relabeler, load

from tests.support.commands import in_an_empty_folder, run  # noqa: F401
from tests.support.noisy_labels import blobs
from tests.support.tickets import WORDS, tickets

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
    download.value.save_as(name := download.value.suggested_filename)
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def next_step(page):
    return page.text_content("#done pre")


def test_rows_are_labelled_kept_over_a_reload_downloaded_and_trained_on(page):
    audit(page, frame := tickets(), "--verify", 60, "-o", "check.csv")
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
    check = pd.read_csv("check.csv", dtype=str, keep_default_na=False)
    assert answers.assign(verified="").to_csv() == check.to_csv()
    truth = frame["gold"][answers["row"].astype(int) - 1]
    assert answers["verified"].tolist() == truth.replace("=tech", "'=tech").tolist()
    run(*shlex.split(next_step(page))[1:])
    new = tickets(seed=1)
    assert load("model.json").score(new, new["gold"]) > 0.95


def test_a_second_round_has_its_own_file_and_the_command_takes_both(page):
    for _ in range(2):
        earlier = [f"--verified={path}" for path in Path().glob("verified*.csv")]
        audit(page, tickets(), "--verify", 2, "--class-weight", "=tech=2", *earlier)
        for key in "Enter", "Enter":
            page.keyboard.press(key)
        downloaded(page)
    assert "Verified rows: 4." in run(*shlex.split(next_step(page))[1:]).stderr
    assert load("model.json")[-1].class_weight == {"=tech": 2}


def test_the_command_names_the_last_of_several_downloads(page):
    audit(page, tickets(), "--verify", 3)
    for keys in ["1"], ["1", "1"], ["ArrowLeft", "2"]:
        for key in keys:
            page.keyboard.press(key)
        last = downloaded(page)
    assert len(list(Path().glob("verified*.csv"))) == 3
    named = shlex.split(next_step(page))[-3]
    assert pd.read_csv(named, dtype=str, keep_default_na=False).equals(last)


def test_with_no_row_left_the_page_is_the_summary_alone(page):
    X, y = blobs(60)
    Relabeler().fit(X, y, verified=y).report().to_html("audit.html", X)
    page.goto(Path("audit.html").absolute().as_uri())
    shown = [page.is_visible(part) for part in ("#summary", "#start", "#check")]
    assert shown == [True, False, False]


def test_names_are_not_broken_and_the_moves_share_a_line(page):
    audit(page, tickets().replace("café", "administration"))
    heights = {each.bounding_box()["height"] for each in page.locator("#choices button").all()}
    assert len(heights) == 1
    page.keyboard.press("Enter")
    assert page.locator("#undo").bounding_box()["y"] == page.locator("#skip").bounding_box()["y"]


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
    verified = np.where(np.arange(600) < 50, y, None)
    model = Relabeler().fit(X, votes=votes, verified=verified)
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
    names = {"pandas": pd, "model": model, "X": X, "y": y, "votes": votes, "verified": verified}
    exec(next_step(page), names)
    assert model.labels_[row] == "Équipe_20"
    assert "Verified rows: 51." in model.report().summary
    assert list(model.annotators_) == ["ann", "bo"]
    with pytest.raises(ValueError, match="data has 2 rows"):
        model.report().to_html("audit.html", ["a", "b"])


@pytest.mark.parametrize(
    "classes", [["=a", "NA", "'b"], ["007", "1.50", "2"], [False, True], [10, 20, 30]], ids=str
)
def test_python_reads_back_every_class_as_it_was(page, classes):
    X, codes = blobs(90, classes=len(classes))
    model = Relabeler().fit(X, y := np.array(classes)[codes])
    model.report().to_html("audit.html", X, 5)
    start(page)
    rows = []
    for place in range(len(classes)):
        rows.append(shown_row(page))
        page.keyboard.press(str(place + 1))
    downloaded(page)
    exec(next_step(page), {"pandas": pd, "model": model, "X": X, "y": y})
    assert model.labels_[rows].tolist() == model.classes_.tolist() == sorted(classes)


def test_a_code_of_two_digits_answers_one_row(page):
    X, y = blobs(300, classes=30, columns=20)
    Relabeler().fit(X, y).report().to_html("audit.html", X, 2)
    start(page)
    page.keyboard.type("12\n2\n")
    assert downloaded(page)["verified"].tolist() == ["12", "2"]
