import time

import pytest

from lullwatch_host.history.dates import moment_s
from lullwatch_models.errors import InputError
from tests.device.history.support import MIDNIGHT_S


@pytest.fixture(autouse=True)
def _two_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "hours"),
    [
        ("2027-01-16", -2),
        ("16 Jan 2027", -2),
        ("16.1.2027 14:30", 12.5),
        ("1/16/2027 2:30 PM", 12.5),
        ("2027-01-16T14:30:00Z", 14.5),
        ("2027-01-16t14:30-05:00", 19.5),
        (" 2027-01-16 14:30 UTC", 14.5),
    ],
)
def test_a_date_is_local_unless_it_names_a_zone(typed, hours):
    assert moment_s("--since", typed, whole_day=False) == MIDNIGHT_S + 3600 * hours


@pytest.mark.parametrize(("typed", "hours"), [("7d", 168), ("90 min", 1.5), ("1,5 Hours ago", 1.5)])
def test_a_time_ago(typed, hours):
    ago_s = time.time() - moment_s("--since", typed, whole_day=False)
    assert ago_s == pytest.approx(3600 * hours, abs=60)


def test_until_a_day_includes_it():
    assert moment_s("--until", "2027-01-15", whole_day=True) == MIDNIGHT_S - 7200


@pytest.mark.parametrize("typed", ["", "7", "soon", "01/02/2027", "2027-02-30", "9" * 500 + "d"])
def test_what_is_unclear_is_refused(typed):
    with pytest.raises(InputError, match="--since"):
        moment_s("--since", typed, whole_day=False)
