"""Reads the schema that a rule names, and the files that it refers to."""

import posixpath
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from rulestream.config.yaml import LoadContext
from rulestream.config.yaml_nodes import Node
from rulestream.errors import SetupError
from rulestream.io.text import read_text
from rulestream.rules.json_schema.schema import JsonSchema


def read_schema(node: Node, context: LoadContext) -> JsonSchema:
    """Raises SetupError. Each file goes through the context, which watches it and may deny it."""

    def read(name: str) -> tuple[str, str]:
        name = posixpath.normpath(name.replace("\\", "/"))
        return name, read_text(context.file(replace(node, value=name)))

    def fetch(document: str, address: str) -> tuple[str, str]:
        if urlsplit(address).scheme or address.replace("\\", "/").startswith("//"):
            raise SetupError(f"{document}: $ref never fetches {address}; save it as a file, and refer to that by path")
        return read(posixpath.join(posixpath.dirname(document), unquote(address)))

    return JsonSchema(*read(str(node.value)), fetch)
