"""The `databases` section of the settings file."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator, BeforeValidator, Field, RootModel

from rulestream.config.yaml import StrictModel
from rulestream.databases.database import Database
from rulestream.databases.dialects import anchored
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean
from rulestream.settings.durations import Duration
from rulestream.settings.file import SettingsFile


def _checked_url(text: str) -> str:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError("write a URL such as sqlite:///shop.db or postgresql://USER:PASSWORD@HOST/DATABASE") from None
    if "@" in (url.host or "") + (url.database or "") and url.password:
        raise ValueError("the password holds a character that URLs reserve; give it under the key password instead")
    return text


class DatabaseSettings(StrictModel):
    url: Annotated[str, AfterValidator(_checked_url)] = Field(repr=False)
    """A SQLAlchemy URL. A file's path starts at the settings file's folder."""
    password: str | None = Field(default=None, repr=False)
    """In place of the URL's, so that it needs no escaping."""
    timeout: Duration = timedelta(minutes=5)
    """For each query."""


def _url_alone(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


_Entry = Annotated[DatabaseSettings, BeforeValidator(_url_alone, json_schema_input_type=str | DatabaseSettings)]


class DatabasesSettings(RootModel[dict[str, _Entry]]):
    pass


class Databases:
    """Nothing is connected to until it is asked something."""

    def __init__(self, databases: Mapping[str, Database]) -> None:
        self._databases = databases

    @classmethod
    def of(cls, file: SettingsFile) -> "Databases":
        section = file.section("databases", DatabasesSettings).root if file.has("databases") else {}
        databases = {}
        for name, settings in section.items():
            url = anchored(sa.make_url(settings.url).set(password=settings.password), file.folder)
            databases[name] = Database(name, url, settings.timeout)
        return cls(databases)

    def __iter__(self) -> Iterator[Database]:
        return iter(self._databases.values())

    def named(self, name: str | None) -> Database:
        """None stands for the only one. Raises SetupError."""
        names = list(self._databases)
        if not names:
            raise SetupError("the settings name no database; add one, as in databases: {shop: sqlite:///shop.db}")
        if name is None and len(names) > 1:
            raise SetupError(f"say which database: {', '.join(names)}")
        if name is not None and name not in names:
            mend = did_you_mean(name, names) or f"; they name {', '.join(names)}"
            raise SetupError(f"the settings name no database {name}{mend}")
        return self._databases[name or names[0]]
