"""The rule sets that a path such as `rules/{table}.yaml` stands for."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from rulestream.config.diagnostics import SourceFile
from rulestream.config.yaml import Document
from rulestream.errors import SetupError
from rulestream.io.text import read_text

TABLE = "{table}"
_OWN_KEYS = ("ruleset", "stages")
_USUAL_LAYOUT = re.compile(rf"^({'|'.join(_OWN_KEYS)}):", re.MULTILINE)
_TESTS = (".test.yaml", ".test.yml")


@dataclass(frozen=True)
class TableFiles:
    """Each call looks at the folder anew."""

    template: Path

    @property
    def folder(self) -> Path:
        return next(parent for parent in self.template.parents if TABLE not in str(parent))

    def table_of(self, path: Path) -> str | None:
        """Returns the name that fills the template to make this path, if there is one."""
        start, _, end = self.template.as_posix().partition(TABLE)
        found = re.fullmatch(rf"{re.escape(start)}([^./][^/]*){re.escape(end)}", path.as_posix())
        return found[1] if found and not path.name.endswith(_TESTS) else None

    def candidates(self) -> dict[str, Path]:
        """Returns the files that fit the template, by table, without reading them."""
        pattern = glob.escape(str(self.template.relative_to(self.folder))).replace(TABLE, "*")
        return {table: path for path in sorted(self.folder.glob(pattern)) if (table := self.table_of(path))}

    def rulesets(self) -> dict[str, Path]:
        """Leaves out other YAML, such as the files that rule sets include."""
        return {table: path for table, path in self.candidates().items() if _may_be_ruleset(path)}


def _may_be_ruleset(path: Path) -> bool:
    """True for a broken file, so that loading reports it and its table does not go unchecked."""
    try:
        if _USUAL_LAYOUT.search(text := read_text(path)):
            return True
        keys = Document.parse(SourceFile(path, text)).root.value
    except SetupError:
        return True
    return not (isinstance(keys, dict) and keys) or any(key in keys for key in _OWN_KEYS)
