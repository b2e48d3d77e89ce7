"""SIGTERM and SIGINT ask a role to stop, and SIGHUP to read its rules again."""

import signal
import time


class Signals:
    """Plain attributes rather than events: a signal handler must not take a lock that its own thread may hold."""

    def __init__(self) -> None:
        self.stopping = False
        self.hangups = 0

    def listen(self) -> None:
        """Only from the main thread."""
        signal.signal(signal.SIGTERM, self.stop)
        signal.signal(signal.SIGINT, self.stop)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, self.hang_up)

    def stop(self, *_: object) -> None:
        self.stopping = True

    def hang_up(self, *_: object) -> None:
        self.hangups += 1

    def sleep(self, seconds: float) -> None:
        """Wakes early to stop."""
        deadline = time.monotonic() + seconds
        while not self.stopping and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
