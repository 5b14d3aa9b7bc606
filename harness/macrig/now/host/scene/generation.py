"""One published scene. Snapshot, find, wait and act all read the same immutable object."""

import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Literal, Self

from macrig.now.formats.digests import sha256
from macrig.now.host.contract import scene_results as r
from macrig.now.host.guests import MACHINE
from macrig.now.wire.scene import Item, Process, Psn, Rect, Scene, Window

MAX_ITEMS = 2 * 96  # All the dialog items and controls that a guest can report.
MAX_MATCHES = 64


def session_tag(session_id: str) -> str:
    """The part of every entity ID that binds it to one guest session."""
    return session_id[-12:]


def entities_of(scene: Scene, session_id: str) -> tuple[dict[str, Process], dict[str, Window]]:
    """Index processes and windows by entity ID. Mac OS reuses serial numbers, so an incarnation is preferred."""
    keys = {p.psn: f"{session_tag(session_id)}.{p.incarnation or p.psn}" for p in scene.processes}
    windows = {}
    for window in scene.windows:
        if window.psn in keys:
            # Memory addresses are reused too. The guest's reference is not.
            own = window.ref or f"{window.incarnation} {window.title} {window.z}"
            windows[f"window:{keys[window.psn]}:{sha256(ascii(own).encode())[:12]}"] = window
    return {f"process:{keys[process.psn]}": process for process in scene.processes}, windows


@dataclass(frozen=True)
class Generation:
    scene: Scene
    processes: Mapping[str, Process]
    windows: Mapping[str, Window]
    snapshot: r.Snapshot

    @property
    def id(self) -> int:
        return self.snapshot.metadata.snapshot_id

    @classmethod
    def of(cls, scene: Scene, snapshot_id: int, session_id: str) -> Self:
        processes, windows = entities_of(scene, session_id)
        owners = {process.psn: entity_id for entity_id, process in processes.items()}
        entities = [
            *(_process_entity(entity_id, process) for entity_id, process in processes.items()),
            *(_window_entity(entity_id, window, owners) for entity_id, window in windows.items()),
        ]
        metadata = r.Metadata(
            guest=MACHINE,
            session=session_id,
            snapshot_id=snapshot_id,
            sequence=scene.sequence,
            digest=sha256(ascii(scene).encode()),
            base_complete=True,
            scene_generation=snapshot_id,
            generations=r.Generations(structure=snapshot_id, semantics=snapshot_id),
        )
        menus = [
            r.Menu(
                id=menu.id,
                title=menu.title,
                apple=menu.apple,
                left=menu.left,
                item_total=len(menu.items),
                items=[r.MenuItem(**asdict(item)) for item in menu.items],
            )
            for menu in (scene.menubar.menus if scene.menubar else ())
        ]
        snapshot = r.Snapshot(
            metadata=metadata,
            coverage=[r.Coverage(**asdict(part)) for part in scene.coverage],
            entities=entities,
            entity_total=len(entities),
            menus=menus,
            screen=r.Screen(w=scene.screen[0], h=scene.screen[1]) if scene.screen else None,
            surfaces=[_surface(entity_id, window) for entity_id, window in windows.items()],
        )
        return cls(scene, processes, windows, snapshot)

    def find(self, query: str) -> list[r.Entity]:
        wanted = _folded(query)
        return [
            entity
            for entity in self.snapshot.entities
            if any(wanted in _folded(text) for text in (entity.id, entity.name, entity.title or ""))
        ][:MAX_MATCHES]


def _folded(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def _process_entity(entity_id: str, process: Process) -> r.Entity:
    return r.Entity(
        id=entity_id,
        kind="process",
        name=process.name,
        signature=process.signature,
        serial=list(process.psn),
        front=process.front,
        presence_reason=process.error,
        actionable=True,
    )


def _window_entity(entity_id: str, window: Window, owners: Mapping[Psn, str]) -> r.Entity:
    return r.Entity(
        id=entity_id,
        kind="window",
        owner_id=owners[window.psn],
        name=window.app,
        title=window.title,
        front=window.front,
        visible=window.visible,
        actionable=window.ref is not None or any(item.ref for item in window.dialog_items),
    )


def _rect(rect: Rect | None) -> r.Rect | None:
    return r.Rect(l=rect.left, t=rect.top, r=rect.right, b=rect.bottom) if rect else None


def _item(source: Literal["control", "dialogItem"], item: Item) -> r.Item:
    return r.Item(source=source, **{**asdict(item), "rect": _rect(item.rect)})


def _surface(entity_id: str, window: Window) -> r.Surface:
    # Dialog items come first: they are what an act can press, so they are the last to be cut.
    items = [
        *(_item("dialogItem", item) for item in window.dialog_items),
        *(_item("control", item) for item in window.controls or ()),
    ]
    text = window.text
    return r.Surface(
        entity_id=entity_id,
        title=window.title,
        rect=_rect(window.rect),
        z=window.z,
        front=window.front,
        visible=window.visible,
        items=items[:MAX_ITEMS],
        item_total=len(items),
        controls_state="unknown" if window.controls is None else "complete" if window.controls else "empty",
        kind=window.kind,
        ref=window.ref,
        text=None
        if text is None
        else r.Text(content=text, active=window.text_active, content_total=len(text)),
    )
