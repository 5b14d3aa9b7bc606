"""The rules that hold between the keys of a profile."""

import re
from dataclasses import asdict
from ipaddress import IPv4Address, IPv4Network
from urllib.parse import urlsplit

from macrig.profiles.arguments import refusal
from macrig.profiles.settings import Expect, Settings

MAX_DISKS = 4
_GUEST_NETWORK = IPv4Network("10.0.2.0/24")

Rules = list[tuple[object, str]]
"""What must hold, and what to say if it does not."""


def first_problem(settings: Settings) -> str | None:
    groups = (_disk_rules, _worker_rules, _shutdown_rules, _wire_rules, _host_rules, _metal_rules)
    rules = (rule for group in (*groups, _machine_rules, _deadline_rules) for rule in group(settings))
    return next((problem for holds, problem in rules if not holds), None)


def _machine_rules(settings: Settings) -> Rules:
    machine = settings.machine
    refused, has_kernel = refusal(machine.arguments), machine.kernel or not (machine.initrd or machine.append)
    return [
        (not refused, str(refused)),
        (has_kernel, "machine.initrd and machine.append need machine.kernel"),
        (machine.memory > 0, "machine.memory must be above 0"),
    ]


def _deadline_rules(settings: Settings) -> Rules:
    return [
        (value is None or value > 0, f"deadlines.{key} must be above 0")
        for key, value in asdict(settings.deadlines).items()
    ]


def _disk_rules(settings: Settings) -> Rules:
    rules: Rules = [(len(settings.disks) <= MAX_DISKS, f"mac99 has room for {MAX_DISKS} disks and CD-ROMs")]
    rules.append(
        (
            settings.free_space is None or settings.has_writable_disk,
            "free_space needs a disk that can be written to",
        )
    )
    for disk in settings.disks:
        sources = sum(bool(source) for source in (disk.file, disk.folder, disk.pack, disk.builtin))
        rules.append((sources == 1, "each of [[disks]] needs exactly one of file, folder, pack and builtin"))
        rules.append((_is_hex(disk.sha256, 64), "a disk's sha256 must be 64 hexadecimal digits"))
        rules.append(
            (disk.free is None or disk.folder or disk.pack, "disks.free is only for a folder or a pack")
        )
        rules.append((0 <= (disk.free or 0) <= 2000, "disks.free is in MiB, from 0 to 2000"))
    return rules


def _worker_rules(settings: Settings) -> Rules:
    worker = settings.worker
    needed = {"serial": "pattern", "screen": "image", "function": "function"}.get(worker.probe)
    return [
        (not needed or getattr(worker, needed), f'worker.probe = "{worker.probe}" needs worker.{needed}'),
        (
            settings.wire or worker.probe != "now",
            'worker.probe = "now" needs [wire]. Add it, or choose a probe.',
        ),
        (
            worker.probe == "port" or worker.machine_id is worker.policy_digest is None,
            'worker.machine_id and worker.policy_digest are checked only with worker.probe = "port"',
        ),
        (
            worker.probe not in ("screen", "finder") or settings.machine.screen,
            f"a {worker.probe} probe needs machine.screen = true",
        ),
        (worker.still_seconds > 0, "worker.still_seconds must be above 0"),
        (_is_mac_roman(worker.send or ""), "worker.send must be MacRoman text"),
        (_compiles(worker.pattern or ""), "worker.pattern is not a valid regular expression"),
        (_is_port(worker.port), "worker.port must be from 1 to 65535"),
    ]


def _shutdown_rules(settings: Settings) -> Rules:
    shutdown = settings.shutdown
    return [
        (
            settings.wire or shutdown.route != "finder",
            'shutdown.route = "finder" needs [wire], or choose a route',
        ),
        (
            settings.machine.screen or shutdown.route != "menu",
            'shutdown.route = "menu" needs machine.screen = true',
        ),
        (
            shutdown.function or shutdown.route != "function",
            'shutdown.route = "function" needs shutdown.function',
        ),
        (
            shutdown.route != "none" or not settings.has_writable_disk,
            'shutdown.route = "none" cuts the power, so it suits only a machine with no writable disk',
        ),
    ]


def _wire_rules(settings: Settings) -> Rules:
    wire, expect = settings.wire, settings.expect
    if wire is None:
        return [(expect == Expect(), "expecting a build of NOW needs [wire]")]
    return [
        (_is_port(wire.port), "wire.port must be from 1 to 65535"),
        (wire.redial_seconds > 0, "wire.redial_seconds must be above 0"),
        (
            _is_address(wire.address, _GUEST_NETWORK),
            f"wire.address must be a numeric address in {_GUEST_NETWORK}",
        ),
        (_is_hex(expect.guest_build, 64), "the expected guest build must be 64 hexadecimal digits"),
        (
            _is_hex(expect.resident_fingerprint, 40),
            "the expected resident fingerprint must be 40 hexadecimal digits",
        ),
    ]


def _host_rules(settings: Settings) -> Rules:
    host = settings.host
    has_token = host.token_file or any("{token_file}" in word for word in host.command)
    return [
        (not (host.command and host.url), "give host.command or a host's URL, not both"),
        (
            has_token or not (host.command or host.url),
            "that host needs a token file: host.token_file or --token-file",
        ),
        (
            host.command or host.url or not host.token_file,
            "a token file needs a host: give host.url or --host-url",
        ),
        (not host.url or _is_loopback_url(host.url), "a host's URL must be like http://127.0.0.1:5254/mcp"),
        (_is_port(host.wire_port), "the host's wire port must be from 1 to 65535"),
    ]


def _metal_rules(settings: Settings) -> Rules:
    if (metal := settings.metal) is None:
        return []
    return [
        (settings.wire and settings.worker.probe == "now", '[metal] needs [wire], and worker.probe = "now"'),
        (
            not settings.disks and not settings.install,
            "a real Mac takes no [[disks]], attachments or installs",
        ),
        (settings.clock is None, "macrig cannot set a real Mac's clock"),
        (metal.name.strip(), "metal.name must be the Mac's name, as File Sharing shows it"),
        (_is_address(metal.listen, IPv4Network("0.0.0.0/0")), "metal.listen must be a numeric IPv4 address"),
        (_is_port(metal.port), "metal.port must be from 1 to 65535"),
    ]


def _is_hex(value: str | None, digits: int) -> bool:
    return value is None or bool(re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", value))


def _is_port(port: int) -> bool:
    return 0 < port < 65536


def _is_mac_roman(text: str) -> bool:
    return text.encode("mac_roman", "replace").decode("mac_roman") == text


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _is_address(address: str, network: IPv4Network) -> bool:
    try:
        return IPv4Address(address) in network
    except ValueError:
        return False


def _is_loopback_url(url: str) -> bool:
    """Return whether `url` is on this computer. The token is not encrypted, so it must go nowhere else."""
    try:
        parts = urlsplit(url)
        plain = (
            parts.scheme == "http"
            and url.isascii()
            and url.isprintable()
            and " " not in url
            and "@" not in url
        )
        return plain and parts.hostname in ("127.0.0.1", "localhost") and bool(parts.port)
    except ValueError:
        return False
