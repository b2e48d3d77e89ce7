"""What lint reports."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from rulestream.config.diagnostics import Fault
from rulestream.rules.tree import Rule

CheckName: TypeAlias = Literal[
    "unknown-field", "type", "fit", "key", "unavailable", "never", "gap", "overlap", "unreachable", "null"
]

_ALLOWANCE = re.compile(r"#\s*lint:\s*allow\s+([a-z, -]+)")


@dataclass(frozen=True, order=True)
class Finding:
    fault: Fault
    check: CheckName
    rule: str
    is_allowed: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, check: CheckName, rule: Rule, fault: Fault) -> "Finding":
        """A comment `# lint: allow gap` on the fault's line or on the rule's first one allows it."""
        comments = _ALLOWANCE.findall(f"{fault.excerpt}\n{rule.origin.fault('').excerpt}")
        return cls(fault, check, rule.name, any(check in re.split(r"[, ]+", names) for names in comments))

    def __str__(self) -> str:
        return str(replace(self.fault, message=f"{self.rule}: {self.fault.message} [{self.check}]"))
