"""Sends the findings that wait in the mart. Each is sent at least once, whatever crashes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Update, func, select, update

from rulestream.errors import OutageError, SetupError
from rulestream.mart.database import Mart
from rulestream.mart.findings import finding_of
from rulestream.mart.tables.shared import findings
from rulestream.outbox.senders import sender_for
from rulestream.settings.file import SettingsFile
from rulestream.stream.findings import Finding

CLAIM = timedelta(minutes=5)
"""How long other processes leave a finding to the one that took it."""

_BATCH = 100


@dataclass(frozen=True)
class Delivery:
    sent: int
    unsent: int
    trouble: str | None = None
    """Why some were not sent."""


class Outbox:
    def __init__(self, mart: Mart, send: Callable[[list[Finding]], object]) -> None:
        self._mart = mart
        self._send = send

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "Outbox":
        """Connects to nothing yet. Raises SetupError."""
        return cls(mart, sender_for(file))

    def send(self) -> Delivery:
        """Sends all that wait, oldest first. Raises only what the mart raises: the rest waits for the next call."""
        sent = 0
        while batch := self._claim():
            try:
                self._send(batch)
            except (OutageError, SetupError) as error:
                self._settle(batch, datetime.now(UTC))
                return Delivery(sent, self._unsent(), str(error))
            self._settle(batch, None)
            sent += len(batch)
        return Delivery(sent, self._unsent())

    def _claim(self) -> list[Finding]:
        now = datetime.now(UTC)
        due = select(findings).where(findings.c.send_after <= now).order_by(findings.c.time, findings.c.id)
        with self._mart.writing() as connection:
            batch = [finding_of(row) for row in connection.execute(due.limit(_BATCH).with_for_update(skip_locked=True))]
            connection.execute(_sending_after(batch, now + CLAIM))
        return batch

    def _settle(self, batch: list[Finding], send_after: datetime | None) -> None:
        with self._mart.writing() as connection:
            connection.execute(_sending_after(batch, send_after))

    def _unsent(self) -> int:
        with self._mart.reading() as connection:
            return connection.execute(select(func.count()).where(findings.c.send_after.is_not(None))).scalar_one()


def _sending_after(batch: list[Finding], send_after: datetime | None) -> Update:
    still_unsent = findings.c.id.in_([finding.id for finding in batch]) & findings.c.send_after.is_not(None)
    return update(findings).where(still_unsent).values(send_after=send_after)
