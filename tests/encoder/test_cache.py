"""The cache of embeddings, without an embedder."""

import os

import pytest
from quasisecant._encoder import cache

platformdirs = pytest.importorskip("platformdirs")


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "quasisecant" / "embeddings.sqlite"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_only_its_owner_can_read_it_even_if_others_could_before(path):
    cache.Cache().close()
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    cache.Cache().close()
    assert path.stat().st_mode & 0o777 == 0o600


def test_it_keeps_only_the_latest_vectors(path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 300)
    stored, keys = cache.Cache(), [bytes([number]) for number in range(10)]
    for key in keys:
        stored.put([(key, key * 100)])
    assert [stored.get(key) for key in keys] == [None] * 7 + [key * 100 for key in keys[7:]]
    stored.close()
