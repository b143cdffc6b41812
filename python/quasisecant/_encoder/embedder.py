"""Sentence embeddings through sentence-transformers, with a cache on disk."""

import hashlib
import sys
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from quasisecant._data import extras
from quasisecant._data.types import Mask
from quasisecant._display import progress
from quasisecant._encoder.cache import Cache
from quasisecant._encoder.request import Request

# Its embedding identifies a model, whatever it is called. Stored models rest on this text.
_PROBE = "Which of these 12 labels is wrong?"
# The relative distance by which one model's embeddings may differ between machines.
_ROUNDING = 0.01
# Texts between two writes to the cache, and two steps of the progress bar.
_BATCH = 128


class Embedder(msgspec.Struct, omit_defaults=True):
    """A name is only opened once a text is not in the cache, and never to run its code."""

    model: str
    """A name on the Hugging Face hub, or a folder."""
    probe: list[float]

    prefix: str = ""
    length: int | None = None
    """The tokens that it reads of a text. None is the embedder's own limit."""
    digest: str = ""
    """Of its weights. With the probe and the length, it tells the cache whose vectors are whose."""

    @classmethod
    def of(cls, request: Request) -> Self:
        name = str(request.embed)
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        model = _loaded(name, request.embed_length)
        sums = [float(weights.detach().double().sum()) for weights in model.parameters()]
        digest = hashlib.sha256(np.array(sums, np.float32).tobytes()).hexdigest()[:16]
        length = model.max_seq_length if isinstance(model.max_seq_length, int) else None
        if request.embed_length is not None:
            _require_length(model, name, request.embed_length)
        return cls(name, _encode(model, [_PROBE])[0].tolist(), request.embed_prefix, length, digest)

    def are_cut(self, texts: list[str]) -> Mask:
        if self.length is None:
            return np.zeros(len(texts), bool)
        tokenizer, limit = _loaded(self.model, self.length).tokenizer, self.length + 1
        batches = (
            [self.prefix + t for t in texts[i : i + _BATCH]] for i in range(0, len(texts), _BATCH)
        )
        tokens = (
            tokenizer(each, truncation=True, max_length=limit)["input_ids"] for each in batches
        )
        return np.array([len(ids) == limit for batch in tokens for ids in batch])

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        texts, settings = (
            [self.prefix + text for text in texts],
            f"{self.digest}{self.length or ''}",
        )
        identity = hashlib.sha256(
            np.array(self.probe, np.float32).tobytes() + settings.encode()
        ).digest()
        keys = [hashlib.sha256(identity + t.encode(errors="replace")).digest() for t in texts]
        vectors, absent = np.empty((len(texts), len(self.probe)), np.float32), []
        with closing(Cache()) as cache:
            for row, key in enumerate(keys):
                if (found := cache.get(key)) is None:
                    absent.append(row)
                else:
                    vectors[row] = np.frombuffer(found, np.float32)
            model = self._checked_model() if absent else None
            absent.sort(key=lambda row: -len(texts[row]))  # A batch is padded to its longest text.
            batches = [absent[start : start + _BATCH] for start in range(0, len(absent), _BATCH)]
            shown = len(batches) > 1 and (sys.stderr.isatty() or "ipykernel" in sys.modules)
            with progress.bar(shown, f"embedding {len(absent):,} texts", len(batches)) as advance:
                for rows in batches:
                    vectors[rows] = _encode(model, [texts[row] for row in rows])
                    cache.put([(keys[row], vectors[row].tobytes()) for row in rows])
                    advance()
        return vectors

    def _checked_model(self) -> Any:
        model = _loaded(self.model, self.length)
        now, then = _encode(model, [_PROBE])[0], np.array(self.probe)
        if now.shape != then.shape or np.linalg.norm(now - then) > _ROUNDING * np.linalg.norm(then):
            raise ValueError(
                f"the embedder {self.model!r} is not the one that the model was trained with: it "
                "gives other vectors. Restore it, or train again."
            )
        return model


def _encode(model: Any, texts: list[str]) -> NDArray[np.float32]:
    """A model that also takes images would fetch a bare text that looks like one's address."""
    inputs = [{"text": text} for text in texts]
    return np.asarray(model.encode(inputs, show_progress_bar=False), np.float32)


def _require_length(model: Any, name: str, length: int) -> None:
    try:
        _encode(model, ["a " * length])
    except (RuntimeError, IndexError, ValueError) as error:
        raise ValueError(
            f"the embedder {name!r} cannot read {length:,} tokens of a text"
        ) from error


def _loaded(name: str, length: int | None = None) -> Any:
    """A folder is opened again once any of its files has changed."""
    files = sorted(Path(name).rglob("*")) if Path(name).is_dir() else []
    model, own_length = _opened(name, tuple(path.stat().st_mtime_ns for path in files))
    if (length or own_length) != model.max_seq_length:
        model.max_seq_length = length or own_length
    return model


@lru_cache(maxsize=2)
def _opened(model: str, _changed: tuple[int, ...]) -> tuple[Any, int | None]:
    extras.require("embedding texts", "embed", "sentence_transformers")
    import sentence_transformers

    # Before version 6, it ran the code of a model in a folder without being asked to.
    if int((version := sentence_transformers.__version__).partition(".")[0]) < 6:
        raise ImportError(f"embedding texts needs sentence-transformers 6 or later, not {version}")
    try:
        opened = sentence_transformers.SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # The hub, torch and each file format have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"cannot open the embedder {model!r}: {cause}") from error
    return opened, opened.max_seq_length
