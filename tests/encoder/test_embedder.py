"""Texts as sentence embeddings, by the real all-MiniLM-L6-v2."""

import json
import sqlite3
from contextlib import closing
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from quasisecant import Encoder, load
from quasisecant._encoder import embedder

from tests.support.commands import column, in_an_empty_folder, refusal, run, train, write  # noqa: F401

pytestmark = [
    pytest.mark.skipif(
        not find_spec("sentence_transformers"), reason="needs sentence-transformers"
    ),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
    pytest.mark.xdist_group("embedder"),
]

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {
    "animal": ["dog", "cat", "horse", "sheep", "tiger", "rabbit", "wolf", "goat"],
    "vehicle": ["car", "bus", "truck", "train", "bicycle", "tractor", "van", "taxi"],
}
ROWS = [["text", "y"], *([f"we saw a {w} today", y] for y, ws in TOPICS.items() for w in ws)]
UNSEEN = [["text"], ["look at this lion"], ["look at this motorbike"]]


@pytest.fixture(autouse=True)
def with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)


@pytest.fixture
def folder():
    embedder._loaded(MODEL).save("embedder")
    return Path("embedder")


def test_an_embedder_knows_words_that_training_never_saw():
    assert f"text, as 384 numbers by {MODEL}" in train(write(ROWS), "--embed", MODEL)
    assert MODEL in Path("model.json").read_text()
    assert column(run("predict", "model.json", write(UNSEEN)), "prediction") == list(TOPICS)


def test_cached_texts_and_opening_a_model_need_no_embedder(monkeypatch):
    train(write(ROWS), "--embed", MODEL)
    rows = [{"text": text} for text, _ in ROWS[1:]]
    expected = load("model.json").decision_function(rows)
    monkeypatch.setattr(embedder, "_loaded", None)
    assert_array_equal(load("model.json").decision_function(rows), expected)


def test_a_folder_serves_as_its_name_does_from_any_directory(folder, monkeypatch):
    rows = [{"text": text} for text, _ in ROWS[1:]]
    by_name, by_folder = (Encoder(embed=model).fit(rows) for model in (MODEL, folder))
    monkeypatch.chdir(folder)
    new = [{"text": "a new text"}]
    assert_array_equal(by_folder.transform(new), by_name.transform(new))


def test_the_prefix_and_the_length_are_stored_and_cut_texts_are_counted():
    rows = [
        ["text", "y"],
        *([f"{'so ' * 20 * (i % 2)}{text}", y] for i, (text, y) in enumerate(ROWS[1:])),
    ]
    options = "--embed", MODEL, "--embed-prefix", "query: "
    assert "8 cut at 16 tokens" in train(write(rows), *options, "--embed-length", 16)
    texts = [{"text": f"{'so ' * 20}{word}"} for word in ("dog", "bus")]
    assert_array_equal(*load("model.json")[0].transform(texts))
    assert " cut at" not in train("data.csv", *options)
    encoder = load("model.json")[0]
    assert np.ptp(encoder.transform(texts), axis=0).any()
    by_hand = Encoder(embed=MODEL).fit([{"text": f"query: {text}"} for text, _ in rows[1:]])
    assert_array_equal(
        by_hand.transform([{"text": "query: a"}]), encoder.transform([{"text": "a"}])
    )
    assert "cannot read 9,999 tokens" in refusal(
        "train", "data.csv", *options, "--embed-length", 9999
    )


def test_a_folder_that_is_saved_again_gives_its_new_vectors(folder):
    rows = [{"text": text} for text, _ in ROWS[1:]]
    before = Encoder(embed=folder).fit_transform(rows)
    model = deepcopy(embedder._loaded(MODEL))
    next(model.parameters()).data[model.tokenizer.vocab["dog"]] *= -1
    model.save(str(folder))
    assert not np.allclose(Encoder(embed=folder).fit_transform(rows), before, atol=1e-3)


def test_the_code_of_an_embedder_is_never_run(folder):
    (folder / "own.py").write_text("open('ran', 'w').close()\nclass Own: ...\n")
    modules = json.loads((folder / "modules.json").read_text())
    modules[0]["type"] = "own.Own"
    (folder / "modules.json").write_text(json.dumps(modules))
    assert "cannot open the embedder" in refusal("train", write(ROWS), "--embed", folder)
    assert not Path("ran").exists()


def test_another_embedder_under_the_same_name_is_refused():
    train(write(ROWS), "--embed", MODEL)
    document = json.loads(Path("model.json").read_text())
    document["preprocessing"]["columns"][0]["embedder"]["probe"].reverse()
    write(json.dumps(document), "model.json")
    assert "gives other vectors" in refusal("predict", "model.json", write(UNSEEN))


@pytest.mark.parametrize("damage", ["no database", "refuses writes"])
def test_a_broken_cache_costs_only_a_warning(damage):
    train(write(ROWS), "--embed", MODEL)
    path = Path("cache/quasisecant/embeddings.sqlite")
    if damage == "no database":
        path.write_text("something else" * 100)
    else:
        with closing(sqlite3.connect(path)) as database:
            refuse = "BEGIN SELECT RAISE(FAIL, 'the disk is full'); END"
            database.execute(f"CREATE TRIGGER refusal BEFORE INSERT ON vectors {refuse}")
    result = run("predict", "model.json", write(UNSEEN))
    assert "embeddings are not cached" in result.stderr
    assert column(result, "prediction") == list(TOPICS)
