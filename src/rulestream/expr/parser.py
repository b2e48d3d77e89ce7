"""The parser: rejects the Python syntax that the language lacks, and lowers the rest to the form in `syntax`."""

import ast
import re
from decimal import Decimal

from rulestream.errors import SetupError
from rulestream.expr.checker import locate
from rulestream.expr.expression import Expression
from rulestream.expr.functions import FUNCTIONS
from rulestream.expr.lexer import control_escape, lex, unquote
from rulestream.expr.numbers import number_from_text
from rulestream.expr.paths import Path
from rulestream.expr.patterns import Pattern
from rulestream.expr.plugin_functions import find_function
from rulestream.expr.signatures import OMITTED, Function, FunctionParameter, Omitted
from rulestream.expr.syntax import (
    ARITHMETIC,
    CLEAR,
    HIDDEN_NAMES,
    HISTORY_FUNCTIONS,
    SPECIAL_NAMES,
    ExpressionError,
    Scope,
    constant,
    history_of,
    is_constant,
    value_of,
)
from rulestream.expr.values import EvaluationError, Value, to_json
from rulestream.formatting import did_you_mean
from rulestream.plugins import plugin_names

MAX_DEPTH = 60
MAX_LOOPS = 6

_CONSTANTS = {"null": None, "true": True, "false": False}
_HIDDEN_ARGUMENTS = {f"_{name.strip('<>')}": name for name in HIDDEN_NAMES}
_NAMES_IN_OTHER_LANGUAGES = {
    "length": "len",
    "strip": "trim",
    "str": "text",
    "int": "number",
    "float": "number",
    "count": "len",
    "lpad": "pad_left",
    "strftime": "format_time",
}
_NOT_ALLOWED: dict[type[ast.AST], str] = {
    ast.Tuple: "write a list with square brackets: [a, b]",
    ast.Set: "write a list with square brackets: [a, b]",
    ast.Slice: "there are no slices; use substr(s, start, length)",
    ast.JoinedStr: "there are no f-strings; join texts with + and text(x)",
    ast.Dict: "an expression cannot build an object; write {value: {...}}, or use a lookup",
    ast.NamedExpr: "compare with ==",
    ast.BitAnd: "write `and`",
    ast.BitOr: "write `or`",
    ast.Invert: "write `not`",
    ast.Pow: "there are no powers; multiply instead",
}


def parse(text: str, scope: Scope | None = None) -> Expression:
    """Raises ExpressionError."""
    return _Parser(text, scope or Scope()).expression()


def parse_written(text: str, scope: Scope) -> Expression:
    """Parses a `set` or a `fix`, where unquoted text is a common mistake and the constant null clears the field."""
    word = re.sub(r"^\(+(.*?)\)+$", r"\1", text.strip()).strip()
    if word.isidentifier() and word not in (*SPECIAL_NAMES, *_CONSTANTS, "None", "True", "False"):
        hint = f"write {{value: {word}}} for that text, or _item.{word} for the field"
        raise ExpressionError((0, f"{word} alone is probably text that lost its quotes; {hint}"))
    if word == "N/A":
        raise ExpressionError((0, "this would divide the field N by the field A; write {value: N/A}"))
    try:
        parser = _Parser(text, scope)
    except ExpressionError as error:
        hint = "" if re.search(r"[('\"]", text) else f"; for text, write {{value: {to_json(text)}}}"
        raise ExpressionError(*((offset, message + hint) for offset, message in error.diagnostics)) from None
    expression = parser.expression()
    _mark_clearing(expression.tree)
    return expression


def from_constant(value: Value, scope: Scope, *, is_written: bool = False) -> Expression:
    text = to_json(value)
    return Expression(text, constant(CLEAR if is_written and value is None else value), scope, text)


def _mark_clearing(node: ast.expr) -> None:
    if isinstance(node, ast.IfExp):
        _mark_clearing(node.body)
        _mark_clearing(node.orelse)
    elif is_constant(node, None):
        vars(node)["value"] = CLEAR


