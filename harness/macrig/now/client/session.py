"""Calls to one NOW host, and the rules for when a call may be repeated."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from macrig import __version__
from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError, RigError
from macrig.base.request_errors import ANSWER_WAS_LOST, NeverSent, OutcomeUnknown, Refused
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.now.client.results import Report, abridged, problem_in
from macrig.now.client.transport import Host, Json, Transport
from macrig.now.formats.receipts import TEST_SCHEMA
from macrig.ui.account import Account
from macrig.ui.signs import Signs

COMPANION_PROTOCOL = 15
SCHEMAS = ["ckproject/1", TEST_SCHEMA, "mirror-operation/1"]
DEVELOPMENT = "now_development"
# The host gives each guest command 20 s, and a query can be a few of them.
_QUERY_SECONDS = 90.0
_GUEST_IS_AWAY = ("now-guest-unavailable", "not-connected", "now-mirror-open-unavailable")
_ASK_AGAIN = (
    *_GUEST_IS_AWAY,
    *ANSWER_WAS_LOST,
    "now-process-list-unavailable",
    "now-mirror-snapshot-unavailable",
    "now-mirror-session-changed",
    "now-mirror-lifecycle-unavailable",
    "now-session-stale",
)


@dataclass(frozen=True)
class Context:
    """What a session needs from the test's machine and profile."""

    record: Callable[..., None]
    pause: Callable[[float], None]
    """Sleeps, and raises at once if the machine has died."""
    screenshot: Callable[[str], object]
    note_crash: Callable[[Exception], None]
    """Called with each crash before it is raised, so that it counts even if its error is caught."""
    projects_folder: str
    build_seconds: float
    scene_seconds: float
    redial_seconds: float
    has_toolchain: bool = True
    """False if the profile says that the guest has none."""
    account: Account = field(default_factory=Account)
    signs: Signs | None = None
    while_silent: Callable[[float], None] = lambda seconds: None
    """Is called again and again while a call has no answer, with how long that has been so. It may raise."""


