"""The catalogue, and what each watch has seen of each field."""

from fastapi import APIRouter, Response

from rulestream.console.charts import Band, Chart, ChartPoint, history_chart
from rulestream.console.context import Viewer, found
from rulestream.console.rendering import link, share
from rulestream.profiles.catalogue import CatalogueEntry, catalogue
from rulestream.profiles.storage import read_profiles
from rulestream.profiles.watch.store import FieldWindow, ReferenceStore, WatchHistory, stored_profile, watched

router = APIRouter(prefix="/profiles")

NO_WATCH = "This watch has no reference yet. It learns one from the first records that it reads."

_WINDOWS = 120


@router.get("")
def tree(visit: Viewer) -> Response:
    console = visit.console
    from_files = [
        CatalogueEntry(each) for path in console.settings.profiles for each in read_profiles(console.folder / path)
    ]
    with visit.mart.reading() as connection:
        return visit.page("profiles", sources=catalogue(watched(connection) + from_files))


@router.get("/{name}")
def watch(visit: Viewer, name: str) -> Response:
    with visit.mart.reading() as connection:
        history = WatchHistory(connection, name)
        entry, windows = found(history.entry(), NO_WATCH), history.windows(_WINDOWS)
        versions = ReferenceStore(connection, name).versions()
    chart = history_chart(
        [ChartPoint(each.ended, each.conformance, _tone(not each.deviates)) for each in windows], share
    )
    return visit.page("watch", name=name, entry=entry, chart=chart, versions=versions)


@router.get("/{name}/field")
def one_field(visit: Viewer, name: str, field: str, window: int | None = None) -> Response:
    with visit.mart.reading() as connection:
        history = WatchHistory(connection, name)
        entry, seen = found(history.entry(), NO_WATCH), history.of_field(field, _WINDOWS)
        found(entry.profile.fields.get(field) or seen or None, "This watch knows no such field.")
        chosen = next((each for each in seen if each.window.number == window), seen[-1] if seen else None)
        bars = history.side_by_side(field, chosen) if chosen else []
        latest = ReferenceStore(connection, name).latest(chosen.window.season if chosen else "")
        reference = stored_profile(connection, latest.definition_id) if latest and latest.definition_id else None
    checks = [check for each in reversed(seen) for check in each.checks.values()]
    statistics = dict.fromkeys(check.statistic for check in sorted(checks, key=lambda check: check.passed))
    return visit.page(
        "field",
        name=name,
        field=field,
        chosen=chosen,
        bars=bars,
        statistics=statistics,
        charts={each: chart for each in statistics if (chart := _chart(name, field, each, seen))},
        version=latest,
        usual=reference.fields.get(field) if reference else None,
    )


def _chart(name: str, field: str, statistic: str, seen: list[FieldWindow]) -> Chart | None:
    samples = [
        ChartPoint(
            each.window.ended,
            check.value,
            _tone(check.passed),
            {"fail": Band(check.low, check.high)},
            link("profiles", name, "field", field=field, window=each.window.number),
        )
        for each in seen
        if (check := each.checks.get(statistic))
    ]
    return history_chart(samples)


def _tone(is_usual: bool) -> str:
    return "pass" if is_usual else "fail"
