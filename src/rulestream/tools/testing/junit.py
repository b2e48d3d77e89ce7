"""Test reports as the JUnit XML that CI systems show."""

from collections.abc import Sequence
from xml.etree import ElementTree

from rulestream.tools.testing.running import SuiteReport


def junit_xml(reports: Sequence[SuiteReport]) -> bytes:
    root = ElementTree.Element("testsuites", _counts(reports))
    for report in reports:
        file = _legal(report.file.as_posix())
        suite = ElementTree.SubElement(root, "testsuite", _counts([report]), name=file)
        for case in report.cases:
            about = {"name": _legal(case.name), "classname": file, "file": file, "line": str(case.line)}
            element = ElementTree.SubElement(suite, "testcase", about)
            if lines := list(map(_legal, case.differences)):
                ElementTree.SubElement(element, "failure", message=lines[0]).text = "\n".join(lines)
        ElementTree.SubElement(suite, "system-out").text = "\n".join(report.coverage.lines())
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _counts(reports: Sequence[SuiteReport]) -> dict[str, str]:
    tests, failures = sum(len(each.cases) for each in reports), sum(len(each.failures) for each in reports)
    return {"tests": str(tests), "failures": str(failures), "errors": "0"}


def _legal(text: str) -> str:
    """XML has no way to spell most control characters."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
