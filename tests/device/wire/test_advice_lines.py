import pytest
from msgspec.structs import replace

from lullwatch_device.values.advice import Advice, Mode, Moment, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_device.wire.sentences import SentenceReader
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band
from tests.support.bands import band
from tests.support.command import sentence

ADVICE = Advice(100, Status.OK, Mode.TR, channel=1, best=0, risk=0.0042, idle_ms=84.6)


def test_start_ms_counts_from_the_last_byte():
    lines = AdviceLines(band(2), Horizon(100, 80), baud=9600)
    # 44 bytes of ten bits take 45.8 ms.
    line = lines.line(Outgoing(7, ADVICE, start_s=5.080), now_s=5.0)
    assert line == sentence("PLWA,7,1,433125000,TR,34,100,4,85,0,OK")
    assert len(line) == 44


def test_advice_that_would_arrive_after_its_frame_began_is_dropped():
    lines = AdviceLines(band(2), Horizon(10, 20), baud=115_200)
    assert lines.line(Outgoing(7, ADVICE, start_s=5.003), now_s=5.0) is None
    assert lines.line(Outgoing(7, ADVICE, start_s=5.005), now_s=5.0) is not None


def test_word_of_a_fault_is_never_too_late():
    lines = AdviceLines(band(2), Horizon(10, 20), baud=115_200)
    line = lines.line(Outgoing(813, Advice(0, Status.NO_SDR), start_s=0.0), now_s=5.0)
    assert line == b"$PLWA,813,,,WAIT,,,,,,NO_SDR*20\r\n"


def test_a_frame_that_would_fill_the_link_is_refused_with_one_that_fits():
    with pytest.raises(InputError, match="--frame-slots 8`"):
        AdviceLines(band(16), Horizon(5, 20), baud=115_200).check_capacity()
    AdviceLines(band(16), Horizon(8, 20), baud=115_200).check_capacity()


def test_the_chance_of_an_idle_start_and_a_keep_off_follow_the_status():
    lines = AdviceLines(band(2), Horizon(10, 20), baud=115_200)
    advice = replace(ADVICE, mode=Mode.WAIT, starts_idle=0.974, keep_off_ms=4001)
    assert b",OK,97,5*" in lines.line(Outgoing(7, advice), now_s=0)


def test_the_moment_follows_those_unless_the_link_has_no_room_or_time_for_it():
    advice = replace(
        ADVICE, starts_idle=1.0, moment=Moment(6, 3, 0.0123, 0.99, 0.9, also=(0, 3, 16))
    )
    fast, slow = (AdviceLines(band(2), Horizon(10, 20), baud) for baud in (115_200, 57_600))
    assert b",OK,100,,6,3,12,99,900,9*" in fast.line(Outgoing(7, advice), now_s=0)
    assert b",OK,100*" in slow.line(Outgoing(7, advice), now_s=0)
    assert b",OK,100*" in fast.line(Outgoing(7, advice, start_s=5.0045), now_s=5.0)


@pytest.mark.parametrize("slot_ms", [1, 1000, 60_000])
def test_the_longest_line_fits_in_82_bytes(slot_ms):
    lines = AdviceLines(Band((24_000_000_000,) * 1024, slot_ms), Horizon(200, 300), baud=115_200)
    advice = Advice(0, Status.OK, Mode.WAIT, 1023, 1023, 1.0, 1000.0 * slot_ms, False, None, 1, 4e9)
    advice = replace(advice, moment=Moment(199 * slot_ms, slot_ms, 1.0, 1.0, 1.0))
    line = lines.line(Outgoing(65_535, advice), now_s=0)
    assert len(line) <= 82
    assert SentenceReader().feed(line)[0].keep_off_s == 9999
