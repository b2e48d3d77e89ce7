"""Running `rulestream doctor`, and finding lines in what it says."""

import json

from tests.support.command import rulestream


class Report:
    def __init__(self, file, status, env=None):
        done = rulestream("doctor", file, "--json", env=env)
        self.text = done.stdout + done.stderr
        assert done.returncode == status, self.text
        assert "unexpected" not in self.text, self.text
        self.lines = [json.loads(line) for line in done.stdout.splitlines()]

    def says(self, status, subject, words=""):
        """Asserts that there is such a line. What follows a subject in brackets can be left out."""
        found = [each for each in self.lines if subject in (each["subject"], each["subject"].partition(" (")[0])]
        assert any(each["status"] == status and words in each["message"] for each in found), self.text

    def subjects(self, status):
        return {each["subject"].partition(" (")[0] for each in self.lines if each["status"] == status}
