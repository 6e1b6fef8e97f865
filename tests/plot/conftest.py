import io
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def words():
    """Each piece of text in a display, as it is drawn."""

    def drawn(display):
        file = io.BytesIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            display.figure_.savefig(file, format="svg")
        return [each.text for each in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]

    return drawn
