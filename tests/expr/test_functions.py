"""What the conformance corpus cannot show about functions."""

import subprocess
import sys

from tests.rules.support import ruleset_text

LIBRARIES = ("holidays", "phonenumbers", "pycountry", "stdnum")


def test_a_library_is_imported_only_for_rules_that_use_it(tmp_path):
    (tmp_path / "rules.yaml").write_text(ruleset_text("- {name: r, test: is_luhn(card)}"))
    call = [sys.executable, "-X", "importtime", "-m", "rulestream", "validate", tmp_path / "rules.yaml"]
    imports = subprocess.run(call, input='{"card": "18"}', capture_output=True, text=True, check=True).stderr
    assert [name for name in LIBRARIES if name in imports] == ["stdnum"]
