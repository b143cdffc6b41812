"""Write the stored results into the manual and the README. It needs no peer and no data.

A page marks a place with `<!-- results: NAME -->` and `<!-- end -->`, and the function of that name
in tables.py fills it.
"""

import re
import sys

from benchmarks import store
from benchmarks.catalogue import SECTIONS
from benchmarks.publish import plots, tables
from examples.figures import save

EXPLANATIONS, PICTURES = store.ROOT / "docs" / "explanations", store.ROOT / "docs" / "img"
PAGES = store.ROOT / "README.md", EXPLANATIONS / "benchmarks.md", EXPLANATIONS / "paper.md"
PLACE = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page: str) -> str:
    if page.count("<!-- results:") != page.count("<!-- end -->"):
        raise ValueError("a place for results has no <!-- end -->, so prose would be overwritten")
    return PLACE.sub(lambda place: f"{place[1]}\n{getattr(tables, place[2])()}\n\n{place[3]}", page)


def everything() -> None:
    runs = store.runs()
    if missing := [section for section in SECTIONS if section not in runs]:
        sys.exit(f"The manual stays as it is until these have run too: {', '.join(missing)}")
    if len({runs[section]["hardware"] for section in SECTIONS}) > 1:
        sys.exit("The results are of several machines, so the manual stays as it is; run `all`")
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
    for draw in plots.ALL:
        save(draw(), PICTURES / f"{draw.__name__}.png")