class _Parser:
    def __init__(self, text: str, scope: Scope) -> None:
        self._text = text
        self._scope = scope
        self._lexed = lex(text)
        self._diagnostics: list[tuple[int, str]] = []
        self._variables: list[str] = []
        self._entries: dict[str, str | None] = {}
        """For each loop variable, the history whose entries it takes, if any."""
        self._depth = 0

    def expression(self) -> Expression:
        tree = self._lower(self._lexed.tree)
        if self._diagnostics:
            raise ExpressionError(*self._diagnostics)
        return Expression(self._text, tree, self._scope, self._lexed.canonical)

    def _lower(self, node: ast.expr) -> ast.expr:
        if self._depth > MAX_DEPTH:
            raise ExpressionError((0, f"this is nested over {MAX_DEPTH} deep; split it, or use a lookup or a table"))
        self._depth += 1
        lowered = ast.copy_location(self._lower_node(node), node)
        self._depth -= 1
        return lowered

    def _lower_node(self, node: ast.expr) -> ast.expr:
        lower = self._lower
        match node:
            case ast.Constant():
                return self._constant(node)
            case ast.Name():
                return self._name(node)
            case ast.Attribute(container):
                name = self._source(node)[-len(node.attr) :]
                return self._member(node, lower(container), constant(name))
            case ast.Subscript(container, key):
                return self._member(node, lower(container), lower(key))
            case ast.List(members):
                return ast.List([lower(member) for member in members])
            case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Not()):
                return self._unary(node)
            case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
                return ast.BinOp(lower(left), operator, lower(right))
            case ast.BoolOp(connective, operands):
                return ast.BoolOp(connective, [lower(operand) for operand in operands])
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp(test, body, orelse):
                return ast.IfExp(lower(test), lower(body), lower(orelse))
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.Call():
                return self._call(node)
        part = getattr(node, "op", node)
        return self._reject(node, _NOT_ALLOWED.get(type(part), "this is not part of the expression language"))

    def _constant(self, node: ast.Constant) -> ast.expr:
        source = self._source(node)
        if node.value is None or isinstance(value_of(node), bool | Omitted):
            return constant(node.value)
        if isinstance(node.value, str):
            if self._lexed.texts.get(node.col_offset) != source:
                return self._reject(node, "two texts are adjacent here; put a comma or + between them")
            return constant(unquote(source, node.col_offset))
        number = number_from_text(source.replace("_", ""))
        return self._reject(node, "this is neither a number nor text") if number is None else constant(number)

    def _name(self, node: ast.Name) -> ast.expr:
        name = self._source(node)
        if name in _CONSTANTS:
            return constant(_CONSTANTS[name])
        if name in ("NULL", "TRUE", "FALSE", "Null"):
            return self._reject(node, f"write {name.lower()}; for a field of this name, _item['{name}']")
        if name == "_value":
            return _field(self._scope.target)
        return ast.Name(name) if name in SPECIAL_NAMES or name in self._variables else _field((name,))

    def _member(self, node: ast.expr, container: ast.expr, key: ast.expr) -> ast.expr:
        name = self._entries.get(container.id) if isinstance(container, ast.Name) else history_of(container, "previous")
        if name and isinstance(key, ast.Constant) and key.value not in (kept := self._scope.histories[name].kept):
            hint = did_you_mean(str(key.value), kept) or "; add it to `keep`"
            return self._reject(node, f"the history {name} does not keep {key.value!s}{hint}")
        return ast.Subscript(container, key)

    def _unary(self, node: ast.UnaryOp) -> ast.expr:
        operand = self._lower(node.operand)
        if isinstance(node.op, ast.Not):
            return ast.UnaryOp(node.op, operand)
        if isinstance(operand, ast.Constant) and type(number := value_of(operand)) in (int, Decimal):
            negative = number.copy_negate() if isinstance(number, Decimal) else -number
            return constant(negative if number and isinstance(node.op, ast.USub) else number)
        negated = ast.copy_location(ast.UnaryOp(ast.USub(), operand), node)
        return negated if isinstance(node.op, ast.USub) else ast.UnaryOp(ast.USub(), negated)

    def _comparison(self, node: ast.Compare) -> ast.expr:
        operands = [self._lower(operand) for operand in (node.left, *node.comparators)]
        links: list[ast.cmpop] = []
        for link, left, right in zip(node.ops, operands, operands[1:], strict=False):
            if is_constant(left, None) or is_constant(right, None):
                link = {ast.Eq: ast.Is(), ast.NotEq: ast.IsNot()}.get(type(link), link)
            elif isinstance(link, ast.Is | ast.IsNot):
                self._reject(right, "`is` goes only with null; compare with == or !=")
            links.append(link)
        return ast.Compare(operands[0], links, operands[1:])

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        outer, entries, loops = len(self._variables), self._entries, []
        for loop in node.generators:
            source, name = self._lower(loop.iter), self._source(loop.target)
            if not isinstance(loop.target, ast.Name) or loop.is_async or name in (*SPECIAL_NAMES, *_CONSTANTS):
                self._reject(loop.target, "a loop variable is one plain name")
            if len(self._variables) == MAX_LOOPS:
                self._reject(loop.target, f"at most {MAX_LOOPS} loops go inside each other")
            self._variables.append(name)
            self._entries = self._entries | {name: history_of(source, "recent")}
            loops.append(ast.comprehension(ast.Name(name), source, [self._lower(test) for test in loop.ifs], 0))
        member = self._lower(node.elt)
        del self._variables[outer:]
        self._entries = entries
        return ast.ListComp(member, loops)

    def _call(self, node: ast.Call) -> ast.expr:
        name = node.func.attr if isinstance(node.func, ast.Attribute) else self._source(node.func)
        try:
            function = find_function(name) if isinstance(node.func, ast.Name) else None
        except SetupError as error:
            return self._reject(node, str(error))
        if function is None:
            for argument in node.args:
                self._lower(argument)
            return self._reject(node, _no_function(name, is_method=isinstance(node.func, ast.Attribute)))
        hidden = [ast.Name(_HIDDEN_ARGUMENTS[p.name]) for p in function.parameters if p.name in _HIDDEN_ARGUMENTS]
        given = _in_order(node, function.parameters[len(hidden) :])
        if given is None:
            return self._reject(node, f"the arguments do not fit {function.signature}")
        errors_before = len(self._diagnostics)
        arguments = [self._lower(argument) for argument in given]
        if len(self._diagnostics) == errors_before:
            arguments = self._arguments(function, [*hidden, *arguments])[len(hidden) :]
        call = ast.Call(ast.Name(name), [*hidden, *arguments], [])
        if function.is_plugin:
            vars(call)["plugin"] = function
        return call

    def _arguments(self, function: Function, arguments: list[ast.expr]) -> list[ast.expr]:
        """Validates the arguments that are known at load: lookup names, paths, patterns, time zones and secrets."""
        if function.name == "lookup":
            return [*arguments[:2], self._lookup(arguments[2]), *arguments[3:]]
        if function.name in HISTORY_FUNCTIONS:
            return [arguments[0], self._history(function.name, arguments[1])]
        if function.name == "changed":
            return [*arguments[:-1], self._changed_field(arguments[-1])]
        prepared = [self._prepared(function.parameter(n), argument) for n, argument in enumerate(arguments)]
        try:
            match function.name, prepared, arguments:
                case "regex_replace", [_, Pattern() as pattern, tuple(replacement)], _:
                    pattern.check_groups(replacement)
                case "regex_extract", [_, Pattern() as pattern, _], [_, _, ast.Constant(int(group))]:
                    pattern.check_group(group)
        except EvaluationError as error:
            self._reject(arguments[2], str(error))
        return arguments

    def _prepared(self, parameter: FunctionParameter, argument: ast.expr) -> Value:
        if parameter.from_text is None:
            return None
        if not (isinstance(argument, ast.Constant) and isinstance(argument.value, str)):
            if parameter.from_text.must_be_constant:
                self._reject(argument, f"the {parameter.name} has to be named in quotes")
        elif parameter.from_text.is_pattern and (escape := control_escape(self._source(argument))):
            self._reject(argument, f"{escape} would become a control character; write r'...' to keep it as typed")
        else:
            try:
                return parameter.from_text.prepare(argument.value)
            except EvaluationError as error:
                self._reject(argument, str(error))
        return None

    def _lookup(self, argument: ast.expr) -> ast.expr:
        if not (isinstance(argument, ast.Constant) and isinstance(name := argument.value, str)):
            return self._reject(argument, "name the lookup in quotes: lookup('name', key)")
        if name not in self._scope.lookups:
            hint = did_you_mean(name, self._scope.lookups) or "; add it under `lookups`"
            return self._reject(argument, f"there is no lookup {name}{hint}")
        return argument

    def _history(self, function: str, argument: ast.expr) -> ast.expr:
        if not (isinstance(argument, ast.Constant) and isinstance(name := argument.value, str)):
            return self._reject(argument, f"name the history in quotes: {function}('name')")
        if name not in self._scope.histories:
            remedy = "; a rule can read those under `history`, but per, keep, time, of and owner cannot"
            hint = did_you_mean(name, self._scope.histories) or remedy
            return self._reject(argument, f"there is no history {name}{hint}")
        if function == "recent" and not self._scope.histories[name].has_window:
            return self._reject(argument, f"recent() needs a time window; add `within` to the history {name}")
        return argument

    def _changed_field(self, argument: ast.expr) -> ast.expr:
        location = locate(argument, self._scope)
        if location is None or location.origin != "_root":
            return self._reject(argument, "changed() takes a field, without quotes: changed(status)")
        return ast.copy_location(constant(location.path), argument)

    def _source(self, node: ast.expr) -> str:
        return self._text[node.col_offset : node.end_col_offset]

    def _reject(self, node: ast.expr, message: str) -> ast.expr:
        self._diagnostics.append((node.col_offset, message))
        return constant(None)


