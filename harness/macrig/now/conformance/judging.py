"""Whether one answer keeps the contract, as a pure function."""

import json
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, TextContent
from referencing import Registry
from referencing.exceptions import Unresolvable

from macrig.now.conformance.report import Verdict
from macrig.now.conformance.tools import Shape

Json = dict[str, Any]
CONSENT_WITHHELD = -32010


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str


def at(document: object, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def judge(answer: CallToolResult | MCPError, shape: Shape, schema: Json | None) -> Judgement:
    """Judge an answer by its form alone. `refused` means that the refusal is well formed, not that it is right."""
    if isinstance(answer, MCPError):
        if answer.code == CONSENT_WITHHELD and at(answer.data, "kind") == "consent":
            return Judgement(
                Verdict.GATED, f"the guest's owner withholds consent ({at(answer.data, 'reason')})"
            )
        return Judgement(Verdict.FAILED, f"JSON-RPC error {answer.code}: {answer.message}")
    result = answer.structured_content
    if flaw := _envelope_flaw(answer) or _schema_flaw(result, schema):
        return Judgement(Verdict.FAILED, flaw)
    field, value = shape.success
    if at(result, field) == value:
        if missing := [path for path in shape.fields if at(result, path) is None]:
            return Judgement(Verdict.FAILED, f"the result lacks {', '.join(missing)}")
        return Judgement(Verdict.SERVED, "")
    for key in shape.problems:
        code, message = at(result, f"{key}.code"), at(result, f"{key}.message")
        if code and message:
            return Judgement(Verdict.REFUSED, f"{code}: {message}")
    return Judgement(
        Verdict.FAILED, "the result is neither a success nor a refusal with a code and a message"
    )


def _envelope_flaw(answer: CallToolResult) -> str | None:
    texts = [part.text for part in answer.content if isinstance(part, TextContent)]
    if answer.is_error:
        return f"the result is marked isError: {' '.join(texts)}"
    if not isinstance(answer.structured_content, dict):
        return "the result has no structuredContent"
    try:
        same = [json.loads(text) for text in texts] == [answer.structured_content]
    except ValueError:
        same = False
    return None if same else "the result's text is not its structuredContent as JSON"


def _schema_flaw(result: Json, schema: Json | None) -> str | None:
    if schema is None:
        return "the tool publishes no output schema"
    # With an empty registry, a schema's references are never fetched.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(result))
    except Unresolvable:
        return "the tool's output schema refers to something outside itself"
    if error is None or validator.is_valid(_without_known_strays(result)):
        return None
    return f"the result breaks the tool's output schema at {error.json_path}: {error.message[-200:]}"


def _without_known_strays(result: Json) -> Json:
    """The NOW app's results have two keys that its schemas leave out."""

    def without(key: str, part: object) -> object:
        stray = "guest" if key == "snapshot" else "reach"
        return (
            {name: value for name, value in part.items() if name != stray} if isinstance(part, dict) else part
        )

    return {key: without(key, part) for key, part in result.items()}
