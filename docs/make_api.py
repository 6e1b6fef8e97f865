"""Writes docs/api.md from the docstrings: python docs/make_api.py"""

import dataclasses
import inspect
import itertools
import re
from pathlib import Path

import margrave

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

`python docs/make_api.py` makes this page from the docstrings. The estimators also have what they
inherit from scikit-learn, such as `score`, `get_params` and `set_params`."""


def public(module):
    """Each public class and function by its full name, and then those of the public modules."""
    members = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    for name, member in members.items():
        if inspect.isclass(member) or inspect.isfunction(member):
            yield f"{module.__name__}.{name}", member
    for member in filter(inspect.ismodule, members.values()):
        yield from public(member)


def signature(name, function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def table(section, body):
    rows = [f"| {section} | Type | Meaning |", "|---|---|---|"]
    for entry in re.split(r"\n(?=\S)", body):
        head, _, meaning = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        cells = f"`{name}`", kind, " ".join(meaning.split())
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def markdown(docstring):
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring or "", flags=re.MULTILINE)
    yield summary.strip()
    for section, body in zip(rest[::2], map(str.strip, rest[1::2]), strict=True):
        if section in ("Parameters", "Attributes", "Returns", "Raises"):
            yield table(section, body)
        else:
            yield f"```pycon\n{body}\n```" if section == "Examples" else body


def methods(cls):
    for name, method in inspect.getmembers(cls, inspect.isroutine):
        if not callable(method):  # a cached property passes for a routine
            continue
        if not name.startswith("_") and (method.__module__ or "").startswith("margrave"):
            yield name, method


def entry(name, member):
    yield f"## {name}"
    if not dataclasses.is_dataclass(member):  # those are made for the user
        yield signature(name.rpartition(".")[2], member)
    yield from markdown(inspect.getdoc(member))
    for method_name, method in methods(member) if inspect.isclass(member) else ():
        summary, *sections = markdown(inspect.getdoc(method))
        yield f"- {signature(method_name, method)}: {' '.join(summary.split())}".removesuffix(": ")
        yield from sections


def page():
    members = dict(public(margrave))
    contents = ["| Name | What it is |", "|---|---|"]
    for name, member in members.items():
        link = f"[`{name.removeprefix('margrave.')}`](#{name.replace('.', '').lower()})"
        contents.append(f"| {link} | {inspect.getdoc(member).splitlines()[0]} |")
    entries = itertools.chain.from_iterable(itertools.starmap(entry, members.items()))
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *entries]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
