import logging

from lullwatch_device.system.fault_log import FaultLog


def test_a_storm_of_errors_takes_a_line_a_minute_and_is_counted(caplog):
    faults = FaultLog(logging.getLogger("test"))
    for tick in range(60_001):
        faults.warn(f"Error {tick}.", "Fix it.", tick / 1000)
    assert caplog.messages == [
        "Error 0. Fix it.",
        "Error 60000. Fix it. (59999 more since the last report.)",
    ]


def test_a_day_long_outage_takes_about_a_line_an_hour(caplog):
    faults = FaultLog(logging.getLogger("test"))
    for now_s in range(0, 86_400, 2):
        faults.warn("No dongle.", "Plug it in.", now_s)
    assert 24 <= len(caplog.messages) <= 30


def test_another_fault_is_not_hidden_by_the_first():
    faults = FaultLog(logging.getLogger("test"))
    assert faults.warn("No dongle.", "Plug it in.", 0)
    assert faults.warn("No permission.", "Join the group.", 1)
    assert not faults.warn("No dongle.", "Plug it in.", 2)
