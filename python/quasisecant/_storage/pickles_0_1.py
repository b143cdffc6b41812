"""The preprocessing in a pickle of release 0.1. Each encoder turns into today's as it is read."""

from typing import Any

import msgspec

from quasisecant._encoder import sparse
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.estimator import encoder_of


class Number:
    kind = "number"


class Category:
    kind = "category"


class TableEncoder:
    def __setstate__(self, state: dict[str, Any]) -> None:
        """It has the fields of the model file."""
        columns = [{"kind": column.kind, **vars(column)} for column in state["columns"]]
        _become(self, encoder_of(msgspec.convert(state | {"columns": columns}, Encoding)))


class SparseEncoder:
    def __setstate__(self, state: dict[str, Any]) -> None:
        encoder = sparse.SparseEncoder(state["index_base"])
        encoder.columns_, encoder.scales_ = state["columns"], state["scales"]
        _become(self, encoder)


def _become(old: object, new: object) -> None:
    old.__class__, old.__dict__ = type(new), vars(new)
