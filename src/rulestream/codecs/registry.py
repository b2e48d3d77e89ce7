"""The schema registry: schemas by id, and ids for the schemas that we derive."""

import json
import re
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, SecretStr

from rulestream.config.yaml import StrictModel
from rulestream.errors import BadRecordError, OutageError, SetupError

_CONTEXT = re.compile(r":\.[^:]*:")
_KEPT_SCHEMAS = 10_000
_NOT_OFFERED = (400, 403, 404, 405, 422, 501)  # how registries without contexts answer a question about them
_READ_ONLY = 42205
_RIGHTS = "check registry.username and registry.password, or registry.token, and that user's rights"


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


class SchemaRejectedError(OutageError):
    """The registry will not take a schema. Someone has to change the subject's compatibility, or the rules."""


class IncompatibleSchemaError(SchemaRejectedError):
    """It does not fit the earlier schemas of its subject."""


class RegistryDeniedError(OutageError):
    """Our login may not do this, or the registry is read-only."""


class Reference(NamedTuple):
    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class StoredSchema:
    text: str
    type: str = "AVRO"
    references: tuple[Reference, ...] = ()
    """Their subjects name their context, unless it is the default one."""
    referred: tuple[str, ...] = ()
    """For Avro, the texts of all that it refers to, each after those that it needs."""
    contract: str = "{}"
    """Its `metadata` and `ruleSet` as JSON. They tell consumers which fields to decrypt, for example."""
    context: str = ""
    """Such as `:.eu:`. Each context numbers its schemas by itself."""

    @property
    def has_encoded_payload(self) -> bool:
        """Whether producers encrypt or otherwise transform the whole payload."""
        return any(
            not rule.get("disabled") for rule in json.loads(self.contract).get("ruleSet", {}).get("encodingRules", ())
        )

    def with_text(self, text: str) -> "StoredSchema":
        """For a text that needs no references."""
        return replace(self, text=text, references=(), referred=(), context="")


