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

from quasisecant._display import progress
from quasisecant._encoder.cache import Cache

# Its embedding identifies a model, whatever it is called. Stored models rest on this text.
_PROBE = "Which of these 12 labels is wrong?"
# The relative distance by which one model's embeddings may differ between machines.
_ROUNDING = 0.01
# Texts between two writes to the cache, and two steps of the progress bar.
_BATCH = 128


class Embedder(msgspec.Struct):
    """A name is only opened once a text is not in the cache, and never to run its code."""

    model: str
    """A name on the Hugging Face hub, or a folder."""
    probe: list[float]

    @classmethod
    def named(cls, model: str) -> Self:
        model = str(Path(model).resolve()) if Path(model).is_dir() else model
        return cls(model, _encode(model, [_PROBE])[0].tolist())

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        identity = hashlib.sha256(np.array(self.probe, np.float32).tobytes()).digest()
        keys = [hashlib.sha256(identity + t.encode(errors="replace")).digest() for t in texts]
        vectors, absent = np.empty((len(texts), len(self.probe)), np.float32), []
        with closing(Cache()) as cache:
            for row, key in enumerate(keys):
                if (found := cache.get(key)) is None:
                    absent.append(row)
                else:
                    vectors[row] = np.frombuffer(found, np.float32)
            if absent:
                self._require_same_model()
            absent.sort(key=lambda row: -len(texts[row]))  # A batch is padded to its longest text.
            batches = [absent[start : start + _BATCH] for start in range(0, len(absent), _BATCH)]
            shown = len(batches) > 1 and (sys.stderr.isatty() or "ipykernel" in sys.modules)
            with progress.bar(shown, f"embedding {len(absent):,} texts", len(batches)) as advance:
                for rows in batches:
                    vectors[rows] = _encode(self.model, [texts[row] for row in rows])
                    cache.put([(keys[row], vectors[row].tobytes()) for row in rows])
                    advance()
        return vectors

    def _require_same_model(self) -> None:
        now, then = _encode(self.model, [_PROBE])[0], np.array(self.probe)
        if now.shape != then.shape or np.linalg.norm(now - then) > _ROUNDING * np.linalg.norm(then):
            raise ValueError(
                f"the embedder {self.model!r} is not the one that the model was trained with: it "
                "gives other vectors. Restore it, or train again."
            )


def _encode(model: str, texts: list[str]) -> NDArray[np.float32]:
    return np.asarray(_loaded(model).encode(texts, show_progress_bar=False), np.float32)


@lru_cache(maxsize=2)
def _loaded(model: str) -> Any:
    try:
        import sentence_transformers
    except ImportError as error:
        raise ImportError(
            "embedding texts needs sentence-transformers: pip install 'quasisecant[embed]'"
        ) from error
    # Before version 6, it ran the code of a model in a folder without being asked to.
    if int((version := sentence_transformers.__version__).partition(".")[0]) < 6:
        raise ImportError(f"embedding texts needs sentence-transformers 6 or later, not {version}")
    try:
        return sentence_transformers.SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # The hub, torch and each file format have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"cannot open the embedder {model!r}: {cause}") from error
