"""Models that earlier releases saved must open, and give the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

import margrave
from margrave.cli.methods import METHODS

MODELS = sorted((Path(__file__).parent / "fixtures").glob("*/*.model"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_gives_its_recorded_answers(path):
    model, recorded = margrave.load(path), json.loads(path.with_suffix(".json").read_text())
    for name, expected in recorded["answers"].items():
        found = getattr(model, name)
        found = found(recorded["rows"]) if callable(found) else found
        if found.dtype.kind == "f":
            assert found == pytest.approx(np.array(expected), rel=1e-6, abs=1e-9)
        else:
            assert found.tolist() == expected


def test_every_method_has_a_saved_model():
    assert set(METHODS) <= {path.stem for path in MODELS}
