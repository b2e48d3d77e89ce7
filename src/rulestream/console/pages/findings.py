"""Failed checks and deviations from profiles."""

from fastapi import APIRouter, Response
from sqlalchemy import Connection

from rulestream.console.context import Viewer, or_404
from rulestream.console.exports import csv_download, every
from rulestream.console.filters import Findings
from rulestream.findings.finding import Finding
from rulestream.mart.findings import find_finding

router = APIRouter()

NO_FINDING = "The mart does not have this finding. It may not be loaded yet, or may have expired."

_FINDING_COLUMNS = ("time", "kind", "name", "version", "status", "message", "id")


@router.get("/findings")
def findings(context: Viewer, query: Findings) -> Response:
    with context.mart.reading() as connection:
        return context.render("findings", findings=query.page(connection), query=query)


@router.get("/findings.csv")
def export_findings(context: Viewer, query: Findings) -> Response:
    def following(connection: Connection, last: Finding | None) -> list[Finding]:
        return query.model_copy(update={"after": last and last.id, "limit": 1000}).page(connection)

    rows = ([getattr(each, column) for column in _FINDING_COLUMNS] for each in every(context.mart, following))
    return csv_download("findings.csv", _FINDING_COLUMNS, rows)


@router.get("/findings/{finding_id:path}")
def finding(context: Viewer, finding_id: str) -> Response:
    with context.mart.reading() as connection:
        return context.render("finding", finding=or_404(find_finding(connection, finding_id), NO_FINDING))
