import math

from memkiln.llm.pace import Pace
from memkiln.llm.reply import Kind, Reply


def call(pace, kind, now, tokens=0, **reply):
    pace.finish(pace.start(tokens, now), Reply(kind, **reply), tokens, now, failed_before=False)


def test_concurrency_halves_once_for_a_burst_of_refusals_and_recovers():
    pace = Pace(32, None, None)
    tickets = [pace.start(0, 0) for _ in range(32)]
    assert pace.delay(0) == math.inf
    for ticket in tickets:
        pace.finish(ticket, Reply(Kind.RATE_LIMITED), 0, 1, failed_before=False)
    assert pace.allowed == 16 and not pace.server_is_down
    for _ in range(200):
        call(pace, Kind.TEXT, 2)
    assert pace.allowed == 32


def test_retry_after_is_kept_beyond_two_minutes():
    pace = Pace(4, None, None)
    call(pace, Kind.RATE_LIMITED, 0, retry_after=300)
    assert pace.delay(1) == 299


def test_requests_are_spread_over_the_minute():
    pace = Pace(4, 30, None)
    call(pace, Kind.TEXT, 0)
    assert pace.delay(0.5) == 1.5


def test_tokens_wait_for_room_in_the_last_minute():
    pace = Pace(4, None, 1000)
    assert pace.delay_for(5000, 0) == 0
    ticket = pace.start(900, 0)
    assert pace.delay_for(200, 10) == 50
    pace.finish(ticket, Reply(Kind.TEXT), 700, 10, failed_before=False)
    assert (pace.delay_for(200, 10), pace.delay_for(400, 10), pace.delay_for(400, 60)) == (0, 50, 0)


def test_a_server_that_once_answered_is_given_longer():
    new, known = Pace(1, None, None), Pace(1, None, None)
    call(known, Kind.TEXT, 0)
    for now in range(3):
        call(new, Kind.UNREACHABLE, now)
        call(known, Kind.UNREACHABLE, now)
    assert new.server_is_down and not known.server_is_down
