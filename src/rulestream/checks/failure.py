import logging

from rulestream.errors import SetupError, describe_unexpected

log = logging.getLogger(__name__)


class CheckError(SetupError):
    """This check cannot give results. A run records that, and the other checks go on."""


def unexpected_in(name: str, error: Exception) -> CheckError:
    """Logs an unexpected exception, and makes it the error of the check or group with this name."""
    why = describe_unexpected(error)
    log.error("%s: %s", name, why, extra={"check": name})
    return CheckError(why)
