"""Results of the `now_semantic_ui_*` tools."""

from typing import Literal

from macrig.now.formats.states import ActOutcome
from macrig.now.host.contract.base import Model, Problem, Result


class Started(Result):
    showing: bool
    already_open: bool
    detail: str
    unavailable: Problem | None = None


class Generations(Model):
    structure: int
    semantics: int
    finder: int = 0
    visibility: int = 0
    content: int = 0


class Metadata(Model):
    guest: str
    session: str
    snapshot_id: int
    sequence: int
    digest: str
    base_complete: bool
    scene_generation: int
    content_generation: int = 0
    generations: Generations
    publication_reason: Literal["structure"] = "structure"


class Coverage(Model):
    scope: str
    owner: str | None = None
    status: str
    reason: str | None = None


class Entity(Model):
    id: str
    kind: Literal["process", "window"]
    owner_id: str | None = None
    name: str
    title: str | None = None
    signature: str | None = None
    serial: list[int] | None = None
    front: bool
    visible: bool | None = None
    presence_reason: str | None = None
    freshness: Literal["fresh"] = "fresh"
    actionable: bool


class MenuItem(Model):
    title: str
    index: int
    separator: bool
    enabled: bool
    marked: bool
    command: str


class Menu(Model):
    id: int
    title: str
    apple: bool
    left: int | None = None
    item_total: int
    items: list[MenuItem]


class Rect(Model):
    l: int  # noqa: E741
    t: int
    r: int
    b: int


class Item(Model):
    source: Literal["control", "dialogItem"]
    title: str
    enabled: bool
    visible: bool
    number: int | None = None
    ref: str | None = None
    role: str | None = None
    rect: Rect | None = None
    value: int | None = None
    checked: bool | None = None
    kind: str | None = None
    state: str | None = None
    text: str | None = None
    knowledge: str | None = None
    definition: str | None = None


class Text(Model):
    content: str
    active: bool
    content_total: int


class Surface(Model):
    entity_id: str
    title: str
    rect: Rect | None = None
    z: int
    front: bool
    visible: bool
    items: list[Item]
    item_total: int
    controls_state: Literal["complete", "empty", "unknown"]
    kind: int | None = None
    ref: str | None = None
    text: Text | None = None


class Screen(Model):
    w: int
    h: int


class Snapshot(Model):
    metadata: Metadata
    coverage: list[Coverage]
    entities: list[Entity]
    entity_total: int
    menus: list[Menu]
    screen: Screen | None = None
    surfaces: list[Surface]


class Record(Model):
    id: str
    source: Literal["mcp"] = "mcp"
    outcome: ActOutcome
    reason: str | None = None
    target: str
    postcondition: str
    displayed_snapshot_id: int
    settled_sequence: int | None = None
    session: str
    correlation_id: str | None = None


class Plane(Model):
    id: str
    title: str
    purpose: str
    format: int
    generation: int
    requested_by_host: bool


class Lifecycle(Model):
    lifecycle: str
    resident_build: str | None = None
    resident_major: int | None = None
    resident_minor: int | None = None
    capabilities: int | None = None
    requested: int | None = None
    active: int | None = None
    reason: str | None = None
    mirror_allowed: bool | None = None
    planes: list[Plane]


class Reading(Model):
    intention: Literal["status", "snapshot", "find", "wait", "settlement", "journal", "lifecycle"]
    timed_out: bool = False
    current: Metadata | None = None
    snapshot: Snapshot | None = None
    matches: list[Entity] | None = None
    journal: list[Record] | None = None
    lifecycle: Lifecycle | None = None


class Read(Result):
    available: Literal[True] = True
    value: Reading


class Operation(Model):
    id: str
    outcome: ActOutcome
    reason: str | None = None
    settled: bool
    awaits_observation: bool


class Acted(Result):
    available: Literal[True] = True
    operation: Operation


NotReadyReason = Literal["not-started", "no-scene", "scene-incomplete", "scene-failed"]


class SceneUnavailable(Result):
    available: Literal[False] = False
    unavailable: Problem
    not_ready: NotReadyReason | None = None