def _field(path: Path) -> ast.expr:
    node: ast.expr = ast.Name("_item", lineno=1, col_offset=0, end_col_offset=0)
    for name in path:
        node = ast.Subscript(node, constant(name), lineno=1, col_offset=0, end_col_offset=0)
    return node


def _no_function(name: str, *, is_method: bool) -> str:
    signatures = {known: known for known in plugin_names("function")}
    signatures |= {known: function.signature for known, function in FUNCTIONS.items()}
    hint = did_you_mean(_NAMES_IN_OTHER_LANGUAGES.get(name, name), signatures)
    hint = re.sub(r"\w+(?=\?)", lambda near: signatures[near[0]], hint)
    if is_method:
        return f"there are no methods{hint}"
    return f"there is no function {name}{hint} (for a plug-in, see --plugin)"


def _in_order(call: ast.Call, parameters: tuple[FunctionParameter, ...]) -> list[ast.expr] | None:
    """The arguments by position; None if they do not fit the parameters."""
    arguments = list(call.args)
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    for parameter in parameters[len(arguments) :]:
        if parameter.name in named:
            arguments.append(named.pop(parameter.name))
        elif not parameter.is_optional:
            return None
        elif named:
            arguments.append(constant(OMITTED))
    too_many = len(arguments) > len(parameters) and not any(each.is_repeated for each in parameters)
    return None if named or too_many else arguments
