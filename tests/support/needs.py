import os

import pytest


def lacking(reason):
    """Skips a test for want of a real part. CI must have every part, so there it is a failure."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
