"""The NOW app's 49 tools: those that macrig uses, with the shapes of their answers, and the rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """The fields that a result must have, as dotted paths. A host's own schema could allow any shape."""

    success: tuple[str, object]
    """The field that tells success from refusal, and its value on success."""
    fields: tuple[str, ...]
    problems: tuple[str, ...] = ("unavailable",)
    needs_guest: bool = True
    """Whether a success with no guest connected must be false."""


def _under(parent: str, names: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{name}" for name in names.split())


def _reading(fields: str = "", *, needs_guest: bool = False) -> Shape:
    return Shape(_AVAILABLE, _under("value", f"intention timedOut {fields}"), needs_guest=needs_guest)


def _files(fields: str, *, needs_guest: bool = True) -> Shape:
    receipt = _under("receipt", "commandID operation startedAt completedAt wireRequestCount affectedPaths")
    paths = ("hostAvailable", *receipt, *_under("value", fields))
    return Shape(("receipt.outcome", "success"), paths, ("failure", "unavailable"), needs_guest)


def _report(*, needs_guest: bool) -> Shape:
    fields = _under("completed", "verb groups observedAt")
    return Shape(("outcome", "completed"), fields, ("refused", "unavailable"), needs_guest)


def _completed(fields: str) -> Shape:
    return Shape(
        ("outcome", "completed"), _under("completed", fields), ("refused", "unavailable", "notFound")
    )


_AVAILABLE = ("available", True)
_IDENTITY = "hostBuild companionProtocol projectionCatalogVersion projectionCatalogDigest schemaRevisions"
_STAGE = "uploadID destinationPath expectedBytes receivedBytes maximumChunkBytes expiresAt sealed"
_SNAPSHOT = " ".join(_under("snapshot", "metadata.snapshotID coverage entities menus surfaces"))

SHAPES = {
    "now_list_machines": Shape(
        _AVAILABLE,
        (*_under("health", "state observedAt roster issues"), *_under("health.compatibility", _IDENTITY)),
        needs_guest=False,
    ),
    "now_list_processes": Shape(_AVAILABLE, _under("snapshot", "sessionID observedAt freshness processes")),
    "now_request_quit": Shape(
        ("outcome", "requestSent"), ("requestSent",), ("stale", "notFound", "refused", "unavailable")
    ),
    "now_projects": Shape(("ok", True), ("projects",), ("failure",), needs_guest=False),
    "now_development_environment": _report(needs_guest=True),
    "now_development": _report(needs_guest=False),
    "now_semantic_ui_start": Shape(("showing", True), ("alreadyOpen", "detail")),
    "now_semantic_ui_lifecycle": _reading("lifecycle.lifecycle lifecycle.planes"),
    "now_semantic_ui_status": _reading("current.snapshotID current.digest"),
    "now_semantic_ui_snapshot": _reading(_SNAPSHOT),
    "now_semantic_ui_find": _reading("matches"),
    "now_semantic_ui_wait": _reading(),
    "now_semantic_ui_act": Shape(_AVAILABLE, _under("operation", "id outcome settled awaitsObservation")),
    "now_semantic_ui_wait_for_settlement": _reading("journal"),
    "now_semantic_ui_journal": _reading("journal"),
    "now_launch_software": Shape(
        ("outcome", "launched"), ("launched",), ("notFound", "ambiguous", "refused", "unavailable")
    ),
    "now_bring_to_front": _completed("reference outcome"),
    "now_observe_elements": _completed("count truncated processes"),
    "now_window_act": _completed("window action dispatch"),
    "now_control_act": _completed("element part dispatch"),
    "now_menu_act": _completed("menu item dispatch"),
    "now_text_get": _completed("element text truncated"),
    "now_text_set": _completed("element dispatch"),
    "now_guest_files_capabilities": _files("availableCommands maximumPathBytes", needs_guest=False),
    "now_guest_files_list": _files("path entries hasMore observedAt"),
    "now_guest_files_mutate": _files("mutation observedAt"),
    "now_guest_files_upload_begin": _files(_STAGE, needs_guest=False),
    "now_guest_files_upload_append": _files(_STAGE, needs_guest=False),
    "now_guest_files_upload_commit": _files("uploadID sha256 totalBytes destinationAcknowledged"),
    "now_guest_files_stat": _files("path name isFolder"),
    "now_guest_files_download": _files("guestPath hostPath bytes container elapsedMs"),
}

ADDITIONS = ("macrig_command",)
"""Tools of the built-in host alone, which no other host needs."""

OUT_OF_SCOPE = (
    "now_session_capabilities",
    "now_machine_facts",
    "now_hardware_census",
    "now_software_inventory",
    "now_catalog_search",
    "now_guest_log_tail",
    "now_host_log_tail",
    "now_chats",
    "now_capture_screen",
    "now_stream_screen",
    "now_framebuffer_probe",
    "now_capture_diagnostics",
    "now_transfer_diagnostics",
    "now_semantic_ui_metrics",
    "now_reveal_item",
    "now_guest_files_upload_file",
    "now_transfer_approved_artifact",
    "now_transfer_cancel",
)