class Session:
    """One test's conversation with a NOW host. Every call is recorded in the test's events."""

    def __init__(self, host: Host, context: Context) -> None:
        self.host = host
        self.context = context
        self.features: frozenset[str] = frozenset()
        """The host's optional features, such as `attempt-replay`. The NOW app has none."""
        self.toolchain = ""
        self.share_root: str | None = None
        """The full path of the guest's shared folder, once it has been asked for."""
        self.protocol = COMPANION_PROTOCOL
        self.transport = Transport(host, context.while_silent)

    def call(self, tool: str, arguments: Json, correlation: str | None = None, seconds: float = 0) -> Json:
        """Call a tool once, and return its result. Raises `Refused`, `NeverSent` or `OutcomeUnknown`."""
        self._refuse_what_would_crash_the_app(tool, arguments)
        params: Json = {"name": tool, "arguments": arguments}
        if self.features:
            expects = {"companionProtocol": self.protocol, "schemaRevisions": SCHEMAS}
            params["_meta"] = {"macrig/expects": expects | {"client": f"macrig {__version__}"}}
            params["_meta"] |= {"macrig/correlationID": correlation} if correlation else {}
        began = time.monotonic()

        def record(**ending: object) -> None:
            took = round(time.monotonic() - began, 4)
            sent = {"tool": tool, "arguments": abridged(arguments), "correlation": correlation}
            self.context.record("mcp", **sent, seconds=took, **ending)

        try:
            result = self.transport.request("tools/call", params, seconds or _QUERY_SECONDS).get(
                "structuredContent"
            )
            if not isinstance(result, dict):
                raise OutcomeUnknown(f"the host's reply to {tool} has no structured content")
        except (RigError, Refused) as error:
            record(error=error.category)
            if isinstance(error, NeverSent | OutcomeUnknown):
                try:
                    self.host.check()
                except RigError as death:
                    raise type(error)(f"{error}: {death}") from None
            raise
        problem = problem_in(result)
        record(result=abridged(result), error=problem and problem[0])
        if problem:
            raise Refused(_name(tool, arguments), *problem)
        return result

    def query(
        self,
        tool: str,
        arguments: Json | None = None,
        correlation: str | None = None,
        *,
        final: tuple[str, ...] = (),
        patience: float | None = None,
    ) -> Json:
        """Call a tool that changes nothing, and repeat the call until the guest is there to answer.

        A refusal whose code is in `final` is raised at once. `patience` lengthens the wait for the guest.
        """
        last: Exception | None = None
        for _ in self.tries(seconds := max(self.context.redial_seconds, patience or 0)):
            try:
                return self.call(tool, arguments or {}, correlation)
            except (NeverSent, OutcomeUnknown) as error:
                self.host.check()
                last = error
            except Refused as refusal:
                if refusal.code not in _ASK_AGAIN or refusal.code in final:
                    raise
                last = refusal
        if isinstance(last, RigError):
            raise last
        raise GuestTimeout(f"the guest gave no answer in {seconds:g} s: {last}", category=Category.NO_ANSWER)

    def mutate(self, tool: str, arguments: Json, correlation: str | None = None) -> Json:
        """Call a tool that changes something. It is sent again only with the same ID, to a host that replays it."""
        attempt = arguments | {"attemptID": str(uuid.uuid4())}
        tries: Iterator[None] | None = None
        unknown = False
        while True:
            try:
                return self.call(tool, attempt, correlation, self.context.build_seconds + _QUERY_SECONDS)
            except (NeverSent, OutcomeUnknown, Refused) as error:
                code = error.code if isinstance(error, Refused) else None
                if code is None:
                    self.host.check()
                elif code not in (*_GUEST_IS_AWAY, *ANSWER_WAS_LOST, "attempt-pending"):
                    raise
                unknown |= not isinstance(error, NeverSent) and code not in _GUEST_IS_AWAY
                tries = tries or self.tries(self.context.redial_seconds)
                if "attempt-replay" in self.features and next(tries, True) is None:
                    continue
                self.context.pause(0)
                if not unknown:
                    raise
                why = printable(error.reason if isinstance(error, Refused) else str(error)).rstrip(".")
                raise OutcomeUnknown(
                    f"{_name(tool, arguments)} (attempt {attempt['attemptID']}) may or may not have happened. "
                    f"{why[:1].upper()}{why[1:]}. now.loop_status() shows the present state."
                ) from None

    def ask(self, operation: str, correlation: str | None = None, **arguments: object) -> Report:
        """Run a development operation that changes nothing, and return its report."""
        return Report.of(self.query(DEVELOPMENT, {"operation": operation, **arguments}, correlation))

    def do(self, operation: str, correlation: str | None = None, **arguments: object) -> Report:
        """Run a development operation that changes something, record its receipt, and return its report."""
        result = self.mutate(DEVELOPMENT, {"operation": operation, **arguments}, correlation)
        report = Report.of(result)
        self.keep_receipt(operation, dict(report.rows), correlation, result)
        return report

    def keep_receipt(
        self, operation: str, facts: Json, correlation: str | None, result: Json | None = None
    ) -> None:
        """Record the facts of a finished operation, for the test's receipt."""
        stamps = {
            "attempt": (result or {}).get("attemptID"),
            "replayed": bool((result or {}).get("replayed")),
        }
        self.context.record("receipt", operation=operation, facts=facts, correlation=correlation, **stamps)

    def arm_scene(self) -> None:
        """Start the reading of scenes. The guest can show only a program that has run since then."""
        self.query("now_semantic_ui_start")

    def require_toolchain(self) -> None:
        """Raise `InputError` if the profile says that the guest has no toolchain."""
        if not self.context.has_toolchain:
            raise InputError(
                "projects need a toolchain in the guest, and the profile has wire.toolchain = false. "
                "Build on this computer and use now.launch, or choose an image that has MPW.",
                category=Category.NO_TOOLCHAIN,
            )

    def tries(self, seconds: float) -> Iterator[None]:
        """Drive a polling loop: yield at once, then after growing pauses, until the time is up."""
        return Deadline(seconds).tries(self.context.pause)

    def _refuse_what_would_crash_the_app(self, tool: str, arguments: Json) -> None:
        if arguments.get("operation") == "catalog" and "catalog-paging" not in self.features:
            raise InputError(
                "the NOW app crashes on catalog if the guest has two projects, so it is not sent"
            )
        labelled = Counter(
            change.get("path") for change in arguments.get("changes", ()) if "finderType" in change
        )
        for path in (path for path, count in labelled.items() if count > 1):
            raise InputError(
                f"two changes give {path} Finder fields, which crashes the NOW app. Give them once."
            )


def _name(tool: str, arguments: Json) -> str:
    return str(arguments.get("operation") or arguments.get("verb") or tool)
