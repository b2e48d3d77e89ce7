"""The schema registry: schemas by id, and ids for the schemas that we derive."""

from pathlib import Path

from pydantic import Field, SecretStr

from rulestream.files.yaml import StrictModel


class RegistrySettings(StrictModel):
    url: str = Field(pattern=r"^https?://", description="The registry's address; several are separated by commas.")
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = Field(None, description="A bearer token, in place of a username and password.")
    ca_file: Path | None = Field(None, description="Certificates to trust, in PEM, in place of the usual ones.")
    cert_file: Path | None = Field(None, description="Our own certificate, in PEM, for mutual TLS.")
    key_file: Path | None = None
    key_password: SecretStr | None = None
    timeout_seconds: float = Field(3, gt=0, description="How long one request may take.")


class Registry:
    def __init__(self, settings: RegistrySettings, folder: Path = Path()) -> None:
        """Makes no request. Relative paths in the settings start at `folder`."""
