"""The schema registry: schemas by id, and ids for the schemas that we derive."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr

from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.files.yaml import StrictModel


class RegistrySettings(StrictModel):
    url: str = Field(pattern=r"^https?://", description="The registry's address; several are separated by commas.")
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = Field(default=None, description="A bearer token, in place of a username and password.")
    ca_file: Path | None = Field(default=None, description="Certificates to trust, in PEM, in place of the usual ones.")
    cert_file: Path | None = Field(default=None, description="Our own certificate, in PEM, for mutual TLS.")
    key_file: Path | None = None
    key_password: SecretStr | None = None
    timeout_seconds: float = Field(default=3, gt=0, description="How long one request may take.")


class SchemaRefusedError(OutageError):
    """The registry will not take a schema. Someone has to change the subject's compatibility, or the rules."""


@dataclass(frozen=True)
class StoredSchema:
    text: str
    type: str = "AVRO"
    references: tuple[Any, ...] = ()
    """As the registry lists them."""
    referred: tuple[str, ...] = ()
    """The texts of all that it refers to, each after those that it needs."""


class Registry:
    """Each call asks once and raises OutageError if it gets no good answer: waiting is the caller's business."""

    def __init__(self, settings: RegistrySettings, folder: Path = Path()) -> None:
        """Makes no request. Relative paths in the settings start at `folder`."""
        from confluent_kafka import schema_registry  # slow to import, and most commands need no registry

        self._library: Any = schema_registry
        self._name = "the schema registry at " + re.sub(r"//[^/,]*@", "//", settings.url)
        try:
            self._client = self._library.SchemaRegistryClient(_client_settings(settings, folder))
        except OSError as error:
            raise SetupError(f"registry: ca_file, cert_file, key_file or key_password is wrong: {error}") from None
        except ValueError as error:
            raise SetupError(f"registry: {re.sub(r'//[^/,]*@', '//', str(error))}") from None

    def schema(self, schema_id: int | uuid.UUID) -> StoredSchema:
        """Raises BadRecordError if the registry knows no such schema."""
        unknown = BadRecordError(f"its schema id {schema_id} is not in {self._name}")
        if isinstance(schema_id, int) and schema_id < 1:
            raise unknown
        with self._asking(f"give the schema {schema_id}", unknown):
            if isinstance(schema_id, int):
                found = self._client.get_schema(schema_id)
            else:
                found = self._client.get_schema_by_guid(str(schema_id))
        return self._resolved(found)

    def latest(self, subject: str) -> StoredSchema:
        with self._asking(f"give the subject {subject}", SetupError(f"{self._name} has no subject {subject}")):
            found = self._client.get_latest_version(subject).schema
        return self._resolved(found)

    def register(self, subject: str, schema: StoredSchema) -> int:
        posted = self._library.Schema(schema.text, schema.type, list(schema.references))
        with self._asking(f"register a schema under {subject}"):
            try:
                return int(self._client.register_schema(subject, posted))
            except self._library.SchemaRegistryError as refusal:
                if refusal.http_status_code != 403:
                    raise
                # Where only a release process may register schemas, it may have registered this one.
                try:
                    return int(self._client.lookup_schema(subject, posted).schema_id)
                except self._library.SchemaRegistryError:
                    raise refusal from None

    def _resolved(self, schema: Any) -> StoredSchema:
        references = tuple(schema.references or ())
        schema_type = schema.schema_type or "AVRO"
        texts: dict[tuple[str, int], str] = {}

        def gather(reference: Any) -> None:
            if (key := (reference.subject, reference.version)) not in texts:
                with self._asking(f"give version {key[1]} of {key[0]}, to which a schema refers"):
                    referred = self._client.get_version(*key).schema
                for inner in referred.references or ():
                    gather(inner)
                texts[key] = referred.schema_str

        for reference in references if schema_type == "AVRO" else ():
            gather(reference)
        return StoredSchema(schema.schema_str, schema_type, references, tuple(texts.values()))

    @contextmanager
    def _asking(self, action: str, if_unknown: Exception | None = None) -> Iterator[None]:
        try:
            yield
        except self._library.SchemaRegistryError as error:
            status, said = error.http_status_code, str(error.error_message)[:1000]
            if status == 404 and if_unknown:
                if error.error_code not in range(40400, 40500):
                    # Any web server at a wrong address says 404 too, and that is not the record's fault.
                    with self._asking("list its subjects; check registry.url"):
                        list(self._client.get_subjects())
                raise if_unknown from None
            if status in (401, 403):
                raise OutageError(
                    f"{self._name} does not allow us to {action} (HTTP {status}); "
                    "check registry.username and registry.password, or registry.token, and that user's rights"
                ) from None
            if status in (409, 422):
                raise SchemaRefusedError(f"{self._name} refuses to {action} (HTTP {status}): {said}") from None
            raise OutageError(f"{self._name} failed to {action} (HTTP {status}): {said}") from None
        except Exception as error:  # the client lets through whatever its transport or an odd answer raises
            raise OutageError(f"{self._name} gave no usable answer when asked to {action}: {error!r}") from None


def _client_settings(settings: RegistrySettings, folder: Path) -> dict[str, Any]:
    chosen: dict[str, Any] = {"url": settings.url, "timeout": settings.timeout_seconds, "max.retries": 0}
    if settings.password and not settings.username:
        raise SetupError("registry: a password needs a username")
    if settings.username and settings.token:
        raise SetupError("registry: give a username or a token, not both")
    if settings.username:
        password = settings.password.get_secret_value() if settings.password else ""
        chosen["basic.auth.user.info"] = f"{settings.username}:{password}"
    if settings.token:
        # The client's own setting for a fixed token demands Confluent Cloud's cluster and pool as well.
        fields = {"bearer.auth.token": settings.token.get_secret_value(), "bearer.auth.logical.cluster": ""}
        chosen["bearer.auth.credentials.source"] = "CUSTOM"
        chosen["bearer.auth.custom.provider.function"] = dict
        chosen["bearer.auth.custom.provider.config"] = fields
    if settings.key_password:
        chosen["ssl.key.password"] = settings.key_password.get_secret_value()
    files = {"ca": settings.ca_file, "certificate": settings.cert_file, "key": settings.key_file}
    return chosen | {f"ssl.{name}.location": str(folder / path) for name, path in files.items() if path}
