"""Addresses of the console's pages."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Links:
    """Each is None where no console is set."""

    console: str | None = None

    def home(self) -> str | None:
        return self._page("")

    def record(self, pipeline: str, source: str) -> str | None:
        return self._page(f"records/{pipeline}/{source}")

    def rule(self, pipeline: str, rule: str) -> str | None:
        return self._page(f"rules/{pipeline}/{rule}")

    def finding(self, finding: str) -> str | None:
        return self._page(f"findings/{finding}")

    def _page(self, path: str) -> str | None:
        return self.console and f"{self.console.rstrip('/')}/{quote(path)}"
