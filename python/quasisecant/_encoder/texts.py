"""Columns of running text, as TF-IDF of words and word pairs."""

import re
import unicodedata
from functools import cached_property
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from quasisecant._data.types import Floats
from quasisecant._encoder.column import FEWEST_ROWS, Column, Features, Kind, Notes, Reading
from quasisecant._files.cells import Cells, Levels

# Scripts that put no space between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff"
)
_SYMBOLS = "!?$%£€¥\u2600-\u27bf\U0001f000-\U0001faff"
_PUNCTUATION = r"\x00-/:-@\[-`{-\xbf،؛؟।॥\u2000-\u206f\u3000-\u303f\ufe0f"
# A token is one character of those scripts, one symbol, or a run of anything but punctuation. \w
# would cut words at their combining marks. Stored models rest on this pattern.
_TOKEN = rf"[{_UNSPACED}{_SYMBOLS}]|[^\s{_PUNCTUATION}{_UNSPACED}{_SYMBOLS}]+"
# Two characters of those scripts are about one word.
_WORD = re.compile(rf"[{_UNSPACED}]{{2}}|[^\s{_UNSPACED}]*[^\W\d_{_UNSPACED}][^\s{_UNSPACED}]*")
# A nested object, or bytes that are no text, such as an image.
_DATA = re.compile(r"""\{\s*["']|(?>(?s:.*?)\\x[0-9a-f]{2}){20}""")
# Names and codes have fewer words than this on average.
_WORDS, _WORDS_IF_UNIQUE = 2.5, 1.5
_PROBED_CHARACTERS = 200
# Each term costs a weight for each class.
_MOST_TERMS = 200_000


class Text(Column, tag="text"):
    terms: Annotated[list[str], msgspec.Meta(min_length=1)]
    idf: list[float]

    is_sparse: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not len(self.idf) == len(self.terms) == len(set(self.terms)):
            raise ValueError(f"the terms of column {self.name!r} repeat, or lack an idf")

    @property
    def width(self) -> int:
        return len(self.terms)

    def feature_names(self) -> list[str]:
        return [f"{self.name}: {term}" for term in self.terms]

    def variance(self, weights: Floats) -> float:
        """Terms count as independent. An idf tells a term's share of the rows."""
        idf = np.array(self.idf)
        squares = np.exp(1 - idf) * idf**2
        return float(np.average(weights**2, weights=squares))

    @cached_property
    def _fitted(self) -> Any:
        vectorizer = _vectorizer(vocabulary=self.terms)
        vectorizer.idf_ = np.array(self.idf)
        return vectorizer

    def features(self, cells: Cells, notes: Notes) -> Features:
        found = cells.levels
        distinct = self._fitted.transform(filled(found))
        if (unknown := found.present & (np.diff(distinct.indptr) == 0)).any():
            notes.many(cells, unknown[found.codes], "unknown", "hold no word that training saw")
        self.note_gaps(cells, ~found.present[found.codes], notes)
        return distinct[found.codes]


def is_running_text(found: Levels, is_mostly_unique: bool = False) -> bool:
    """Cells that are mostly unique are of no use as levels, so two words make them a text."""
    starts = [text[:_PROBED_CHARACTERS] for text in found.probe()]
    counts = [0 if _DATA.match(start) else len(_WORD.findall(start)) for start in starts]
    return bool(np.mean(counts) >= (_WORDS_IF_UNIQUE if is_mostly_unique else _WORDS))


def learn(name: str, found: Levels) -> Reading:
    vectorizer = _vectorizer(min_df=FEWEST_ROWS, max_features=_MOST_TERMS)
    try:
        vectorizer.fit(np.array(filled(found), dtype=object)[found.codes])
    except ValueError:  # No term is left.
        return Reading(Kind.WORDLESS)
    terms = vectorizer.get_feature_names_out().tolist()
    column = Text(terms, vectorizer.idf_.tolist(), name=name)
    column.usual_gaps = round(found.missing / len(found.codes), 3)
    # The inverse of scikit-learn's formula for the idf.
    rows = np.rint((1 + len(found.codes)) * np.exp(1 - vectorizer.idf_) - 1)
    thin = np.flatnonzero(rows == FEWEST_ROWS).tolist()
    return Reading(Kind.TEXT, column, found.missing, thin=thin)


def filled(found: Levels) -> list[str]:
    """The texts, where a mark of a missing value is empty."""
    return [text if known else "" for text, known in zip(found.texts, found.present, strict=True)]


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        preprocessor=_normalised,
        token_pattern=_TOKEN,
        ngram_range=(1, 2),
        sublinear_tf=True,
        **options,
    )
