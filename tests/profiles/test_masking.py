from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.model import masked, paths_of
from rulestream.profiles.storage import serialize_profiles
from tests.profiles.support import learned

RECORDS = [{"who": {"pin": 4711 + n % 2, "sign": "§§", "town": "Linz"}, "cards": [{"no": "X1"}]} for n in range(40)]
SENSITIVE = paths_of(["who.pin", "who.sign", "cards.no"])


def test_nothing_of_a_sensitive_value_stays_but_its_neighbours_do():
    text = serialize_profiles([masked(learned([*RECORDS, {"who": "stray"}]), SENSITIVE)])
    assert [word for word in ("471", "§", "X1", "stray", "Linz") if word in text] == ["Linz"]


def test_reports_hide_what_was_called_sensitive_only_after_learning():
    records = [{"who": {"pin": 987654, "sign": 123456, "town": "Graz"}, "cards": [{"no": "Y2"}]}] * 40
    for options in ({"batch": 1}, {}, {"method": "published"}, {"method": "published", "batch": 1}):
        report = DriftDetector(learned(RECORDS), DriftOptions(sensitive=SENSITIVE, **options)).report(records)
        text = str(report.plain()).replace(",", "")
        assert not [word for word in ("471", "§", "987654", "123456", "Y2") if word in text], options
