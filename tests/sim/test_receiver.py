from itertools import count

import msgspec
import numpy as np
import pytest
import scipy.signal

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.stream import Capture
from lullwatch_models.occupancy import BUSY, IDLE
from lullwatch_sim.receiver import Impairments, SimulatedIq

CAPTURE = Capture(433_920_000, 250_000)
PERFECT = Impairments(noise_lsb=4, roll_off_db=0, dc_lsb=0, image_rejection_db=200, drift_db=0)
QUIET = np.zeros((2000, 8), bool)


def simulate(chunks, receiver=PERFECT, *, snr_db=15, slot_ms=1, capture=CAPTURE, seed=0):
    return SimulatedIq(
        iter(chunks),
        slot_ms=slot_ms,
        channels=split_capture(capture, 8),
        snr_db=np.broadcast_to(snr_db, 8).tolist(),
        capture=capture,
        receiver=receiver,
        seed=seed,
    )


def volts(source):
    runs = list(source.samples())
    lengths = [len(run.iq) for run in runs]
    assert [run.first_sample for run in runs] == np.cumsum([0, *lengths[:-1]]).tolist()
    return (np.concatenate([run.iq for run in runs]) - 127.5) @ [1, 1j]


def power_db(samples, low_hz, high_hz):
    hz, density = scipy.signal.welch(samples, 250_000, nperseg=1000, return_onesided=False)
    return 10 * np.log10(density[(low_hz <= hz) & (hz < high_hz)].mean())


def impaired(**fields):
    return msgspec.structs.replace(PERFECT, **fields)


def test_each_channel_has_its_own_snr_and_spares_its_neighbours():
    truth = QUIET | np.isin(np.arange(8), [1, 6])
    samples = volts(simulate([truth], snr_db=[0, 20, 0, 0, 0, 0, 3, 0]))
    noise_db = 10 * np.log10(2 * (4**2 + 1 / 12) / 250_000)
    over_db = [power_db(samples, hz, hz + 25e3) - noise_db for hz in np.arange(-4, 4) * 25e3]
    np.testing.assert_allclose(over_db, [0, 20.04, 0, 0, 0, 0, 4.76, 0], atol=0.15)


def test_roll_off_and_dc():
    samples = volts(simulate([QUIET], impaired(roll_off_db=6, dc_lsb=3)))
    assert abs(samples.mean()) == pytest.approx(3, abs=0.05)
    droop_db = power_db(samples, 10e3, 40e3) - power_db(samples, 123e3, 125e3)
    assert droop_db == pytest.approx(5.7, abs=0.4)


def test_image():
    receiver = impaired(noise_lsb=1, image_rejection_db=20)
    samples = volts(simulate([QUIET | (np.arange(8) == 6)], receiver, snr_db=35))
    rejection_db = power_db(samples, 50e3, 75e3) - power_db(samples, -75e3, -50e3)
    assert rejection_db == pytest.approx(20, abs=0.3)


def test_drift():
    samples = volts(simulate([QUIET], impaired(drift_db=2, drift_period_s=2)))
    swing = samples[115_000:135_000].var() / samples[365_000:385_000].var()
    assert 10 * np.log10(swing) == pytest.approx(4, abs=0.2)


def test_a_strong_signal_clips_rather_than_wraps():
    samples = volts(simulate([QUIET[:100] | (np.arange(8) == 6)], snr_db=60))
    assert np.mean(np.abs(samples.real) == 127.5) > 0.8


@pytest.mark.parametrize(("rate_hz", "slot_ms"), [(250_000, 1), (44_100, 0.9), (250_000, 37)])
def test_samples_depend_on_the_seed_but_not_on_chunks(rate_hz, slot_ms):
    truth = np.random.default_rng(0).random((103, 8)) < 0.5
    options = {"slot_ms": slot_ms, "capture": Capture(0, rate_hz)}
    whole = volts(simulate([truth], **options))
    assert len(whole) == int(103 * slot_ms * rate_hz / 1000)
    chunks = np.split(truth, [0, 1, 2, 2, 19, 70])
    np.testing.assert_array_equal(volts(simulate(chunks, **options)), whole)
    assert (volts(simulate([truth], seed=1, **options)) != whole).mean() > 0.9


def test_truth_is_pulled_lazily():
    pulled = count()
    next(simulate(QUIET[:5] for _ in pulled).samples())
    assert next(pulled) == 2


def test_the_detector_recovers_the_truth():
    truth = np.repeat(np.random.default_rng(0).random((100, 8)) < 0.5, 30, axis=0)
    source = DetectedSource(simulate([truth], Impairments()), split_capture(CAPTURE, 8), slot_ms=1)
    cells = np.concatenate([block.cells for block in source.blocks()])[500:]
    clear = ~truth[500:] & ~truth[499:-1]  # A burst's tail reaches into the next slot.
    assert (cells[truth[500:]] == BUSY).all()
    assert (cells[clear] == IDLE).mean() > 0.999


@pytest.mark.parametrize("table", ["noise_lsb = 0", "noise = 3", "drift_db = nan"])
def test_a_bad_table_is_refused(table):
    with pytest.raises(msgspec.ValidationError):
        msgspec.toml.decode(table, type=Impairments)
