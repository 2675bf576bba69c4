from contextlib import closing

import pytest

from lullwatch_device.services.loop import IoLoop
from tests.device.receivers.listening import Air
from tests.support.standin import mock_usb, mock_usb_library, standin, standin_library  # noqa: F401


@pytest.fixture(scope="session")
def air(tmp_path_factory):
    return Air(tmp_path_factory.mktemp("air") / "noise.cu8")


@pytest.fixture
def loop():
    with closing(IoLoop()) as loop:
        yield loop
