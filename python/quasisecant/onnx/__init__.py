"""Export to ONNX. It needs the extra: ``pip install 'quasisecant[onnx]'``.

Importing this module also registers the estimators with skl2onnx.
"""

from quasisecant._data import extras as _extras

_extras.require(__name__, "onnx", "onnxruntime", "skl2onnx")

from quasisecant.onnx._export import to_onnx
from quasisecant.onnx._registry import register_package

__all__ = ["to_onnx"]

register_package()
