"""Writing what worked at the shell's prompt as a test."""

import ast
import copy
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.errors import InputError
from macrig.base.masking import SECRETS, masked, masked_bytes
from macrig.base.text import file_name

_ONLY_AT_THE_PROMPT = {"look", "help", "dir", "exit", "quit"}
_IMPORTS = {
    "os": "import os",
    "Path": "from pathlib import Path",
    "macrig": "import macrig",
    "pytest": "import pytest",
    "expect": "from macrig import expect",
}


class Recording:
    """A test being recorded. Its file is written after each statement, so nothing is lost however the shell ends."""

    def __init__(self, path: Path, mark: dict[str, object]) -> None:
        """`mark` has the keywords that give the test the same machine."""
        if path.exists():
            raise InputError(f"{path} already exists. Record to a new file, such as test_new.py.")
        if path.suffix != ".py" or not path.parent.is_dir():
            raise InputError(
                f"cannot record to {path}. Name a .py file in a folder that exists, such as test_new.py."
            )
        self.path = path
        self.count = 0
        self._mark = {key: value for key, value in mark.items() if value}
        self._imports: list[str] = []
        self._body: list[ast.stmt] = []

    def add(self, source: str) -> None:
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self._imports.append(ast.unparse(statement))
            elif "_" in _names(statement, ast.Load) and "_" not in _names(statement, ast.Store):
                print("That was not recorded: a test has no _. Give the value a name.")
            elif _does_something(statement):
                self._body.append(statement)
                self.count += 1
        if self._body:  # Even a statement that is not recorded can mark a secret in an earlier one.
            write_whole(self.path, self._source().encode())

    def _source(self) -> str:
        body = [_SecretsFromVariables().visit(copy.deepcopy(statement)) for statement in self._body]
        used = {name for statement in body for name in _names(statement, ast.Load)}
        used |= {"pytest"} if self._mark else set()
        imports = dict.fromkeys([*self._imports, *(line for name, line in _IMPORTS.items() if name in used)])
        keywords = ", ".join(f"{key}={value!r}" for key, value in self._mark.items())
        mark = f"@pytest.mark.macrig({keywords})\n" if keywords else ""
        name = file_name(self.path.stem).replace("-", "_").removeprefix("test_")
        fixtures = ", ".join(fixture for fixture in ("vm", "now") if fixture in used) or "vm"
        function = ast.parse(f"{mark}def test_{name}({fixtures}): pass").body[0]
        function.body = body  # type: ignore[attr-defined]
        return "\n\n\n".join(filter(None, ["\n".join(imports), ast.unparse(function)])) + "\n"


class _SecretsFromVariables(ast.NodeTransformer):
    """Makes the test read each secret from the environment. A marked value that has no variable gets SECRET_N."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if isinstance(node.value, bytes):
            return ast.Constant(masked_bytes(node.value))
        return ast.parse(_expression(node.value), mode="eval").body if isinstance(node.value, str) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        for number, part in enumerate(node.values):
            new = self.visit(part)
            is_part = isinstance(new, ast.Constant | ast.FormattedValue)
            node.values[number] = new if is_part else ast.FormattedValue(new, -1, None)
        return node


def _expression(text: str) -> str:
    SECRETS.count()
    marked = [value for value, name in SECRETS.names.items() if name is None]
    for value in sorted(SECRETS.names, key=len, reverse=True):
        before, found, after = text.partition(value)
        if found:
            name = SECRETS.names[value] or f"SECRET_{marked.index(value) + 1}"
            parts = (before and _expression(before), f"os.environ[{name!r}]", after and _expression(after))
            return " + ".join(filter(None, parts))
    return repr(masked(text))


def _names(statement: ast.stmt, context: type[ast.expr_context]) -> set[str]:
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def _does_something(statement: ast.stmt) -> bool:
    """Return whether a statement belongs in the test. Looking at a value, or asking for help, does not."""
    if _names(statement, ast.Load) & _ONLY_AT_THE_PROMPT:
        return False
    return not isinstance(statement, ast.Expr) or any(
        isinstance(node, ast.Call) for node in ast.walk(statement)
    )
