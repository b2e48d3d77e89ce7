"""Finds the Python functions that users add, in the files that they name and in installed packages' entry points.

Only settings, command lines and callers of the API name files. A rule set can do no more than call a function by name.
`expr/plugin_functions.py` and `alerts/channels/plugin.py` adapt what is found here.
"""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

from rulestream.errors import SetupError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

PluginKind: TypeAlias = Literal["function", "channel"]
Plugin: TypeAlias = Callable[..., Any]
Marked = TypeVar("Marked", bound=Plugin)
_Found: TypeAlias = dict[tuple[PluginKind, str], Plugin]

_MARK = "__rulestream__"

_of_process: _Found = {}
_of_block: ContextVar[_Found] = ContextVar("plugins", default=_of_process)


def function(body: Marked) -> Marked:
    """Lets rules call this function. Its annotations say what it takes and returns."""
    return _marked(body, "function")


def channel(send: Marked) -> Marked:
    """Makes this function a type of alert channel. It gets an alert, and then the channel's settings by name."""
    return _marked(send, "channel")


def load_plugins(files: Iterable[Path]) -> None:
    """For every thread, until the process ends. Raises SetupError."""
    _of_process.update(_with_files(_of_process, files))


@contextmanager
def using_plugins(files: Iterable[Path]) -> Iterator[None]:
    """For this thread, within the block. Raises SetupError."""
    token = _of_block.set(_with_files({}, files))
    try:
        yield
    finally:
        _of_block.reset(token)


def plugin_in_file(kind: PluginKind, name: str) -> Plugin | None:
    return _of_block.get().get((kind, name))


def find_plugin(kind: PluginKind, name: str) -> Plugin | None:
    """A file comes before a package, which is imported only now. Raises SetupError."""
    if found := plugin_in_file(kind, name):
        return found
    points = _entry_points(kind).select(name=name)
    if len(targets := sorted({point.value for point in points})) > 1:
        raise SetupError(f"the {kind} {name} is both {' and '.join(targets)}; uninstall one of their packages")
    try:
        return _checked(points[name].load()) if points else None
    except Exception as error:
        raise SetupError(f"the {kind} {name} cannot be loaded from {targets[0]}: {_described(error)}") from None


def plugin_names(kind: PluginKind) -> list[str]:
    return sorted({name for its_kind, name in _of_block.get() if its_kind == kind} | _entry_points(kind).names)


def signature_of(plugin: Plugin) -> inspect.Signature:
    """With its annotations evaluated. Raises SetupError."""
    if inspect.iscoroutinefunction(plugin) or inspect.isgeneratorfunction(plugin):
        raise misdefined(plugin, "has to be a plain function, without async or yield")
    try:
        return inspect.signature(plugin, eval_str=True)
    except Exception as error:
        raise misdefined(plugin, f"has an annotation that cannot be evaluated: {_described(error)}") from None


def misdefined(plugin: Plugin, problem: str) -> SetupError:
    return SetupError(f"{plugin.__name__}, at {_place_of(plugin)}, {problem}")


def describe_raised(plugin: Plugin, error: BaseException) -> str:
    """The exception's type and the last line of the plug-in's file that it came from, without its text."""
    file = inspect.unwrap(plugin).__code__.co_filename
    line = _last_line_in(file, error)
    return type(error).__name__ + (f" at {Path(file).name}:{line}" if line else "")


def _marked(plugin: Marked, kind: PluginKind) -> Marked:
    setattr(_checked(plugin), _MARK, kind)
    return plugin


def _checked(plugin: Any) -> Plugin:
    if not inspect.isfunction(inspect.unwrap(plugin)):
        raise TypeError(f"{getattr(plugin, '__name__', 'this')} has to be a function")
    return cast(Plugin, plugin)


def _with_files(known: _Found, files: Iterable[Path]) -> _Found:
    found = dict(known)
    for file in files:
        for (kind, name), plugin in _plugins_in(file.resolve()).items():
            if (other := found.setdefault((kind, name), plugin)) is not plugin:
                raise misdefined(plugin, f"has the name of the {kind} at {_place_of(other)}; rename one")
    return found


@cache
def _plugins_in(file: Path) -> _Found:
    """Runs a file once, as an import does."""
    if file.suffix != ".py":
        raise SetupError(f"{file}: a plug-in is a Python file, whose name ends in .py")
    try:
        source = file.read_bytes()
    except OSError as error:
        raise SetupError(f"{file}: cannot read this plug-in: {error.strerror}") from None
    module = ModuleType(f"rulestream_plugin_{len(sys.modules)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        place = f"{file}:{line}" if (line := _last_line_in(str(file), error)) else file
        raise SetupError(f"{place}: this plug-in cannot be loaded: {_described(error)}") from None
    marks = {name: inspect.getattr_static(member, _MARK, None) for name, member in vars(module).items()}
    if not any(marks.values()):
        raise SetupError(f"{file}: nothing here has @rulestream.function or @rulestream.channel; add one")
    return {(kind, name): getattr(module, name) for name, kind in marks.items() if kind}


@cache
def _entry_points(kind: PluginKind) -> "EntryPoints":
    from importlib.metadata import entry_points  # reads every installed package, so only an unknown name waits for it

    return entry_points(group=f"rulestream.{kind}s")


def _place_of(plugin: Plugin) -> str:
    code = inspect.unwrap(plugin).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def _last_line_in(file: str, error: BaseException) -> int | None:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    return lines[-1] if lines else None


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
