"""Telling whether a test's code asks for an error by name, or would only catch it along with others.

Python does not say which `except` or `with` took an error, so this reads the blocks around each calling line.
"""

import ast
import gc
import inspect
import linecache
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import FrameType, ModuleType

_Block = ast.Try | ast.TryStar | ast.With


def is_asked_for(error: BaseException, lines: Iterable[tuple[FrameType, int]]) -> bool:
    """Return whether one of `lines` is inside a block that names the error's own class.

    `with pytest.raises(Crashed)` and `except Crashed` name it. A base class does not. Nor does a `match=` that the
    error does not fit, a handler that raises it again, or code whose source cannot be read.
    """
    return any(
        _names(block, error, frame)
        for frame, line in lines
        for block in _blocks("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))
        # A block around a function's definition is not around its call, which may be on another thread.
        if frame.f_code.co_firstlineno < block.lineno
        and block.body[0].lineno <= line <= (block.body[-1].end_lineno or 0)
    )


@lru_cache(64)
def _blocks(source: str) -> list[_Block]:
    # Early Python 3.11 and 3.12 raise SystemError if a finalizer parses source during this parse, as a traceback does.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, _Block)]
    except SyntaxError:
        return []
    finally:
        if was_collecting:
            gc.enable()


def _names(block: _Block, error: BaseException, frame: FrameType) -> bool:
    if isinstance(block, ast.With):
        managers = (item.context_expr for item in block.items)
        return any(type(error) in _classes(each, frame) and _fits(each, error) for each in managers)
    for handler in block.handlers:
        classes = tuple(_classes(handler.type, frame)) if handler.type else (BaseException,)
        if isinstance(error, classes):
            return type(error) in classes and not isinstance(handler.body[-1], ast.Raise)
    return False


def _fits(manager: ast.expr, error: BaseException) -> bool:
    keywords = manager.keywords if isinstance(manager, ast.Call) else []
    return all(
        re.search(str(keyword.value.value), "\n".join([str(error), *getattr(error, "__notes__", ())]))
        for keyword in keywords
        if keyword.arg == "match" and isinstance(keyword.value, ast.Constant) and keyword.value.value
    )


def _classes(expression: ast.expr, frame: FrameType) -> Iterator[type]:
    for node in ast.walk(expression):
        yield from classes_in(_look_up(node, frame))


def classes_in(value: object) -> list[type]:
    """Return the classes that a class, a tuple or a stored `pytest.raises(...)` stands for."""
    value = inspect.getattr_static(value, "expected_exceptions", value)
    return [each for each in (value if isinstance(value, tuple) else [value]) if isinstance(each, type)]


def _look_up(node: ast.AST, frame: FrameType) -> object:
    """Return the value of a name such as `macrig.Crashed`. No property is run, since one may drive the machine."""
    if isinstance(node, ast.Name):
        scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
        return next((scope[node.id] for scope in scopes if node.id in scope), None)
    if isinstance(node, ast.Attribute):
        owner = _look_up(node.value, frame)
        if isinstance(owner, ModuleType):
            return getattr(owner, node.attr, None)
        return inspect.getattr_static(owner, node.attr, None)
    return None
