import time

from rulestream.runtime.service import Service


class Stage:
    """Moves items from one list to the next. Each takes a while."""

    def __init__(self, source, target):
        self.source, self.target, self.seen_at = source, target, None

    def run_once(self):
        time.sleep(0.01)
        if self.source and self.seen_at is None:
            self.seen_at = time.monotonic()
        elif self.source and time.monotonic() > self.seen_at + 0.2:
            self.target.append(self.source.pop())
        return True

    def is_idle(self, seconds):
        return not self.source

    def wait(self, seconds):
        pass

    def close(self):
        pass


class LateStage(Stage):
    """Like a consumer, it learns of a new item only a moment later."""

    def is_idle(self, seconds):
        return not self.source or self.seen_at is None or time.monotonic() < self.seen_at + 0.1


def test_until_idle_waits_for_what_one_loop_hands_to_another_at_the_last_moment():
    raw, clean, final = ["order"], [], []
    Service("run").run({"first": Stage(raw, clean), "second": LateStage(clean, final)}, until_idle=0)
    assert final == ["order"]
