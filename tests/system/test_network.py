import pytest

from reelrank.domain.errors import Unavailable
from reelrank.system.network import Breaker, parse_address


def test_during_an_outage_only_one_caller_waits_and_its_success_ends_it():
    breaker = Breaker()
    with pytest.raises(Unavailable), breaker.guard():
        raise Unavailable("log", "down")
    with breaker.guard(), pytest.raises(Unavailable, match="down"), breaker.guard():
        pytest.fail("a second caller should not have been let through")
    with breaker.guard(), breaker.guard():
        pass


def test_an_address_may_hold_a_login_and_leave_out_the_port():
    assert parse_address("hiveserver", "hive://ann:p%40ss@[::1]", "hive", 10000) == ("::1", 10000, "ann", "p@ss")
