"""Arguments and results of the tools that drive an application directly, outside the scene's journal."""

from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from macrig.now.host.contract.arguments import UUID, Addressed, Positive, Short
from macrig.now.host.contract.base import Model, Problem, Result

WindowRef = Annotated[str, Field(pattern=f"^now-window-{UUID}$")]
ElementRef = Annotated[str, Field(pattern=f"^now-element-{UUID}$")]
Coordinate = Annotated[int, Field(ge=-32_768, le=32_767)]
Extent = Annotated[int, Field(ge=1, le=32_767)]
WindowAction = Literal["select", "move", "resize", "zoom", "close"]
V = TypeVar("V", bound=Model)


class LaunchByName(Addressed):
    name: Annotated[str, Field(min_length=1, max_length=31)]


class LaunchAgain(Addressed):
    reference: Annotated[str, Field(pattern=f"^now-software-{UUID}$")]


class InProcess(Addressed):
    serial_hi: int | None = None
    serial_lo: int | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.serial_hi is None) != (self.serial_lo is None):
            raise ValueError("serialHi and serialLo go together")
        return self


class MenuAct(InProcess):
    menu: int
    item: Positive
    title_left: Coordinate


class WindowAct(Addressed):
    window: WindowRef
    action: WindowAction
    left: Coordinate | None = None
    top: Coordinate | None = None
    width: Extent | None = None
    height: Extent | None = None

    @model_validator(mode="after")
    def _geometry(self) -> Self:
        given = {name for name in ("left", "top", "width", "height") if getattr(self, name) is not None}
        if given != {"move": {"left", "top"}, "resize": {"width", "height"}}.get(self.action, set()):
            raise ValueError("move takes left and top, resize takes width and height, and the rest take none")
        return self


class OnElement(Addressed):
    element: ElementRef


class ControlAct(OnElement):
    part: Annotated[int, Field(ge=0, le=255)]


class TextSet(OnElement):
    text: Annotated[str, Field(max_length=4096)]


class Command(Addressed):
    verb: Short
    arguments: dict[Annotated[str, Field(pattern="^[A-Za-z][A-Za-z0-9]{0,31}$")], Any] = Field(default={})

    @model_validator(mode="after")
    def _flat(self) -> Self:
        if not all(isinstance(value, str | int) for value in self.arguments.values()):
            raise ValueError("the guest reads only text, whole numbers, true and false")
        return self


class Done(Result, Generic[V]):
    outcome: Literal["completed"] = "completed"
    completed: V


class NotDone(Result):
    outcome: Literal["refused", "unavailable", "notFound"]
    refused: Problem | None = None
    unavailable: Problem | None = None
    not_found: Problem | None = None


class Software(Model):
    reference: str
    name: str
    running: bool


class LaunchReceipt(Model):
    session_id: str
    catalog_observed_at: str
    acknowledged_at: str
    software: Software
    guest_message: str


class Launched(Result):
    outcome: Literal["launched"] = "launched"
    launched: LaunchReceipt


class Fronted(Model):
    reference: str
    name: str
    outcome: Literal["fronted", "unconfirmed"]
    revalidated_at: str
    observed_at: str


class Observation(Model):
    scope: str
    count: int
    truncated: bool
    live: int
    processes: list[dict[str, Any]]


class Dispatched(Model):
    """The guest handed the act to its application. The receipt repeats what was addressed."""

    window: str | None = None
    action: WindowAction | None = None
    element: str | None = None
    part: int | None = None
    requested_scalars: int | None = None
    menu: int | None = None
    item: int | None = None
    title_left: int | None = None
    identity: str | None = None
    dispatch: Literal["dispatched"] = "dispatched"
    dispatched_at: str


class TextReading(Model):
    element: str
    text: str
    truncated: bool
    observed_at: str


class Output(Model):
    verb: str
    rows: list[list[str]]
    details: dict[str, Any]