class Registry:
    """Each call asks once and raises OutageError if it gets no good answer: waiting is the caller's business."""

    def __init__(self, settings: RegistrySettings) -> None:
        """Makes no request."""
        from confluent_kafka import schema_registry  # slow to import, and most commands need no registry

        self._library: Any = schema_registry
        self._has_login = bool(settings.username or settings.token or settings.cert_file or "@" in settings.url)
        self._schemas: dict[tuple[int | uuid.UUID, str], StoredSchema] = {}
        self._name = "the schema registry at " + re.sub(r"//[^/,]*@", "//", settings.url)
        try:
            self._client = self._library.SchemaRegistryClient(_client_settings(settings))
        except OSError as error:
            raise SetupError(f"registry: ca_file, cert_file, key_file or key_password is wrong: {error}") from None
        except ValueError as error:
            raise SetupError(f"registry: {re.sub(r'//[^/,]*@', '//', str(error))}") from None

    def schema(self, schema_id: int | uuid.UUID, subject: str = "") -> StoredSchema:
        """The registry picks the context by `subject`. Raises BadRecordError if it has no such schema."""
        if known := self._schemas.get((schema_id, subject)):
            return known
        if isinstance(schema_id, int) and schema_id < 1:
            raise BadRecordError(f"its schema id {schema_id} is not in {self._name}")
        if not (schema := self._fetch(schema_id, subject)):
            if self.is_readable(subject):
                hidden = ", or this user may not read it" if self._has_login else ""
                raise BadRecordError(f"its schema id {schema_id} is not in {self._name}{hidden}")
            raise OutageError(f"{self._name} shows this user neither the schema {schema_id} nor any subject; {_RIGHTS}")
        if len(self._schemas) >= _KEPT_SCHEMAS:
            self._schemas.clear()
        self._schemas[schema_id, subject] = schema
        return schema

    def latest(self, subject: str) -> StoredSchema:
        with self._request(f"return the subject {subject}"):
            found = self._unless_missing(self._client.get_latest_version, subject)
        if found is None:
            rights = "" if self.is_readable() else f" that this user may read; {_RIGHTS}"
            raise SetupError(f"{self._name} has no subject {subject}{rights}")
        return self._resolved(found.schema, _context_of(found.subject or subject))

    def referred(self, schema: StoredSchema) -> dict[str, str]:
        """The text of all that a schema refers to, directly or not, by the references' names."""
        return dict(self._referred(schema.references, set()))

    def register(self, subject: str, schema: StoredSchema) -> int:
        with self._request(f"register a schema under {subject}"):
            try:
                return int(self._client.register_schema(subject, self._posted(schema, subject)))
            except self._library.SchemaRegistryError as error:
                # Where only a release process may register schemas, it may have registered this one.
                if error.http_status_code in (401, 403, 404, 405, 422):
                    with suppress(OutageError):
                        if schema_id := self.find(subject, schema):
                            return schema_id
                raise

    def find(self, subject: str, schema: StoredSchema) -> int | None:
        """The schema's id, if we can see that the subject has it."""
        with self._request(f"look up a schema under {subject}"):
            posted = self._posted(schema, subject)
            found = self._unless_missing(self._client.lookup_schema, subject, posted, missing=(403, 404))
            return int(found.schema_id) if found else None

    def is_readable(self, subject: str = "") -> bool:
        """Whether "not found" can be believed. Karapace says that, and lists no subjects, to a user without rights."""
        if subject:
            with self._request(f"read the subject {subject}"):
                if self._unless_missing(self._client.get_versions, subject):
                    return True
        with self._request("list its subjects"):
            return bool(list(self._client.get_subjects())) or not self._has_login

    def is_compatible(self, subject: str, schema: StoredSchema) -> bool:
        """Whether the schema fits the subject's latest version, if it has one. Registers nothing."""
        if self.find(subject, schema):
            return True
        with self._request(f"test a schema against {subject}"):
            posted = self._posted(schema, subject)
            return self._unless_missing(self._client.test_compatibility, subject, posted) is not False

    def _fetch(self, schema_id: int | uuid.UUID, subject: str) -> StoredSchema | None:
        with self._request(f"return the schema {schema_id}"):
            if isinstance(schema_id, uuid.UUID):
                found = self._unless_missing(self._client.get_schema_by_guid, str(schema_id))
                lookup = self._client.lookup_schema
                place = found and subject and self._unless_missing(lookup, subject, found, missing=_NOT_OFFERED)
                places = [place] if place else []
            # Never None for a subject: the client's cache would answer with a schema of any context.
            elif found := self._unless_missing(self._client.get_schema, schema_id, subject):
                versions = self._client.get_schema_versions
                places = self._unless_missing(versions, schema_id, subject, True, missing=_NOT_OFFERED)
        if not found:
            # Where the address names a context, the registry looks no further than the subject.
            return self._fetch(schema_id, "") if subject and isinstance(schema_id, int) else None
        return self._resolved(found, _context_of(places[0].subject or "") if places else "")

    def _resolved(self, schema: Any, context: str) -> StoredSchema:
        references = tuple(_qualified(reference, context) for reference in schema.references or ())
        schema_type = schema.schema_type or "AVRO"
        referred = tuple(text for _, text in self._referred(references, set())) if schema_type == "AVRO" else ()
        return StoredSchema(schema.schema_str, schema_type, references, referred, _contract_of(schema), context)

    def _referred(self, references: Iterable[Reference], seen: set[Reference]) -> Iterator[tuple[str, str]]:
        """Names and texts, each after those that it needs."""
        for reference in references:
            if reference not in seen:
                seen.add(reference)
                name, subject, version = reference
                with self._request(f"return version {version} of {subject}, to which a schema refers"):
                    found = self._client.get_version(subject, version, deleted=True).schema
                yield from self._referred(
                    [_qualified(each, _context_of(subject)) for each in found.references or ()], seen
                )
                yield name, found.schema_str

    def _posted(self, schema: StoredSchema, subject: str) -> Any:
        # Within their own context, references go as they came, so that the schema keeps its id.
        context = _context_of(subject)
        references = [each._asdict() | {"subject": each.subject.removeprefix(context)} for each in schema.references]
        parts = {"schema": schema.text, "schemaType": schema.type, "references": references}
        return self._library.Schema.from_dict(parts | json.loads(schema.contract))

    def _unless_missing(self, request: Callable[..., Any], *arguments: Any, missing: Collection[int] = (404,)) -> Any:
        try:
            return request(*arguments)
        except self._library.SchemaRegistryError as error:
            if error.http_status_code in missing:
                return None
            raise

    @contextmanager
    def _request(self, action: str) -> Iterator[None]:
        try:
            yield
        except self._library.SchemaRegistryError as error:
            status, said = error.http_status_code, str(error.error_message)[:1000]
            if status in (401, 403):
                raise RegistryDeniedError(
                    f"{self._name} does not allow us to {action} (HTTP {status}); {_RIGHTS}"
                ) from None
            if status == 405 or error.error_code == _READ_ONLY:
                raise RegistryDeniedError(
                    f"{self._name} rejected the request to {action} (HTTP {status}): {said}"
                ) from None
            if status == 404:
                raise RegistryDeniedError(
                    f"{self._name} failed to {action} (HTTP 404): {said}; check registry.url, and since some "
                    f"registries hide what a user has no right to, {_RIGHTS}"
                ) from None
            if status in (409, 422):
                kind = IncompatibleSchemaError if status == 409 else SchemaRejectedError
                raise kind(f"{self._name} rejected the request to {action} (HTTP {status}): {said}") from None
            raise OutageError(f"{self._name} failed to {action} (HTTP {status}): {said}") from None
        except Exception as error:  # the client lets through whatever its transport or an odd answer raises
            raise OutageError(f"{self._name} gave no usable answer when asked to {action}: {error!r}") from None


def _context_of(subject: str) -> str:
    found = _CONTEXT.match(subject)
    return found[0] if found and found[0] != ":.:" else ""


def _qualified(reference: Any, context: str) -> Reference:
    """A reference that names no context is in that of the schema that has it."""
    subject = reference.subject if _CONTEXT.match(reference.subject) else context + reference.subject
    return Reference(reference.name, subject, reference.version)


def _contract_of(schema: Any) -> str:
    parts = {name: part for name, part in schema.to_dict().items() if name in ("metadata", "ruleSet")}
    # This is the schema's version in its own subject, which any other subject would reject.
    parts.get("metadata", {}).get("properties", {}).pop("confluent:version", None)
    return json.dumps({name: part for name, part in parts.items() if any(part.values())}, sort_keys=True)


def _client_settings(settings: RegistrySettings) -> dict[str, Any]:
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
    return chosen | {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
