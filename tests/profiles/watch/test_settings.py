from datetime import UTC, datetime

import pytest

from rulestream.errors import SetupError
from rulestream.profiles.watch.settings import WatchSettings, watch_settings
from rulestream.profiles.watch.window import Season
from rulestream.settings.file import SettingsFile
from tests.support.command import write_yaml


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"window": "often"}, "write a number of records"),
        ({"window": 1}, "at least 2 records"),
        ({"timezone": "Mars/Olympus"}, "name a time zone"),
        ({"by": "hour", "reference": "a.json"}, "remove one of the two keys"),
        ({"sensitive": ["a[0]"]}, "only names and"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, keys, words):
    path = write_yaml(tmp_path / "s.yaml", {"name": "dq", "profiles": {"watch": [{"name": "a", "topic": "t"} | keys]}})
    with pytest.raises(SetupError, match=words):
        watch_settings(SettingsFile(path))


@pytest.mark.parametrize(
    ("by", "zone", "moment", "name", "end"),
    [
        ("hour", "Asia/Kolkata", (2024, 1, 1, 0, 10), "05:00", (2024, 1, 1, 0, 30)),
        ("hour", "Europe/Vienna", (2024, 10, 27, 1, 30), "02:00", (2024, 10, 27, 2, 0)),
        ("weekday", "Europe/Vienna", (2024, 10, 26, 22, 30), "Sunday", (2024, 10, 27, 23, 0)),
    ],
)
def test_seasons_follow_the_local_clock(by, zone, moment, name, end):
    watch = WatchSettings(name="a", topic="t", by=by, timezone=zone)
    assert Season.at(datetime(*moment, tzinfo=UTC), watch) == Season(name, datetime(*end, tzinfo=UTC))
