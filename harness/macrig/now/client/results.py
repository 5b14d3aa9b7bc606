"""Reading a tool's result. A refusal is a successful MCP result, in one of several envelopes."""

from dataclasses import dataclass
from typing import Any

from macrig.now.client.transport import Json

_PROBLEM_KEYS = ("refused", "unavailable", "failure", "stale", "notFound", "ambiguous")
_LONGEST_TEXT = 400
_LONGEST_LIST = 24


def problem_in(result: Json) -> tuple[str, str] | None:
    """Return the code and message of a result that is a refusal, or else None."""
    for key in _PROBLEM_KEYS:
        if isinstance(problem := result.get(key), dict):
            return str(problem.get("code")), str(problem.get("message"))
    return None


@dataclass(frozen=True)
class Report:
    """A host's report: named groups of label and value rows. `report["Label"]` reads a row of the first group."""

    groups: list[tuple[str, list[tuple[str, str]]]]

    @classmethod
    def of(cls, result: Json) -> "Report":
        """Read the report in a tool's result."""
        groups = result["completed"]["groups"]
        return cls(
            [(group["name"], [(row["label"], row["value"]) for row in group["rows"]]) for group in groups]
        )

    @property
    def rows(self) -> list[tuple[str, str]]:
        """The rows of the first group, which is the only group in most reports."""
        return self.groups[0][1] if self.groups else []

    def values(self, label: str) -> list[str]:
        """Return every value that has this label in the first group."""
        return [value for name, value in self.rows if name == label]

    def __getitem__(self, label: str) -> str:
        return dict(self.rows)[label]

    def group(self, name: str) -> dict[str, str]:
        """Return the rows of the first group with this name, or an empty dict if there is none."""
        return next((dict(rows) for group, rows in self.groups if group == name), {})


def abridged(value: Any) -> Any:
    """Return a copy of a request or result for the evidence, without file contents or anything long."""
    if isinstance(value, dict):
        hidden = ("contentsBase64", "data")
        return {
            key: f"({len(item)} characters)" if key in hidden else abridged(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [abridged(item) for item in value[:_LONGEST_LIST]] + ["..."] * (len(value) > _LONGEST_LIST)
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return value[:_LONGEST_TEXT] + "..."
    return value
