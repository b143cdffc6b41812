"""One HTML file with a `Relabeler`'s findings and the rows to check. It loads nothing else."""

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa

from quasisecant._data.matrix import is_sparse
from quasisecant._files import csv_text
from quasisecant._relabeler.findings import Findings
from quasisecant._relabeler.review import checklist, content, summary
from quasisecant._relabeler.review.checklist import Checklist

ROWS = 100
# In the next step, it stands for the name that the script gives the download.
DOWNLOAD = "answers.csv"
# The classes on offer for a row, of many. They have the keys 1 to 9.
_LIKELY = 9
# It reads text, since pandas would take the class "NA" for missing and "07" for 7. In the file, a
# class that looks like a formula has an apostrophe before it.
_PYTHON = """\
classes = {{mark + str(c): c for mark in ("'", "") for c in model.classes_}}
answers = pandas.read_csv("{download}", dtype=str, keep_default_na=False)
verified = {verified}
for row, name in zip(answers["row"], answers["verified"]):
    verified[int(row) - 1] = classes[name] if name else None
model.fit(X, y, {others}verified=verified)"""


def of_data(found: Findings, classes: list[Any], data: Any, count: int, title: str) -> bytes:
    """`data` has the content of the training rows."""
    table, places = content.of_data(data), np.arange(len(found.given))
    if len(table) != len(places):
        raise ValueError(
            f"data has {len(table):,} rows, and the model was fitted to {len(places):,}"
        )
    columns = range(1 if is_sparse(data) else len(table.names))
    others = {
        "sample_weight": found.weights is not None,
        "votes": found.annotators,
        "groups": found.grouped,
    }
    next_step = _PYTHON.format(
        download=DOWNLOAD,
        verified="list(verified)" if found.checked.any() else f"[None] * {len(places)}",
        others="".join(f"{name}={name}, " for name, given in others.items() if given),
    )
    return render(
        found,
        checklist.of(found, classes, count, table, [], columns, places, places),
        title,
        next_step,
    )


def render(found: Findings, rows: Checklist, title: str, next_step: str) -> bytes:
    template, style, script = (
        (files(__package__) / "static" / f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    page = Template(template).substitute(
        title=escape(title),
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'",
        style=style,
        script=script,
        summary=summary.as_html(found, rows.classes),
        count=f"{len(rows.rows):,} row{'s' * (len(rows.rows) != 1)}",
        next_step='<span class="name"></span>'.join(escape(next_step).rsplit(DOWNLOAD, 1)),
        # Without a "<", no text can end the element or open a comment.
        data=json.dumps(_data(rows)).replace("<", r"\u003c"),
    )
    return page.encode(errors="replace")


def _data(rows: Checklist) -> dict[str, Any]:
    columns = rows.columns()
    # The script puts each answer between these cells and the fingerprint.
    before = list(columns.values())[: list(columns).index("verified")]
    csv = {
        "header": csv_text.rows(pa.array([name]) for name in columns)[0].as_py(),
        "rows": list(zip(csv_text.rows(before).to_pylist(), rows.fingerprints, strict=True)),
        "classes": csv_text.rows([pa.array(rows.classes)]).to_pylist(),
    }
    likely = np.argsort(-rows.probabilities, axis=1, kind="stable")[:, : _LIKELY + 1].tolist()
    shown = [
        {
            "number": int(rows.rows[i]),
            "cells": [[name, cells[i]] for name, cells in rows.content.items()],
            "given": None if given < 0 else given,
            "likely": [label for label in likely[i] if label != given][:_LIKELY],
        }
        for i, given in enumerate(rows.given.tolist())
    ]
    # Progress belongs to these rows and classes, whatever the file is called.
    key = _digest(json.dumps([rows.rows.tolist(), rows.fingerprints, rows.classes]))
    return {"key": f"quasisecant {key}", "classes": rows.classes, "rows": shown, "csv": csv}


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
