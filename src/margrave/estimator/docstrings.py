"""Estimators share most of their parameters, so each is described once and filled in."""

import inspect
import textwrap
from collections.abc import Mapping

_PARAMETERS = {
    "degree": ("int", "The degree of the polynomial kernel."),
    "gamma": (
        "{'scale', 'auto'} or float",
        "The kernel's coefficient: 'scale' is 1 / (n_features * X.var()), with rows counted by "
        "their weights, and 'auto' is 1 / n_features.",
    ),
    "coef0": ("float", "The constant in the polynomial and sigmoid kernels."),
    "class_weight": (
        "dict or 'balanced'",
        "A factor on each class's errors. 'balanced' gives all classes the same total weight.",
    ),
    "cache_size": ("float", "Megabytes for stored kernel values."),
    "n_jobs": ("int", "The number of threads. None or -1 is all available cores, -2 all but one."),
    "device": (
        "{'cpu', 'cuda'}",
        "Where kernel values and distances are computed. 'cuda' is an NVIDIA GPU, through CuPy.",
    ),
    "verbose": ("bool", "Show progress on standard error."),
}


def with_sections[Class: type](
    cls: Class, parameters: Mapping[str, tuple[str, str]], attributes: str
) -> Class:
    """Complete the docstring's Parameters, and add its Attributes, ahead of any Examples.

    `parameters` gives a type and a description for each name beyond those that all share.
    """
    text, heading, examples = inspect.cleandoc(cls.__doc__ or "").partition("Examples\n")
    lines, known = [text.strip()], {**_PARAMETERS, **parameters}
    if "Parameters\n" not in text:
        lines += ["", "Parameters", "----------"]
    for name, parameter in inspect.signature(cls).parameters.items():
        if name in known:
            kind, description = known[name]
            lines.append(f"{name} : {kind}, default={parameter.default!r}")
            lines.append(textwrap.indent(textwrap.fill(description, 88), "    "))
    lines += ["", "Attributes", "----------", attributes, "", heading + examples]
    cls.__doc__ = "\n".join(lines).strip()
    return cls
