"""Export to ONNX. It needs the extra: ``pip install 'quasisecant[onnx]'``.

Importing this module also registers the estimators with skl2onnx.
"""

try:
    import onnxruntime  # noqa: F401
    import skl2onnx  # noqa: F401
except ImportError as error:
    raise ImportError(
        "quasisecant.onnx needs skl2onnx and onnxruntime: pip install 'quasisecant[onnx]'"
    ) from error

from quasisecant.onnx._export import to_onnx
from quasisecant.onnx._registry import register_package

__all__ = ["to_onnx"]

register_package()
