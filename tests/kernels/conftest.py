import array_api_strict as strict
import numpy as np
import pytest

from margrave.runtime import device as devices


def _to_host(array):
    assert array.device == strict.Device("device1")
    return np.array(array.to_device(strict.Device("CPU_DEVICE")))


# Not the default device, so that mixing it with the host's arrays is an error.
STAND_IN = devices.Device(strict, strict.Device("device1"), _to_host)


@pytest.fixture(scope="module", params=["stand_in", "cupy"])
def gpu(request):
    """Makes "cuda" stand for array-api-strict, and then for a real GPU if there is one."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "stand_in":
            patch.setattr(devices, "cuda", lambda: STAND_IN)
        try:
            found = devices.cuda()
        except ValueError as error:
            pytest.skip(str(error))
        yield found
