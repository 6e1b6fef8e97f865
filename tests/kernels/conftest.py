import array_api_strict as strict
import numpy as np
import pytest

from margrave.runtime import device as devices


def _to_host(array):
    assert array.device == strict.Device("device1")
    return np.array(array.to_device(strict.Device("CPU_DEVICE")))


# Not the default device, so that mixing it with the host's arrays is an error; and with so little
# memory that small tests take several tiles.
STAND_IN = devices.Device(strict, strict.Device("device1"), 2**25, _to_host, lambda: None)


@pytest.fixture(params=["stand_in", "real_gpu"])
def gpu(request, monkeypatch):
    """Makes "cuda" stand for array-api-strict, and then for a real GPU if there is one."""
    return _as_cuda(request.param, monkeypatch)


@pytest.fixture(params=["cpu", "stand_in", "real_gpu"])
def device(request, monkeypatch):
    """Runs the test on the CPU, and then on each kind of `gpu`."""
    found = None if request.param == "cpu" else _as_cuda(request.param, monkeypatch)
    with devices.on_device("cuda" if found else "cpu"):
        yield found


def _as_cuda(name, monkeypatch):
    if name == "stand_in":
        monkeypatch.setattr(devices, "cuda", lambda: STAND_IN)
    try:
        return devices.cuda()
    except ValueError as error:
        pytest.skip(str(error))
