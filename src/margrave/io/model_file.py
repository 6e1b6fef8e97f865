"""Saving and loading estimators."""

from pathlib import Path
from typing import Any

import numpy as np

from margrave.io import container, state
from margrave.io.container import ModelFileError
from margrave.io.files import StrPath, replaced
from margrave.io.soundness import check_model


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to one checksummed file of JSON and arrays.

    An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    model : estimator
        Any fitted estimator or reducer of margrave's.
    path : str or path-like
        The file to write.

    Raises
    ------
    TypeError
        If the model holds code, such as a callable kernel, or another library's objects.
    """
    arrays: list[np.ndarray] = []
    document = {"model": state.encode(model, arrays, type(model).__name__)}
    check_model(model)
    with replaced(path) as file:
        container.write(file, document, arrays)


def load(path: StrPath) -> Any:
    """Read a model that `save` or ``margrave train`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator
        The estimator as it was saved, or a `PreparedModel` if the command prepared its data.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or comes from a newer release.
    """
    return load_with_version(path)[0]


def load_with_version(path: StrPath) -> tuple[Any, int]:
    """The model, and the format version of its file."""
    with Path(path).open("rb") as file:
        start = file.read(len(container.MAGIC))
        if start == b"svm_type":
            raise ModelFileError(
                f"{path} is a LIBSVM model: use `margrave svm-predict` or load_libsvm_model"
            )
        if start != container.MAGIC:
            raise ModelFileError(f"{path} is not a margrave model, or its start is damaged")
        content = start + file.read()
    try:
        version, document, arrays = container.read(content)
        model = state.decode(document["model"], arrays)
        check_model(model)
    except ModelFileError as error:
        raise ModelFileError(f"cannot load {path}: {error}") from None
    except MemoryError:
        raise
    except Exception as why:  # a value of the wrong type can raise anything
        raise ModelFileError(f"cannot load {path}: its contents are not sound: {why}") from why
    return model, version
