"""What earlier releases stored, as tests/fixtures/pinning.py wrote it."""

import json
import pickle
import warnings

from sklearn.exceptions import InconsistentVersionWarning

from tests.fixtures import pinning
from tests.support import FIXTURES


class Release:
    def __init__(self, name):
        self.folder = FIXTURES / name
        self.expected = json.loads((self.folder / "expected.json").read_text(encoding="utf-8"))

    def unpickled(self, name):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

    def inputs(self, name):
        return pinning.inputs(self.folder, name)

    def __str__(self):
        return self.folder.name


RELEASES = [Release("release_0_1"), Release("release_0_2"), Release("release_0_3")]
