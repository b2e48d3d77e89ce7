"""The flags that say how to read a file of records, which every command that reads one has."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_type_hints

import typer

from rulestream.io.items import ReadOptions, checked_character, checked_encoding


def _option(help: str, *names: str, check: Callable[[str], str] | None = None, **details: Any) -> Any:
    def parse(text: str) -> str:
        try:
            return check(text) if check else text
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    panel = "Reading files (found from each file unless given)"
    return typer.Option(*names, help=help, rich_help_panel=panel, parser=parse if check else None, **details)


_TYPES = get_type_hints(ReadOptions) | {"nulls": list[str] | None, "columns": str | None}
_OPTIONS = {
    "input_format": _option("csv covers TSV."),
    "encoding": _option("Such as cp1250.", metavar="NAME", check=checked_encoding),
    "delimiter": _option("Between cells, or tab.", metavar="CHAR", check=checked_character),
    "escape": _option("Before a quote or a delimiter within a cell.", metavar="CHAR", check=checked_character),
    "decimal_mark": _option("Before a number's decimals."),
    "date_order": _option("Whether the day or the month comes first."),
    "nulls": _option("What a cell holds for null; may be repeated.", "--null", metavar="TEXT"),
    "header_line": _option("The line of the column names.", min=1, metavar="N"),
    "no_header": _option("The columns are column_1, column_2 and so on.", "--no-header"),
    "columns": _option("The column names, for a file that has no header.", metavar="A,B"),
    "sheet": _option("Of a workbook with several.", metavar="NAME"),
}


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command these flags in place of its parameter `how`, which gets their ReadOptions."""

    @wraps(command)
    def run(nulls: list[str] | None, columns: str | None, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS.keys() & arguments.keys()}
        names = [name.strip() for name in columns.split(",")] if columns else []
        command(**arguments, how=ReadOptions(**given, nulls=nulls or (), columns=names))

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "how"]
    for name, option in _OPTIONS.items():
        default, annotation = False if name == "no_header" else None, Annotated[_TYPES[name], option]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
