"""The names by which a pickle from release 0.1 finds its preprocessing."""

from quasisecant._encoder import Encoder as TableEncoder
from quasisecant._encoding.sparse import SparseEncoder

__all__ = ["SparseEncoder", "TableEncoder"]
