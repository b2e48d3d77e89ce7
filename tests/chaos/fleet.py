"""The instances of `rulestream run`, and which of their processes holds which partitions."""

import re
from contextlib import ExitStack, suppress

import psutil

from tests.support.command import Running, log_lines, rulestream
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 120


class Fleet(ExitStack):
    """The logs serve only to aim faults. No verdict rests on them."""

    def __init__(self, settings):
        super().__init__()
        self.instances = []
        self._settings = settings
        self._ever = []
        self._workers = {}
        self._stopped = []

    def add(self, workers=1):
        instance = self.enter_context(Running("run", self._settings, "--workers", workers))
        self.instances.append(instance)
        self._ever.append(instance)
        self._workers[instance] = workers
        return instance

    def remove(self, instance):
        self.instances.remove(instance)
        assert instance.stop() == 0, instance.log

    def restart_after(self, complaint, *command):
        """Once each instance has stopped by itself with that complaint, runs the command and starts them again."""
        stopped, self.instances = self.instances, []
        for instance in stopped:
            assert instance.wait(PATIENCE_SECONDS) == 2, instance.log
            assert complaint in instance.log, instance.log
        self._stopped += stopped
        # A worker that was killed just before keeps its place in the group for a session's length.
        wait_until(lambda: rulestream(*command, self._settings).returncode == 0, " ".join(command))
        for instance in stopped:
            self.add(self._workers[instance])

    def kill(self, worker):
        """A supervisor replaces its worker. An instance without one is started again, as Kubernetes would."""
        worker.kill()
        for instance in self.instances:
            if instance.process.pid == worker.pid:
                instance.process.wait()
                self.instances.remove(instance)
                self.add()
                return

    def holdings(self):
        """Each living worker that has partitions, as a psutil process, with their numbers."""
        held = {}
        for instance in self.instances:
            by_pid = _partitions_by_pid(instance.log)
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(instance.process.pid)
                living = [each for each in [root, *root.children()] if each.status() != psutil.STATUS_ZOMBIE]
                held |= {process: by_pid[process.pid] for process in living if by_pid.get(process.pid)}
        return held

    def count_logged(self, words):
        return sum(len(instance.logged(words)) for instance in self._ever)

    def wait_for(self, condition, what):
        def check():
            for instance in self.instances:
                assert instance.process.poll() is None, f"an instance ended by itself:\n{instance.log[-5000:]}"
            return condition()

        return wait_until(check, lambda: f"{what}:\n{self._last_words()}", PATIENCE_SECONDS)

    def check_logs(self):
        for instance in self._ever:
            assert "Traceback" not in instance.log, instance.log
            assert instance in self._stopped or not instance.logged("has stopped"), instance.log

    def _last_words(self):
        return "\n\n".join(instance.log[-3000:] for instance in self.instances)


def _partitions_by_pid(log):
    held = {}
    for line in log_lines(log):
        if change := re.search(r" (assigned|revoked) (.*)", line["message"]):
            numbers = {int(number) for number in re.findall(r"/(\d+)", change[2])}
            before = held.get(line["pid"], set())
            held[line["pid"]] = before | numbers if change[1] == "assigned" else before - numbers
    return held
