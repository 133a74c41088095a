import subprocess
import sys

import pytest

from reelrank.speed.lease import LEASE_SECONDS, Lease


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def test_a_lease_stays_while_it_is_renewed_and_passes_on_when_it_is_not(either_site, clock):
    first, second = (Lease(either_site.generations, clock) for _ in range(2))
    for clock.now in range(0, 3 * LEASE_SECONDS, 3):
        assert (first.renew(), second.renew()) == (True, False)
    clock.now += LEASE_SECONDS - 1
    assert not second.renew()
    clock.now += 1
    assert second.renew()

    first.release()  # it wakes, and has not heard
    assert (first.renew(), second.renew()) == (False, True)
    second.release()
    assert first.renew()


def test_the_lease_of_a_process_that_has_ended_on_this_host_is_free_at_once(site, clock, monkeypatch):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended, monkeypatch.context() as patch:
        patch.setattr("os.getpid", lambda: ended.pid)
        assert Lease(site.generations, clock).renew()
    assert Lease(site.generations, clock).renew()
