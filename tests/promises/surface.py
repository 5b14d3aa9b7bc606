"""Describes the public surface of whichever macrig is installed. `v1/surface.json` is 7e53b9e's description."""

import inspect

import macrig
import pytest


def live_objects(vm, now):
    """One of each thing that a test can hold, since many members exist only on an instance."""
    sources = now.sample("hello")
    project = now.create_project("Hello", sources)
    candidate = project.stage()
    build = candidate.start_build()
    product = build.wait()
    app = product.test()
    found = {"Now": now, "now.files": now.files, "now.host": now.host, "Sources": sources}
    found |= {"Project": project, "Candidate": candidate, "Build": build, "Product": product}
    found |= {"Application": app, "Dialog": app.dialog(), "ClassicFile": project.read(sources.main), "VM": vm}
    found |= {
        f"vm.{name}": getattr(vm, name)
        for name in ("screen", "keyboard", "serial", "firmware", "qmp", "wire")
    }
    found["Dialog"].press("OK")
    app.wait_for_exit()

    project.edit({sources.main: "this is not source;"})
    with pytest.raises(macrig.BuildFailed) as failure:
        project.stage().build()
    with pytest.raises(macrig.Refused) as refusal:
        now.import_project("0" * 32)
    return found | {"BuildFailed": failure.value, "Refused": refusal.value, "disks": vm.shut_down()}


def member(owner, name):
    """A method's parameters, or "attribute". Properties are not run."""
    static = inspect.getattr_static(owner, name, None)
    if inspect.isfunction(static) or isinstance(static, classmethod | staticmethod):
        return parameters(getattr(owner, name))
    return "attribute" if static is not None or hasattr(owner, name) else None


def parameters(function):
    return [
        {
            "name": each.name,
            "kind": each.kind.name,
            "default": None if each.default is each.empty else repr(each.default),
        }
        for each in inspect.signature(function).parameters.values()
    ]


def public_bases(name):
    """The public classes that catch or accept this one."""
    cls = getattr(macrig, name)
    others = {other: getattr(macrig, other) for other in macrig.__all__ if other != name}
    others |= {"dict": dict, "Exception": Exception}
    return sorted(other for other, base in others.items() if isinstance(base, type) and issubclass(cls, base))


def commands(command, name="macrig"):
    """Each command's flags, and its arguments in order."""
    found = {name: {"flags": {}, "arguments": []}}
    for each in command.params:
        shape = {"required": each.required, "many": each.multiple or each.nargs == -1}
        if each.param_type_name == "argument":
            found[name]["arguments"].append(shape)
        else:
            shape |= {"takes_value": not each.is_flag, "default": repr(each.default)}
            found[name]["flags"] |= dict.fromkeys([*each.opts, *each.secondary_opts], shape)
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def pytest_settings(config):
    """pytest has no public way to list the flags and ini keys that a plugin adds."""
    flags = {
        flag: {"action": type(option._action).__name__, "choices": list(option._action.choices or ())}
        for option in config._parser.getgroup("macrig").options
        for flag in option.names()
    }
    ini = {key: kind for key, (_, kind, _) in config._parser._inidict.items() if key.startswith("macrig_")}
    return {"flags": flags, "ini": ini}
