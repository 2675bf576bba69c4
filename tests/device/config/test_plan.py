from functools import reduce

import pytest

from lullwatch_device.config.plan import load_plan
from lullwatch_models.errors import InputError

CLEAN = """gain_db = 20.5
hold_ms = 0

[channels]
first_hz = 433_100_000
spacing_hz = 25_000
count = 8
"""


def load(tmp_path, text):
    path = tmp_path / "plan.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_plan(str(path))


@pytest.mark.parametrize(
    ("name", "count", "first_hz", "last_hz", "width_hz"),
    [
        ("pmr446", 16, 446_006_250, 446_193_750, 12_500),
        ("ism433", 69, 433_075_000, 434_775_000, 25_000),
        ("EU868", 8, 867_100_000, 868_500_000, 125_000),
        ("lte-1.4", 6, 805_550_000, 806_450_000, 180_000),
    ],
)
def test_presets_match_their_band_plans(name, count, first_hz, last_hz, width_hz):
    channels = load_plan(name).channels.resolve(806_000_000)
    assert (len(channels), channels.width_hz) == (count, width_hz)
    assert (channels.centers_hz[0], channels.centers_hz[-1]) == (first_hz, last_hz)


@pytest.mark.parametrize(
    ("region", "count", "default_mhz"),
    [
        ("us", 104, 906.875),
        ("eu868", 1, 869.525),
        ("eu433", 4, 433.875),
    ],
)
def test_meshtastic_presets_put_the_default_slot_where_its_manual_does(region, count, default_mhz):
    channels = load_plan(f"meshtastic-{region}").channels.resolve()
    # The firmware picks the slot from a djb2 hash of the preset's name.
    slot = reduce(lambda hashed, byte: (33 * hashed + byte) % 2**32, b"LongFast", 5381) % count
    assert (len(channels), channels.names[slot]) == (count, f"frequency slot {slot + 1}")
    assert channels.centers_hz[slot] == round(default_mhz * 1e6)


def test_a_plan_around_a_centre_asks_for_one():
    with pytest.raises(InputError, match="--center"):
        load_plan("lte-1.4").channels.resolve()


def test_listed_channels_keep_their_order(tmp_path):
    plan = load(tmp_path, "[channels]\nhz = [868.3e6, 868.1e6]\nwidth_hz = 125e3")
    assert plan.channels.resolve().centers_hz == (868_300_000, 868_100_000)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("433_100_000", "433.1e6").replace("= 8", "= 8.0"),
        CLEAN.replace("20.5", '"20.5"'),
    ],
)
def test_a_plan_as_people_type_it_equals_the_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("gain_db", "gian_db"), "`gian_db`.*Did you mean `gain_db`"),
        (CLEAN.replace("count", "cuont"), "Did you mean `count`"),
        (CLEAN + "ppm = 3", "belongs elsewhere"),
        (CLEAN.replace("20.5", "20,5"), "line 1"),
        (CLEAN.replace("20.5", "nan"), "gain_db"),
        ("My plan\n" + CLEAN, "line 1"),
        ("Gain_dB = 1\n" + CLEAN, "twice"),
        (CLEAN.replace("433_100_000", "433.1"), "looks like MHz"),
        (CLEAN.replace("= 8", "= 5000"), "<= 1024"),
        (CLEAN.replace("count = 8", ""), "`count`"),
        ("[channels]\nhz = [433e6, 433e6]\nwidth_hz = 1000", "twice"),
        ("ppm = 1", r"no `\[channels\]`"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        pytest.param("x = " + "[" * 50_000, "nests", id="deep"),
        pytest.param("#" * 300_000, "256 KiB", id="large"),
    ],
)
def test_a_bad_plan_is_refused_with_the_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_channels_are_named_from_a_list_or_by_number(tmp_path):
    two = CLEAN.replace("= 8", "= 2")
    assert load(tmp_path, two + 'names = ["Calling", "B"]').channels.resolve().names == (
        "Calling",
        "B",
    )
    assert load(tmp_path, two + 'numbered = "slot"').channels.resolve().names == (
        "slot 1",
        "slot 2",
    )
    with pytest.raises(InputError, match="1 `names` for 2 channels"):
        load(tmp_path, two + 'names = ["a"]')
    with pytest.raises(InputError, match="control character"):
        load(tmp_path, two + 'names = ["a", "\\u001b[2J"]')


def test_a_plan_with_no_crystal_error_leaves_it_to_be_measured(tmp_path):
    assert [load(tmp_path, f"{ppm}\n{CLEAN}").ppm for ppm in ("", "ppm = 0", "ppm = -31")] == [
        None,
        None,
        -31,
    ]


def test_eu868_s_channels_are_named_by_frequency_and_by_lorawan_s_number():
    channels = load_plan("eu868").channels.resolve()
    lorawan_mhz = [868.1, 868.3, 868.5, 867.1, 867.3, 867.5, 867.7, 867.9]
    mhz = [hz / 1e6 for hz in channels.centers_hz]
    assert list(channels.names) == [f"{one} (LoRaWAN {lorawan_mhz.index(one)})" for one in mhz]
