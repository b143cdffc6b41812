"""The manual shows the stored results of the benchmarks, and the demo makes its point."""

import pandas as pd
import pytest

from benchmarks import publish, store
from benchmarks.catalogue import SECTIONS
from benchmarks.publish import plots, tables
from examples.noisy_labels import best_accuracy


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda page: page.name)
def test_a_page_shows_the_stored_results(page):
    text = page.read_text(encoding="utf-8")
    assert publish.PLACE.search(text)
    assert text == publish.filled(text), "run: python -m benchmarks publish"


def test_a_place_without_an_end_takes_no_text_with_it():
    page = "<!-- results: gaps -->\n\nProse.\n\n<!-- results: threads -->\n<!-- end -->"
    with pytest.raises(ValueError, match="has no <!-- end -->"):
        publish.filled(page)


def test_every_section_has_run_on_one_machine():
    assert {path.stem for path in store.FOLDER.glob("*.csv")} == set(store.runs()) == set(SECTIONS)
    assert len({run["hardware"] for run in store.runs().values()}) == 1


def test_every_section_is_shown(monkeypatch):
    shown = set()
    for module in plots, tables:
        monkeypatch.setattr(module, "read", lambda name: shown.add(name) or store.read(name))
    manual = publish.filled("".join(page.read_text(encoding="utf-8") for page in publish.PAGES))
    for draw in plots.ALL:
        assert draw().axes
        assert f"img/{draw.__name__}.png" in manual
    assert shown == set(SECTIONS)


def test_a_claim_is_clear_only_where_the_interval_leaves_out_zero(monkeypatch):
    differences = [1.1, 1.0, 0.0, -1.0, -1.1, -5.0]
    claims = pd.DataFrame({"claim": "It wins", "difference": differences, "half width": 1.0})
    monkeypatch.setattr(tables, "read", lambda name: claims)
    titles, _, counts = tables.paper_claims().splitlines()
    assert titles == "| Claim | Clearly for | Unclear | Clearly against |"
    assert counts == "| It wins | 1 | 3 | 2 |"


def test_a_result_is_stale_once_the_code_or_the_machine_differs(monkeypatch):
    now = {"commit": "new", "hardware": "here"}
    runs = {"fresh": now, "older": now | {"commit": "old"}, "remote": now | {"hardware": "there"}}
    monkeypatch.setattr(store, "conditions", lambda: now)
    monkeypatch.setattr(store, "runs", lambda: runs)
    assert store.stale([*runs, "never"]) == ["older", "remote", "never"]


def test_the_loss_decides_the_demo():
    assert best_accuracy("ramp", 0.1) > best_accuracy("hinge", 0.1) + 0.1
