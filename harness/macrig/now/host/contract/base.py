"""The base of every argument and result model, and the JSON Schemas made from them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Json = dict[str, Any]


def wire_name(field: str) -> str:
    return to_camel(field).replace("Id", "ID") if field.endswith(("_id", "_ids")) else to_camel(field)


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=wire_name, validate_by_name=True, extra="forbid", frozen=True, strict=True
    )

    def to_json(self) -> Json:
        """Return the JSON form, in which a field that is None is left out."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Result(Model):
    correlation_id: str | None = None


class Problem(Model):
    code: str
    message: str
    reach: Literal["notSent", "unknown"]
    delivery: Literal["never-sent", "unknown", "answered"]


class Unavailable(Result):
    available: Literal[False] = False
    unavailable: Problem


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def output_schema(models: Sequence[type[Model]]) -> Json:
    return {"type": "object", "anyOf": [_schema(model) for model in models]}


def input_schema(models: Sequence[type[Model]]) -> Json:
    """One closed branch per model. The top level repeats their keys, for clients that ignore `oneOf`."""
    branches = [_schema(model) for model in models]
    if len(branches) == 1:
        return branches[0]
    properties: Json = {}
    for branch in branches:
        for key, schema in branch["properties"].items():
            if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
                known = properties.setdefault(key, {"type": "string", "enum": []})["enum"]
                known += [choice for choice in choices if choice not in known]
            else:
                properties.setdefault(key, schema)
    return {
        "type": "object",
        "properties": properties,
        "required": [key for key in properties if all(key in branch["required"] for branch in branches)],
        "additionalProperties": False,
        "oneOf": branches,
    }


def _schema(model: type[Model]) -> Json:
    document = model.model_json_schema()
    definitions = document.pop("$defs", {})

    def plain(node: Json) -> Json:
        """Return a schema node without references, titles or nulls, which never reach the wire."""
        node = dict(node)
        if "$ref" in node:
            node = definitions[node.pop("$ref").rpartition("/")[2]] | node
        if "anyOf" in node:
            [choice] = [choice for choice in node.pop("anyOf") if choice != {"type": "null"}]
            return plain(choice | node)
        if "items" in node:
            node["items"] = plain(node["items"])
        if "properties" in node:
            fields = node["properties"]
            fixed = [
                key for key, field in fields.items() if "const" in field and field.get("default") is not None
            ]
            node["required"] = [*fixed, *node.get("required", [])]
            node["properties"] = {key: plain(field) for key, field in fields.items()}
        return {key: value for key, value in node.items() if key != "title" and value is not None}

    return plain(document)
