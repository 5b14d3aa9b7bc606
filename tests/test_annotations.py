"""A user can annotate whatever macrig's public methods and attributes give, with names that `macrig` exports."""

import ast
import functools
import importlib
import inspect
import sys

import macrig

EXPORTED = macrig.__all__


@functools.cache
def names_in(module_name):
    """A module's names, with those that it imports only for type checkers or inside a function."""
    module = sys.modules[module_name]
    imports = [
        node for node in ast.walk(ast.parse(inspect.getsource(module))) if isinstance(node, ast.ImportFrom)
    ]
    late = [
        (node.module, alias.name)
        for node in imports
        for alias in node.names
        if alias.name not in vars(module)
    ]
    ours = [(home, name) for home, name in late if home.startswith("macrig.")]
    return vars(module) | {name: getattr(importlib.import_module(home), name, None) for home, name in ours}


def types_in(annotation, module_name):
    """macrig's own classes that an annotation names."""
    for node in ast.walk(annotation) if annotation else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            node = ast.Name(node.value)
        if isinstance(node, ast.Name):
            found = names_in(module_name).get(node.id)
            if inspect.isclass(found) and found.__module__.startswith("macrig."):
                yield found


def given_by(public):
    """Yield the name and annotation of each public method, field and attribute that a class defines."""
    [definition] = ast.parse(inspect.cleandoc("\n" + inspect.getsource(public))).body
    if isinstance(definition, ast.FunctionDef):
        yield definition.name, definition.returns
        return
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            yield node.target.id, node.annotation
        elif isinstance(node, ast.FunctionDef):
            yield node.name, node.returns
            parameters = {argument.arg: argument.annotation for argument in node.args.args}
            for line in ast.walk(node) if node.name == "__init__" else ():
                if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Attribute):
                    yield line.target.attr, line.annotation
                elif isinstance(line, ast.Assign) and isinstance(target := line.targets[0], ast.Attribute):
                    made = line.value.func if isinstance(line.value, ast.Call) else None
                    yield target.attr, made or parameters.get(getattr(line.value, "id", None))


def test_every_type_that_the_public_surface_gives_is_exported():
    queue, missing = [getattr(macrig, name) for name in EXPORTED], {}
    for public in queue:
        for owner in (o for o in getattr(public, "__mro__", [public]) if o.__module__.startswith("macrig.")):
            for name, annotation in given_by(owner):
                for found in () if name.startswith("_") else types_in(annotation, owner.__module__):
                    if found not in queue:
                        queue.append(found)
                        missing[f"{found.__module__}.{found.__name__}"] = f"{owner.__name__}.{name}"
    assert not missing, "\n".join(f"{given} gives {name}" for name, given in missing.items())


def test_type_checkers_see_every_exported_name():
    tree = ast.parse(inspect.getsource(macrig))
    (for_type_checkers,) = (node for node in tree.body if isinstance(node, ast.If))
    assert {alias.name for node in for_type_checkers.body for alias in node.names} == set(EXPORTED)
