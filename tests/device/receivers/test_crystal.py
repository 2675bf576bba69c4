import pytest

from lullwatch_device.receivers.crystal import file_name, recall, remember
from lullwatch_device.receivers.timing.crystal_meter import UNKNOWN
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Crystal


def test_each_device_has_its_own_whatever_its_name(tmp_path):
    remember(Store(tmp_path / "new"), "rtlsdr ../../x 1", Crystal(31.5, 2))
    remember(Store(tmp_path / "new"), "rtlsdr ../../x 2", Crystal(-8, 26))
    assert recall(Store(tmp_path / "new"), "rtlsdr ../../x 1") == Crystal(31.5, 5)
    assert recall(Store(tmp_path / "new"), "rtlsdr ../../x 2") == Crystal(-8, 26)
    assert recall(Store(tmp_path / "new"), "rtlsdr ../../x 3") == UNKNOWN


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", '{"error_ppm": NaN, "doubt_ppm": 1}', '{"error_ppm": 1, "doubt_ppm": -1}'],
)
def test_a_damaged_file_means_an_unknown_crystal(tmp_path, text, caplog):
    (tmp_path / file_name("a")).write_text(text)
    assert recall(Store(tmp_path), "a") == UNKNOWN
    assert "measured anew" in caplog.text
