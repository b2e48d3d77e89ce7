"""The `mart` section of the settings file."""

from pydantic import Field

from rulestream.files.yaml import StrictModel
from rulestream.settings.file import SettingsFile


class MartSettings(StrictModel):
    url: str = Field(default="sqlite:///quality.db", repr=False)


def mart_settings(file: SettingsFile) -> MartSettings:
    return file.section("mart", MartSettings) if file.has("mart") else MartSettings()
