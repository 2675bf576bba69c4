from lullwatch_device.agent.lead import LeadKeeper


def leads(delays_ms, lead=32, allowed=(0, 100)):
    keeper = LeadKeeper(slot_ms=1)
    return [lead := keeper.review(delay_ms, lead, allowed) for delay_ms in delays_ms]


def test_one_stall_changes_nothing():
    assert set(leads([20, 20, 300, 20] * 20)) == {32}


def test_a_lasting_delay_raises_the_lead_and_its_end_lowers_it_two_minutes_later():
    assert leads([20, 55, 60] + [20] * 41) == [32, 32] + [65] * 40 + [30, 30]


def test_the_lead_stays_within_the_bundles_range_and_says_so_once(caplog):
    assert leads([150] * 20)[-1] == 100
    assert caplog.text.count("--slot-ms") == 1


def test_a_fixed_lead_stays_and_the_log_names_one_that_would_do(caplog):
    keeper = LeadKeeper(slot_ms=1, is_fixed=True)
    assert {keeper.review(ms, 30, (0, 64)) for ms in [41] * 5 + [5] * 50} == {30}
    assert caplog.text.count("Use `--lead-slots 51`") == 1
