"""One tool call, in order: consent, arguments, compatibility, then the tool."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from pydantic import ValidationError

from macrig.now.host.catalog import TOOLS, Tool
from macrig.now.host.contract.arguments import Expectations, Mutation
from macrig.now.host.contract.base import Json, Model
from macrig.now.host.identity import require_compatible
from macrig.now.host.refusal import Refusal, as_refusal
from macrig.now.host.services import Host
from macrig.now.host.traffic import correlation
from macrig.now.wire.errors import WIRE_ERRORS

log = logging.getLogger(__name__)
M = TypeVar("M", bound=Model)

CONSENT_WITHHELD = -32010
CORRELATION = "macrig/correlationID"
EXPECTS = "macrig/expects"
MAX_CORRELATION = 256
MAX_PROBLEMS = 16
_SELECTORS = ("operation", "gesture", "mutation")
_PROBLEM_KEYS = ("refused", "unavailable", "failure", "stale", "notFound")


async def call_tool(host: Host, name: str, arguments: Json, meta: Mapping[str, Any]) -> Json | MCPError:
    """The tool's result, which may be a refusal, or the JSON-RPC error to answer with."""
    began = time.monotonic()
    correlation.set(None)
    answer: Json | MCPError
    try:
        answer = await _serve(host, name, arguments, meta)
    except MCPError as error:
        answer = error
    except Exception:
        # The details can name files on this computer, so they go to the log only.
        log.exception("%s failed", name)
        answer = MCPError(INTERNAL_ERROR, "The host failed. Its log has the cause.")
    rejected = isinstance(answer, MCPError)
    code = _code(answer)
    host.traffic.record(
        "from-client",
        type="tools/call",
        tool=name if name in TOOLS else None,
        operation=None
        if rejected
        else next((arguments[key] for key in _SELECTORS if key in arguments), None),
        attemptID=None if rejected else arguments.get("attemptID"),
        correlationID=correlation.get(),
        ok=code is None,
        code=code,
        seconds=round(time.monotonic() - began, 4),
    )
    return answer


def _code(answer: Json | MCPError) -> str | None:
    """Return the code of the problem in any tool's answer, or None for a success."""
    if isinstance(answer, MCPError):
        return str(answer.code)
    return next((str(answer[key]["code"]) for key in _PROBLEM_KEYS if key in answer), None)


async def _serve(host: Host, name: str, arguments: Json, meta: Mapping[str, Any]) -> Json:
    if name not in TOOLS:
        raise _invalid([("name", "this host has no such tool; see tools/list")])
    tool = TOOLS[name]
    correlation.set(_correlation(meta))
    _require_consent(host, tool)
    request = _parse(tool.arguments, arguments)
    expected = _parse([Expectations], meta.get(EXPECTS, {}), f"_meta.{EXPECTS}", extra="ignore")
    try:
        if isinstance(request, Mutation) or not (tool.read_only or hasattr(request, "operation")):
            require_compatible(expected)
        result = await tool.serve(host, request)
    except (Refusal, *WIRE_ERRORS) as error:
        result = tool.envelope(as_refusal(error))
    if isinstance(result, dict):
        return result
    stamps = {"correlation_id": correlation.get()}
    if isinstance(request, Mutation):
        stamps["attempt_id"] = request.attempt_id
    return result.model_copy(update=stamps).to_json()


def _require_consent(host: Host, tool: Tool) -> None:
    """Raise unless the guest's owner allows this tool, which only the host enforces. `now_projects` needs no
    consent."""
    session = host.guests.current
    access = session.link.agent_access if session else "full"
    if tool.name == "now_projects" or access == "full" or (access == "read-only" and tool.read_only):
        return
    data = {
        "kind": "consent",
        "reason": {"disabled": "machine-declines", "read-only": "above-granted-tier"}.get(
            access, "unrecognized-tier"
        ),
        "capability": tool.name,
        "requiredTier": "read-only" if tool.read_only else "full",
        "machineAnswer": access,
    }
    message = (
        f"The guest's agent access is {access!r}, which does not allow {tool.name}. Change it on the guest."
    )
    raise MCPError(CONSENT_WITHHELD, message, data)


def _correlation(meta: Mapping[str, Any]) -> str | None:
    value = meta.get(CORRELATION)
    if value is None or (isinstance(value, str) and 0 < len(value) <= MAX_CORRELATION):
        return value
    raise _invalid([(f"_meta.{CORRELATION}", f"must be a string of 1 to {MAX_CORRELATION} characters")])


def _parse(models: Sequence[type[M]], given: Any, where: str = "", extra: Any = None) -> M:
    """Parse `given` with the first fitting model that its selecting key allows, or raise the nearest one's problems."""
    if selector := next((key for key in _SELECTORS if key in models[0].model_fields), None):
        choices = {model: get_args(model.model_fields[selector].annotation) for model in models}
        models = [model for model in models if given.get(selector) in choices[model]]
        if not models:
            allowed = dict.fromkeys(choice for words in choices.values() for choice in words)
            raise _invalid([(selector, f"must be one of {', '.join(allowed)}")])
    failures = []
    for model in models:
        try:
            return model.model_validate(given, by_name=False, extra=extra)
        except ValidationError as error:
            failures.append([(_field(where, *found["loc"]), found["msg"]) for found in error.errors()])
    raise _invalid(min(failures, key=len))


def _field(*parts: str | int) -> str:
    # An unknown key is the client's own text, and could be a private path.
    names = (
        part if isinstance(part, int) or part.startswith("_meta.") or part.isidentifier() else "?"
        for part in parts
        if part != ""
    )
    return ".".join(str(name)[:64] for name in names)


def _invalid(problems: list[tuple[str, str]]) -> MCPError:
    """Build an invalid-arguments error. It never repeats a value, which could be private."""
    problems = problems[:MAX_PROBLEMS]
    message = "Invalid arguments. " + "; ".join(f"{field}: {problem}" for field, problem in problems)
    listed = [{"field": field, "problem": problem} for field, problem in problems]
    return MCPError(INVALID_PARAMS, message, {"kind": "validation", "problems": listed})
