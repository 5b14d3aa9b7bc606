"""pytest's flags and ini keys."""

import os

import pytest

CONTROLLER, SESSION_LOG = "macrig-controller", "macrig-session"
"""The names under which two of our plugins are registered. CONTROLLER exists only in xdist's controller."""

_VALUES = {
    "image": ("PROFILE", "the profile to boot: a name in vm-images/, or a .toml file"),
    "fault": ("NAME", "break the machine on purpose with one of the profile's [faults]"),
    "out": ("DIR", "the run folder (default: a new one under reports/)"),
    "film": ("WHEN", "which tests keep a film of the screen: failed (default), always or never"),
    "shard": ("I/N", "run only every Nth machine test, starting with the Ith"),
    "seed": ("NUMBER", "the seed of vm.random (default: a new one)"),
    "expect_build": ("HEX", "fail unless the NOW guest is this build"),
    "expect_resident": ("HEX", "fail unless the NOW Extension has this fingerprint"),
    "host_url": ("URL", "use the NOW host that already runs at this URL"),
    "token_file": ("FILE", "the file that holds that host's token"),
    "wire_port": ("PORT", "where that host listens for a guest (default: 5250)"),
    "commit": ("ID", "the commit under test (default: git's HEAD)"),
    "sign_key": ("FILE", "sign the run with this Ed25519 private key"),
}
_SWITCHES = {
    "cold": "boot every machine instead of restoring a saved one",
    "update_screens": "rewrite the images that vm.screen.wait_for compares with",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("macrig", "classic Mac machines")
    for name, (metavar, text) in _VALUES.items():
        group.addoption(f"--macrig-{name.replace('_', '-')}", metavar=metavar, help=text)
        parser.addini(f"macrig_{name}", text)
    for name, text in _SWITCHES.items():
        group.addoption(f"--macrig-{name.replace('_', '-')}", action="store_true", default=None, help=text)
        parser.addini(f"macrig_{name}", text, type="bool", default=None)
    installs = "put a file into the guest before it is tested"
    group.addoption(
        "--macrig-install", action="append", metavar="FILE=GUEST:PATH", help=f"{installs} (repeatable)"
    )
    parser.addini("macrig_install", f"{installs}, one FILE=GUEST:PATH a line")
    group.addoption(
        "--macrig-hold", choices=["vnc", "window"], help="stop at a failure with a screen and a Python prompt"
    )
    group.addoption("--macrig-rung", action="append", metavar="NAME", help="run only this test (repeatable)")
    group.addoption(
        "--macrig-root", metavar="DIR", help="where vm-images/ and reports/ are (default: rootdir)"
    )


def is_configured(config: pytest.Config) -> bool:
    """Whether this looks like a macrig project, for what must be decided before any test is collected."""
    names, project = (*_VALUES, *_SWITCHES, "root"), config.rootpath / "pyproject.toml"
    return (
        any(getattr(config.known_args_namespace, f"macrig_{name}", None) for name in names)
        or bool("MACRIG_IMAGE" in os.environ or config.getini("macrig_image"))
        or (config.rootpath / "vm-images").is_dir()
        or (project.is_file() and b"[tool.macrig]" in project.read_bytes())
    )
