"""Telling skl2onnx which classes convert, and which never will."""

from contextlib import suppress
from typing import Any, NoReturn

from skl2onnx import get_model_alias, update_registered_converter, update_registered_parser

import quasisecant
from quasisecant._encoder.estimator import Encoder
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._trainer.linear import LinearClassifier
from quasisecant.onnx._graph import convert
from quasisecant.onnx._outputs import OPTIONS, declare_outputs, set_shapes

# skl2onnx looks a converter up by the exact class, so each exported estimator is named here.
_ESTIMATORS = ("Trainer", "TrainerCV", "Relabeler", "TransductiveTrainer")
_ALIAS = "QuasisecantLinearClassifier"
ENCODERS = (Encoder, SparseEncoder)


def register_package() -> None:
    for name in _ESTIMATORS:
        register(getattr(quasisecant, name))
    with suppress(ImportError):  # Dask is an extra of its own.
        from quasisecant.dask import DaskTrainer

        register(DaskTrainer)
    for encoder in ENCODERS:
        update_registered_parser(encoder, _parse_encoder)


def register(estimator: type[LinearClassifier]) -> None:
    """A class that already has a converter keeps it, since that may be the user's own."""
    try:
        get_model_alias(estimator)
    except RuntimeError:
        update_registered_converter(
            estimator,
            _ALIAS,
            set_shapes,
            convert,
            parser=declare_outputs,
            options=OPTIONS,
        )


def has_our_converter(estimator: type) -> bool:
    return bool(get_model_alias(estimator) == _ALIAS)


def refuse(encoder: object) -> NoReturn:
    if isinstance(encoder, SparseEncoder):
        what = "SparseEncoder, the Encoder of a model trained on a LIBSVM file,"
    else:
        what = "Encoder"
    raise ValueError(
        f"quasisecant's {what} cannot be converted to ONNX. Convert the classifier alone, with "
        "to_onnx(pipeline[-1]), and feed it pipeline[:-1].transform(X) as a dense array; or train "
        "with scikit-learn's own transformers in its place, such as a ColumnTransformer"
    )


def _parse_encoder(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> NoReturn:
    refuse(model)
