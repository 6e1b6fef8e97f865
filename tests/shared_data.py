"""Real data sets for the tests that can use them. Without the folder, those tests skip."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"the data set {name} is not installed")
    return DATA / name
