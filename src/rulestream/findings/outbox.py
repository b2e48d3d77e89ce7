"""A transactional outbox: sends the findings that wait in the mart, each at least once, whatever crashes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Protocol

from sqlalchemy import func, select, update

from rulestream.alerts.direct import DirectSender
from rulestream.errors import OutageError, SetupError, describe_unexpected
from rulestream.findings.finding import FINDINGS_SPEC, Finding
from rulestream.kafka.cluster import Cluster
from rulestream.mart.database import Mart
from rulestream.mart.findings import finding_from_row
from rulestream.mart.tables import findings
from rulestream.settings.file import SettingsFile
from rulestream.settings.model import Settings

CLAIM = timedelta(minutes=5)
"""How long other processes leave a finding to the one that claimed it."""

_BATCH = 100


class FindingSender(Protocol):
    has_one_destination: bool
    """If so, after one outage there is no point in trying the remaining findings."""

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        """Raises OutageError or SetupError unless all were sent.

        Adds a finding's id to `receipts` once it is sent, or `<id>/<destination>` for each of several destinations.
        Skips the deliveries that are already there.
        """


class TopicSender:
    """A `FindingSender` that publishes to the findings topic."""

    has_one_destination = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def send(self, findings: Sequence[Finding], receipts: set[str]) -> None:
        cluster, topic, rejection = self._cluster, self._settings.findings_topic, None
        for finding in findings:
            try:
                with cluster.restoring({topic: FINDINGS_SPEC}):
                    cluster.publisher.publish(topic, finding.id.encode(), finding.encode())
                receipts.add(finding.id)
            except SetupError as too_large:
                rejection = too_large
        if rejection:
            raise rejection

    @cached_property
    def _cluster(self) -> Cluster:
        cluster = Cluster(self._settings)
        cluster.ensure_internal({self._settings.findings_topic: FINDINGS_SPEC})
        return cluster


@dataclass(frozen=True)
class DeliveryReport:
    sent: int
    unsent: int
    error: str | None = None
    """Why some were not sent."""


class Outbox:
    def __init__(self, mart: Mart, sender: FindingSender) -> None:
        self._mart = mart
        self._sender = sender

    @classmethod
    def of(cls, file: SettingsFile, mart: Mart) -> "Outbox":
        """Connects to nothing yet. Raises SetupError."""
        has_kafka = file.has("kafka") and file.settings.kafka
        return cls(mart, TopicSender(file.settings) if has_kafka else DirectSender(file))

    def send(self, now: datetime | None = None) -> DeliveryReport:
        """Tries each waiting finding once, oldest first. Raises only what the mart raises."""
        started, sent = now or datetime.now(UTC), 0
        first_failure: Exception | None = None
        while (claimed := self._claim(started))[0]:
            batch, receipts = claimed
            failure = self._try(batch, receipts)
            # What has failed is due again for any later call, but not for this one.
            self._record_outcome(batch, receipts, retry_from=started + timedelta.resolution)
            sent += sum(finding.id in receipts for finding in batch)
            first_failure = first_failure or failure
            if isinstance(failure, OutageError) and self._sender.has_one_destination:
                break
        with self._mart.reading() as connection:
            unsent = connection.execute(select(func.count()).where(findings.c.send_after.is_not(None))).scalar_one()
        return DeliveryReport(sent, unsent, str(first_failure) if first_failure else None)

    def _try(self, batch: list[Finding], receipts: set[str]) -> Exception | None:
        try:
            self._sender.send(batch, receipts)
        except (OutageError, SetupError) as error:
            return error
        except Exception as error:
            if len(batch) == 1:
                return SetupError(f"the finding {batch[0].id} cannot be sent: {describe_unexpected(error)}")
            return self._try_singly(batch, receipts)
        receipts.update(finding.id for finding in batch)
        return None

    def _try_singly(self, batch: list[Finding], receipts: set[str]) -> Exception | None:
        """Sends one at a time, so that only the finding that causes the error is left waiting."""
        first_failure = None
        for finding in batch:
            failure = None if finding.id in receipts else self._try([finding], receipts)
            if isinstance(failure, OutageError):
                return failure
            first_failure = first_failure or failure
        return first_failure

    def _claim(self, started: datetime) -> tuple[list[Finding], set[str]]:
        due = select(findings).where(findings.c.send_after <= started).order_by(findings.c.time, findings.c.id)
        with self._mart.writing() as connection:
            rows = connection.execute(due.limit(_BATCH).with_for_update(skip_locked=True)).all()
            claimed = update(findings).where(findings.c.id.in_([row.id for row in rows]))
            connection.execute(claimed.values(send_after=max(started, datetime.now(UTC)) + CLAIM))
        return [finding_from_row(row) for row in rows], {receipt for row in rows for receipt in row.delivered or ()}

    def _record_outcome(self, batch: list[Finding], receipts: set[str], retry_from: datetime) -> None:
        with self._mart.writing() as connection:
            for finding in batch:
                destinations = sorted(receipt for receipt in receipts if receipt.startswith(f"{finding.id}/"))
                send_after, delivered = (None, None) if finding.id in receipts else (retry_from, destinations)
                still_unsent = update(findings).filter_by(id=finding.id).where(findings.c.send_after.is_not(None))
                connection.execute(still_unsent.values(send_after=send_after, delivered=delivered))
