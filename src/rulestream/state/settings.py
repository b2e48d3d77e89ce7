"""The `state` section of the settings file."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, SecretStr, field_validator

from rulestream.config.durations import Duration
from rulestream.config.yaml import StrictModel

SQLITE_PREFIX = "sqlite:///"


class StateSettings(StrictModel):
    url: SecretStr = SecretStr("")
    """sqlite:///FILE, or postgresql://... for several machines. `<name>.state.db` beside the settings unless given."""
    secret: SecretStr | None = Field(default=None, min_length=16)
    """Encrypts state that holds sensitive values. Unless given, one is made in the file `<name>.state.key`."""
    grace: Duration = timedelta(hours=1)
    """How late a record may be, by its own time, and still see all its entries."""
    replay: Duration = timedelta(days=7)
    """How long a record that is processed again gets the same answer, and state of an earlier definition stays."""
    _secret_file: Path = PrivateAttr(default=Path("state.key"))

    @field_validator("url")
    @classmethod
    def _is_supported(cls, url: SecretStr) -> SecretStr:
        if not re.match(r"sqlite:///(?!:memory:).|postgres(ql)?(\+\w+)?://", url.get_secret_value()):
            raise ValueError("write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")
        return url

    @property
    def secret_file(self) -> Path:
        return self._secret_file

    def resolved(self, folder: Path, name: str) -> Self:
        """Fills in the default files, and joins a relative one to the settings' folder."""
        url = self.url.get_secret_value() or f"{SQLITE_PREFIX}{name}.state.db"
        if url.startswith(SQLITE_PREFIX):
            url = f"{SQLITE_PREFIX}{folder / url.removeprefix(SQLITE_PREFIX)}"
        resolved = self.model_copy(update={"url": SecretStr(url)})
        resolved._secret_file = folder / f"{name}.state.key"
        return resolved
