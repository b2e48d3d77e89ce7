"""The rule sets that the pipelines use, as their files are now."""

from fastapi import APIRouter, Response

from rulestream.console.context import Viewer
from rulestream.console.editing.files import EditableRuleSet, ruleset_files
from rulestream.errors import SetupError
from rulestream.rules.loader import load_ruleset
from rulestream.rules.ruleset import RuleSet

router = APIRouter()


@router.get("/rulesets")
def rulesets(visit: Viewer) -> Response:
    return visit.page("rulesets", files=[(file, _loaded(file)) for file in ruleset_files(visit.console).values()])


def _loaded(file: EditableRuleSet) -> RuleSet | None:
    try:
        return load_ruleset(file.path)
    except SetupError:
        return None
