"""The docstrings that are put together from shared descriptions."""

import inspect
import re

import pytest

from margrave.cli.methods import METHODS

CLASSES = {type(method.build()) for method in METHODS.values()}
CLASSES |= {type(method.build_reducer()) for method in METHODS.values() if method.reducer}


@pytest.mark.parametrize("cls", sorted(CLASSES, key=str), ids=lambda cls: cls.__name__)
def test_each_parameter_is_described_once(cls):
    _, section = inspect.getdoc(cls).split("\n\nParameters\n----------\n")
    section, _ = section.split("\n\nAttributes\n----------\n")
    described = re.findall(r"^(\w+) : ", section, re.MULTILINE)
    assert sorted(described) == sorted(inspect.signature(cls).parameters)
