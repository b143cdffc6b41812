"""Parameters and fitted attributes as JSON values. Reading them runs no code that a file names."""

from collections.abc import Mapping
from datetime import date, datetime
from inspect import signature
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from quasisecant import losses
from quasisecant._storage.absent_loss import AbsentLoss
from quasisecant.losses._loss import built_in_class, built_in_params, is_custom

_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
        *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
        *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit"),
    )
}
_DTYPES = {
    *("bool", "str", "object", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


_TIMES = "datetime64[", "timedelta64["


def pack(value: Any) -> Any:
    """A JSON value. Raises TypeError for what has none, such as a function."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    if isinstance(value, list | tuple):
        return [pack(each) for each in value]
    if isinstance(value, Mapping):
        return {"pairs": pack(list(value.items()))}
    if isinstance(value, losses.Loss):
        return _pack_loss(value)
    if type(value) in _SPLITTERS.values():
        parameters = {name: getattr(value, name) for name in signature(type(value)).parameters}
        return {"splitter": type(value).__name__, "parameters": pack_each(parameters)}
    if hasattr(value, "__array__"):
        return _pack_array(np.asarray(value))
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _pack_loss(loss: losses.Loss) -> dict[str, Any]:
    if not is_custom(loss) and (parent := built_in_class(loss)):
        return {"loss": parent.name, "parameters": pack_each(built_in_params(loss))}
    parameters = {}
    for name, value in loss.get_params().items():
        try:
            parameters[name] = pack(value)
        except TypeError:  # They only describe a user's loss, so a description will do.
            parameters[name] = f"<{type(value).__name__}>"
    return {"custom_loss": str(loss.name), "parameters": parameters}


def _pack_array(array: NDArray[Any]) -> dict[str, Any]:
    if array.dtype.kind in "mM" and array.ndim:
        return {"dtype": array.dtype.name, "array": array.astype(np.int64).tolist()}
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    if dtype not in _DTYPES or not array.ndim:
        raise TypeError(f"an array of {array.dtype} cannot be stored")
    plain = array.dtype.kind in "biuU" or (array.dtype.kind == "f" and np.isfinite(array).all())
    return {"dtype": dtype, "array": array.tolist() if plain else pack(array.tolist())}


def unpack(value: Any) -> Any:
    """The inverse of `pack`."""
    match value:
        case list():
            return [unpack(each) for each in value]
        case {"float": str(text)}:
            return float(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"dtype": str(dtype), "array": list(entries)} if dtype.startswith(_TIMES):
            return np.array(entries, np.int64).astype(dtype)
        case {"pairs": list(pairs)}:
            return dict(unpack(pairs))
        case {"loss": str(name), "parameters": dict(parameters)}:
            return losses.get(name).set_params(**unpack_each(parameters))
        case {"custom_loss": str(name), "parameters": dict(parameters)}:
            return AbsentLoss(name, unpack_each(parameters))
        case {"splitter": str(name), "parameters": dict(parameters)}:
            return _SPLITTERS[name](**unpack_each(parameters))
        case {"dtype": str(dtype), "array": list(entries)} if dtype in _DTYPES:
            return np.array(unpack(entries), dtype=dtype)
        case dict():
            raise ValueError(f"an object with the keys {list(value)} is not a known kind of value")
    return value


def pack_each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: pack(value) for name, value in values.items()}


def unpack_each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: unpack(value) for name, value in values.items()}
