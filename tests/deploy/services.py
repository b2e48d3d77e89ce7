"""Checks a service's command line and settings as far as that goes without its servers."""

from typer.testing import CliRunner

from rulestream.alerts.settings import alert_settings
from rulestream.checks.project import CheckProject
from rulestream.cli.main import _application
from rulestream.mart.settings import mart_settings
from rulestream.monitors.settings import monitors_settings
from rulestream.profiles.watch.settings import watch_settings
from rulestream.rules.loader import load_ruleset
from rulestream.settings.file import SettingsFile


def _rules(file):
    assert [load_ruleset(pipeline.ruleset) for pipeline in file.settings.pipelines]


def _checks(file):
    assert CheckProject.of(file, mart=None).select()


_READS = {
    "run": [_rules],
    "alert": [alert_settings],
    "mart": [mart_settings, monitors_settings],
    "profile": [mart_settings, watch_settings],
    "check": [mart_settings, _checks],
    "console": [_rules, mart_settings, _checks],
}
SERVICES = list(_READS)


def read_settings_as(service, path):
    file = SettingsFile(path)
    for read in _READS[service]:
        read(file)
    return file.settings


def check_command(service, words):
    """An unknown subcommand or option is rejected even beside `--help`."""
    assert words[0] == service
    answer = CliRunner().invoke(_application(words), [*words, "--help"])
    assert answer.exit_code == 0, answer.output
