"""Estimates the models that some checks need."""

from collections.abc import Sequence
from typing import Any

from rulestream.checks.check import Check
from rulestream.checks.checks import Checks, vet_parameters
from rulestream.checks.execution import keep_definition
from rulestream.checks.failure import CheckError, unexpected_in
from rulestream.checks.fits import fitted_for, store_fit
from rulestream.checks.methods import METHODS
from rulestream.checks.methods.base import FitOptions
from rulestream.checks.query import Query
from rulestream.checks.results import Call
from rulestream.errors import OutageError, SetupError
from rulestream.mart.database import Mart


def has_model(check: Check) -> bool:
    return METHODS[check.model.method].fitted_form is not None


def to_fit(checks: Checks, names: Sequence[str], options: FitOptions, call: Call) -> list[Check]:
    """A model that exists is replaced only by name: a new reference would hide whatever has drifted."""
    chosen = [check for check in checks.select(names) if has_model(check)]
    if names and not chosen:
        raise SetupError("none of these checks has a model to fit")
    if not names:
        with checks.mart.reading() as connection:
            chosen = [check for check in chosen if not fitted_for(connection, check)]
    if chosen:
        _vet_options(chosen, options, call)
        vet_parameters(chosen, call)
    return chosen


def fit(mart: Mart, check: Check, options: FitOptions, call: Call) -> dict[str, Any]:
    """Stores the model, which makes a new version of the check. Raises CheckError."""
    if check.fitted:
        raise CheckError("its file gives a model under fitted; remove that to fit one")
    try:
        model = Query(check, check.arguments(call), call.now).method().fit(options).model_dump(mode="json")
        with mart.writing() as connection:
            store_fit(connection, check, model)
            keep_definition(connection, check, model)
    except (OutageError, SetupError):
        raise
    except Exception as error:
        raise unexpected_in(check.name, error) from None
    return model


def _vet_options(chosen: list[Check], options: FitOptions, call: Call) -> None:
    if "day" in call.parameters:
        raise SetupError("choose the days to fit on with --since and --until")
    if (options.since or options.until) and not any(check.is_daily for check in chosen):
        raise SetupError("--since and --until are for daily checks, and none of these is")
    if options.until and any(options.until > check.today(call.now) for check in chosen):
        raise SetupError(f"--until {options.until} is in the future")
    if options.order and not any(check.model.method == "forecast" for check in chosen):
        raise SetupError("--order is for forecasts, and none of these checks is one")
