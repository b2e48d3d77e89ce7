"""Small builders for the tests of profiles."""

import json
import random
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np

from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.drift.report import deviations
from rulestream.profiles.model import Origin, Profile
from rulestream.profiles.statistics.profiler import Profiler
from rulestream.profiles.storage import serialize_profiles


def exact(record):
    """As the JSON reader would give it."""
    return json.loads(json.dumps(record), parse_float=Decimal)


def rows(values, name="v"):
    values = values.tolist() if isinstance(values, np.ndarray) else values
    return [{name: Decimal(f"{value:.4f}") if type(value) is float else value} for value in values]


def learned(records, table="orders"):
    return Profiler(records).reference(Origin(name="shop", kind="file"), table)


def field_of(values, name="v"):
    return learned(rows(values, name)).fields[name]


def refined(profile, name, **changes):
    data = profile.plain()
    data["fields"][name] |= changes
    return Profile.model_validate(data)


def deviating(reference, records, **options):
    """The message of each failed check, by field and statistic."""
    detector = DriftDetector(reference, DriftOptions(**options))
    checks = detector.compare(detector.profiler(records).profile())[1]
    return {(name, check.statistic): check.message for name, failed in deviations(checks).items() for check in failed}


def orders(count, seed=0, start=0, **fixed):
    """As JSON has them."""
    chance = random.Random(seed)
    return [
        {
            "id": start + number,
            "code": f"AW{start + number:08}",
            "at": f"{datetime(2024, 1, 1) + timedelta(minutes=start + number):%FT%TZ}",
            "status": chance.choice(["paid", "paid", "open", "void"]),
            "total": round(chance.gauss(100, 10), 2),
            "gift": chance.random() < 0.2,
            "customer": {"email": f"user{chance.randrange(10**6)}@example.com", "age": chance.randint(18, 80)},
            "items": [{"qty": chance.randint(1, 5)} for _ in range(chance.randint(1, 3))],
            "note": "leave it" if chance.random() < 0.3 else None,
        }
        | fixed
        for number in range(count)
    ]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def write_profile(path, *profiles):
    path.write_text(serialize_profiles(profiles), encoding="utf-8")
    return path
