"""The lexer: tokenizes an expression and prepares its text for Python's parser.

Python gets a stand-in of the same length in ASCII, with the inside of each text constant blanked out. So its
offsets count characters, it neither warns about `'\\d'` nor normalises names, and we read those ourselves.
"""

import ast
import re
import unicodedata
from dataclasses import dataclass

from rulestream.expr.syntax import ExpressionError
from rulestream.expr.values import to_json

MAX_LENGTH = 100_000

TEXT_CONSTANT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"(?P<text>(?:[rR])?(?:{TEXT_CONSTANT}))|[\w.]+|\s+|.", re.DOTALL)
_ESCAPE = re.compile(
    r"\\(?:(?P<octal>[0-7]{1,3})|(?P<hex>x\w{2}|u\w{4}|U\w{8})|N\{(?P<name>[^}]*)\}|(?P<other>.))", re.S
)
_ESCAPED = {"\\": "\\", "'": "'", '"': '"', "a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_NAME = r"\b(?!(?:and|or|not|in|is|if|else|for)\b)[A-Za-z_]\w*"

# What people bring from other languages, with a hint. These are searched for only once Python has rejected the text.
_SYNTAX_HINTS = {
    r"===|!==": "compare with == or !=",
    r"=>|=<": "write >= or <=",
    r"<>": "write != for unequal",
    r"&&|\bAND\b": "write `and`",
    r"\|\||\bOR\b": "write `or`; + joins texts",
    r"!(?!=)|\bNOT\b": "write `not`",
    r"\b(?:IN|IS)\b": "write `in` and `is` in lower case",
    r"(?i)\bbetween\b": "write it as 1 <= x <= 9",
    r"(?i)\blike\b": "use matches(), starts_with() or ends_with()",
    r"(?<![=!<>:])=(?!=)": "compare with ==",
    r"\?.*:": "write `a if condition else b`",
    r"\[\*\]": "go through a list with `each`, or with `x.a for x in list`",
    r"\$": "write _root for the whole record",
    r"\bif\b(?!.*\belse\b)": "`a if condition` needs an `else`; or use `when`",
    r"\b(?:from|class|as|def|del|global|import|pass|return|try|while|with|yield|lambda|break|continue|except)\b": (
        "this word is reserved; for a field of that name write _item['name'] or a['name']"
    ),
    r"(?<![\w.])(?<![eE][-+])0+[1-9]": "a number has no leading zero; drop it, or put text in quotes",
    rf"{_NAME} +{_NAME}": "put text in quotes, and write a field with a space as _item['Unit Price']",
}


@dataclass(frozen=True)
class Lexed:
    tree: ast.expr
    canonical: str
    texts: dict[int, str]
    """Each text constant as typed, by its offset."""


def lex(text: str) -> Lexed:
    if len(text) > MAX_LENGTH:
        raise ExpressionError((0, f"an expression has at most {MAX_LENGTH:,} characters; use a lookup or a table"))
    tokens = list(_TOKEN.finditer(text))
    stand_in = "".join(map(_stand_in, tokens))
    if day := re.search(r"(?<![\w.])[0-9]{4}-[0-9]{2}-[0-9]{2}\b", stand_in):
        raise ExpressionError((day.start(), f"this would be a subtraction; write date('{day[0]}')"))
    words = [token for token in tokens if not token[0].isspace()]
    canonical = " ".join(to_json(unquote(word[0], word.start())) if word["text"] else word[0] for word in words)
    return Lexed(_parse(stand_in), canonical, {word.start(): word[0] for word in words if word["text"]})


def unquote(literal: str, offset: int) -> str:
    """As Python reads it: an escape that means nothing is kept as typed."""
    if literal[0] in "rR":
        return literal[2:-1]
    try:
        return _ESCAPE.sub(_unescape, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, KeyError, OverflowError):
        raise ExpressionError((offset, "an escape here names no character; write r'...' to keep it as typed")) from None


def control_escape(literal: str) -> str | None:
    """The first escape that produces a control character, where a pattern's author meant something else."""
    escapes = () if literal[0] in "rR" else _ESCAPE.finditer(literal)
    found = next((escape[0] for escape in escapes if _unescape(escape) < " "), None)
    # Between YAML's double quotes the escape is gone before we see it.
    return found or next((repr(c)[1:-1] for c in literal if c < " " and c not in "\t\n\r"), None)


def _unescape(escape: re.Match[str]) -> str:
    if escape["other"]:
        return _ESCAPED.get(escape["other"], escape[0])
    if escape["name"] is not None:
        return unicodedata.lookup(escape["name"])
    return chr(int(escape["octal"], 8) if escape["octal"] else int(escape["hex"][1:], 16))


def _stand_in(token: re.Match[str]) -> str:
    text = token[0]
    if token["text"]:
        return "'" + " " * (len(text) - 2) + "'"
    if text.isspace():
        return " " * len(text)
    if text in ("'", '"'):
        raise ExpressionError((token.start(), "this quote is never closed"))
    if text == "#":
        raise ExpressionError((token.start(), "an expression has no comments; put text in quotes"))
    for position, character in enumerate(text):
        if not (" " < character <= "~" or f"x{character}".isidentifier()):
            hint = "use a straight quote: '" if "QUOTATION" in unicodedata.name(character, "") else "put text in quotes"
            raise ExpressionError((token.start() + position, f"{character!r} has no meaning here; {hint}"))
    # A digit right before a word is rejected here, since Python would only warn about `1if`.
    if re.match(r"[0-9]", text) and not re.fullmatch(r"[0-9_.]+(?:[eE][0-9]*)?", text):
        raise ExpressionError((token.start(), f"{text} is neither a number nor a name; put text in quotes"))
    return re.sub(r"[^!-~]", "x", text)


def _parse(stand_in: str) -> ast.expr:
    indent = len(stand_in) - len(stand_in.lstrip())
    if indent == len(stand_in):
        raise ExpressionError((0, "the expression is empty"))
    try:
        tree = ast.parse(stand_in[indent:], mode="eval").body
    except SyntaxError as error:
        for pattern, hint in _SYNTAX_HINTS.items():
            if found := re.search(pattern, stand_in):
                raise ExpressionError((found.start(), f"this is not an expression; {hint}")) from None
        offset = indent + error.offset - 1 if error.offset else len(stand_in)
        raise ExpressionError((offset, f"this is not an expression: {error.msg}")) from None
    except (RecursionError, MemoryError):
        raise ExpressionError((0, "this expression is nested too deeply; split it over several rules")) from None
    for node in ast.walk(tree) if indent else ():
        if isinstance(node, ast.expr | ast.keyword):
            node.col_offset += indent
            node.end_col_offset = (node.end_col_offset or 0) + indent
    return tree
