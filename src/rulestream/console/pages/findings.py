"""Failed checks, deviations from profiles, and anomalies."""

from fastapi import APIRouter, Response

from rulestream.console.context import Viewer, or_404
from rulestream.console.exports import paged_csv_download
from rulestream.console.filters import Findings
from rulestream.console.pages.monitors import finding_anomalies
from rulestream.findings.finding import Finding
from rulestream.mart.findings import find_finding

router = APIRouter()

NO_FINDING = "The mart does not have this finding. It may not be loaded yet, or may have expired."

_FINDING_COLUMNS = ("time", "kind", "name", "version", "status", "message", "id")


@router.get("/findings")
def findings(context: Viewer, query: Findings) -> Response:
    return context.render("findings", findings=context.mart.read(query.search), query=query)


@router.get("/findings.csv")
def export_findings(context: Viewer, query: Findings) -> Response:
    def page_after(last: str | None) -> list[Finding]:
        return context.mart.read(query.model_copy(update={"after": last, "limit": 1000}).search)

    return paged_csv_download("findings.csv", _FINDING_COLUMNS, page_after)


@router.get("/findings/{finding_id:path}")
def finding(context: Viewer, finding_id: str) -> Response:
    found = or_404(context.mart.read(find_finding, finding_id), NO_FINDING)
    return context.render("finding", finding=found, anomalies=context.mart.read(finding_anomalies, finding_id))
