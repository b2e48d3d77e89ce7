from pathlib import Path
from typing import Annotated

import typer

from rulestream.cli import common
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.formatting import counted
from rulestream.io.text import cannot_open
from rulestream.tools.suite_runner import SuiteReport, junit_xml, run_suite
from rulestream.tools.suites import find_suites, load_suite


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Rule sets, files of tests, or folders; this folder unless given."),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the outcome as JUnit XML.")] = None,
    plugins: common.Plugins = None,
) -> None:
    """Run the tests of rule sets: those of orders.yaml are in orders.test.yaml.

    Exits 1 if a test fails, and 2 if a file does not load.
    """
    if junit and junit.suffix in (".yaml", ".yml"):
        raise SetupError(f"{junit}: --junit names the report to write, such as report.xml")
    common.use_plugins(plugins)
    suites, errors = [], []
    for file in find_suites(paths or [Path()]):
        try:
            suites.append(load_suite(Document.read(file)))
        except SetupError as error:
            errors.append(str(error))
    if errors:
        raise SetupError("\n".join(dict.fromkeys(errors)))
    reports = list(map(run_suite, suites))
    for report in reports:
        _show(report)
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(junit_xml(reports))
        except OSError as error:
            raise cannot_open(junit, error) from None
    raise typer.Exit(int(any(report.failures for report in reports)))


def _show(report: SuiteReport) -> None:
    for case in report.failures:
        print(f"{report.file}:{case.line}: FAILED {case.name}", *case.differences, sep="\n  ")
    outcome = f"{len(report.failures)} failed" if report.failures else "all passed"
    print(
        f"{report.file}: {counted(len(report.cases), 'test', zero='no')}, {outcome}",
        *report.coverage.lines(),
        sep="\n  ",
    )
