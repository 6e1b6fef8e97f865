"""Estimators to and from plain data: JSON values that refer to a list of arrays."""

import dataclasses
import functools
import importlib
import inspect
import math
import sys
from numbers import Integral, Real
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

import margrave
from margrave.io.container import ModelFileError, check_shape

_SPARSE = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}
_WIDER: dict[Any, type] = {int: Integral, float: Real, Any: object}  # NumPy's scalars pass too


def encode(value: Any, arrays: list[np.ndarray], where: str) -> Any:
    """`value` as JSON, in which every object is `{tag: content}`. Arrays join `arrays`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, where) for item in items]

    def stored(array: np.ndarray) -> int:
        arrays.append(array)
        return len(arrays) - 1

    match value:
        case np.generic():
            return {"scalar": stored(np.array(value))}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            return {"dict": [each(pair) for pair in value.items()]}
        case np.ma.MaskedArray():
            return {"masked": each([value.data, np.ma.getmaskarray(value)])}
        case np.ndarray() if value.dtype == object:
            return {"objects": [list(value.shape), each(value.flat)]}
        case np.ndarray():
            return {"array": stored(value)}
        case sparse.sparray() | sparse.spmatrix():
            rows = value.tocsr()
            parts = each([rows.data, rows.indices, rows.indptr])
            return {"sparse": [type(rows).__name__, list(map(int, rows.shape)), *parts]}
        case np.random.RandomState():
            return {"random_state": each(value.get_state())}
    name = type(value).__name__
    if _our_class(name) is not type(value):
        raise TypeError(_refusal(value, where))
    state = {key: encode(item, arrays, f"{where}.{key}") for key, item in _state(value).items()}
    return {"object": [name, state]}


def decode(node: Any, arrays: list[np.ndarray]) -> Any:
    """The inverse of `encode`. It builds nothing but plain data and our own classes."""

    def each(items: Any) -> list[Any]:
        return [decode(item, arrays) for item in items]

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return each(node)
        case {"scalar": int(position)}:
            return arrays[position][()]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(each(items))
        case {"dict": list(pairs)}:
            return dict(each(pairs))
        case {"masked": [data, mask]}:
            return np.ma.MaskedArray(*each([data, mask]))
        case {"objects": [list(shape), list(items)]}:
            check_shape(shape)
            return np.fromiter(each(items), object, len(items)).reshape(shape)
        case {"array": int(position)}:
            return arrays[position]
        case {"sparse": [str(kind), list(shape), *parts]}:
            check_shape(shape)
            rows = _SPARSE[kind](tuple(each(parts)), shape=tuple(shape))
            rows.check_format(full_check=True)
            if (np.diff(rows.indptr) < 0).any():  # SciPy looks only if there are entries
                raise ModelFileError("the rows of a sparse array overlap")
            return rows
        case {"random_state": list(state)}:
            return _random_state(*each(state))
        case {"object": [str(name), dict(state)]}:
            cls = _our_class(name)  # first, as it imports the classes that the state may hold
            if cls is None:
                raise ModelFileError(f"it holds a {name!r}, which this release does not have")
            return _restored(cls, dict(zip(state, each(state.values()), strict=True)))
    raise ModelFileError(f"it holds the unknown value {str(node)[:60]}")


def _our_class(name: str) -> type | None:
    """A public estimator or a frozen dataclass of ours. Files name no module: classes may move."""
    found = getattr(margrave, name) if name in dir(margrave) else None
    if _is_estimator(found) or _is_record(found):
        return found
    for module_name, module in list(sys.modules.items()):
        found = vars(module).get(name) if module_name.startswith("margrave.") else None
        if _is_record(found) and found.__module__ == module_name:
            return found
    found = getattr(importlib.import_module("margrave.reduce"), name, None)
    return found if _is_estimator(found) else None


def _is_estimator(cls: Any) -> bool:
    ours = isinstance(cls, type) and cls.__module__.startswith("margrave.")
    return ours and issubclass(cls, BaseEstimator)


def _is_record(cls: Any) -> bool:
    is_dataclass = isinstance(cls, type) and dataclasses.is_dataclass(cls)
    return is_dataclass and cls.__dataclass_params__.frozen


def _state(instance: Any) -> dict[str, Any]:
    cls = type(instance)
    if _is_record(cls):
        fields = dataclasses.fields(instance)
        return {field.name: getattr(instance, field.name) for field in fields if field.init}
    return {
        name: value
        for name, value in vars(instance).items()
        if not isinstance(getattr(cls, name, None), functools.cached_property)
        and name != "device"  # the machine that opens the file may have no GPU
    }


def _restored(cls: type, state: dict[str, Any]) -> Any:
    if _is_record(cls):
        for name, hint in get_type_hints(cls).items():
            if name in state and not _fits(state[name], hint):
                raise ModelFileError(f"{cls.__name__}.{name} is of the wrong type")
        return cls(**state)
    # Through the constructor, so that a parameter newer than the file gets its default.
    parameters = inspect.signature(cls).parameters
    estimator = cls(**{name: state.pop(name) for name in parameters if name in state})
    for name in state:
        if name.startswith("__") or hasattr(getattr(cls, name, None), "__get__"):
            raise ModelFileError(f"it tries to replace {cls.__name__}.{name}")
    vars(estimator).update(state)
    return estimator


def _fits(value: Any, hint: Any) -> bool:
    """Whether the value is of the annotated class. What a container holds goes unchecked."""
    kind = get_origin(hint) or hint
    if kind is Union:
        return any(_fits(value, option) for option in get_args(hint))
    if isinstance(kind, TypeAliasType):
        return _fits(value, kind.__value__)
    return isinstance(value, _WIDER.get(kind, kind))


def _random_state(name: str, key: np.ndarray, position: int, *rest: Any) -> np.random.RandomState:
    if not 0 <= position <= len(key):
        raise ModelFileError("its random state is damaged")
    random_state: Any = np.random.RandomState()
    random_state.set_state((name, key, position, *rest))
    return random_state


def _refusal(value: Any, where: str) -> str:
    if callable(value):
        return (
            f"cannot save {where}: it is a function, and a model file holds no code. "
            "Use a named or precomputed kernel, or pickle the estimator"
        )
    return (
        f"cannot save {where}: a model file holds plain data and margrave's own estimators, "
        f"not a {type(value).__module__}.{type(value).__name__}"
    )
