import threading

from rulestream.console import readings
from rulestream.console.readings import Reading, Reads
from rulestream.errors import OutageError


def test_a_slow_read_is_shared_and_kept_until_a_page_has_shown_it():
    reads, answers, calls = Reads(), threading.Event(), []

    def work():
        calls.append(1)
        answers.wait(60)
        return len(calls)

    assert [reads.start("it", work).wait(0.01).is_pending for _ in range(3)] == [True] * 3
    answers.set()
    assert reads.close()
    assert [reads.start("it", work).wait(60) for _ in range(2)] == [Reading(1), Reading(2)]


def test_an_outage_cannot_pile_up_threads_and_is_a_problem_to_show(monkeypatch):
    monkeypatch.setattr(readings, "_MOST_AT_ONCE", 1)
    reads, gives_up = Reads(), threading.Event()

    def hang():
        gives_up.wait(60)
        raise OutageError("Kafka does not answer")

    first = reads.start("first", hang)
    assert "too many pages" in reads.start("second", hang).wait(60).problem
    gives_up.set()
    assert first.wait(60) == Reading(problem="Kafka does not answer")
