"""`now_guest_files_capabilities`, `list`, `stat` and `mutate`."""

from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import file_results as r
from macrig.now.host.contract.base import timestamp
from macrig.now.host.files.tool_call import MAX_NAME, Errand, FilesFailure, share_path
from macrig.now.wire.messages import MAX_PATH, Message, objects, optional, required

PAGE_ENTRIES = 16
STAT_PAGES = 8
MAX_CURSOR = 32_767
Change = a.MakeFolder | a.TrashItem | a.MoveItem | a.RestoreItem


async def capabilities(errand: Errand, request: a.Addressed) -> r.Capabilities:
    return r.Capabilities(
        guest_root="",
        root_label=(await _page(errand, "", 1)).root_label,
        available_commands=[
            "capabilities",
            "list",
            "stat",
            "download",
            "put",
            "mkdir",
            "move",
            "trash",
            "restore",
        ],
        deferred_commands=["readText", "tailText", "delete", "deployTree", "prune"],
        maximum_page_entries=PAGE_ENTRIES,
        maximum_stat_pages=STAT_PAGES,
        maximum_path_bytes=MAX_PATH,
        maximum_segment_bytes=MAX_NAME,
        transfer_lane_state="unknown",
        observed_at=timestamp(),
    )


async def list_folder(errand: Errand, request: a.ListFiles) -> r.Listing:
    if request.cursor > MAX_CURSOR:
        raise FilesFailure("refused", "cursor-invalid", f"A cursor is at most {MAX_CURSOR}.")
    return await _page(errand, share_path(request.path), request.cursor)


async def stat(errand: Errand, request: a.StatFile) -> r.Entry:
    """Find an item by searching its parent folder, since the wire has no stat request."""
    folder, _, name = share_path(request.path).rpartition(":")
    cursor = 1
    for _ in range(STAT_PAGES):
        page = await _page(errand, folder, cursor)
        for entry in page.entries:
            if entry.name.lower() == name.lower():
                return entry
        if page.next_cursor is None:
            raise FilesFailure("notFound", "not-found", f"The guest has no {request.path!r}.")
        cursor = page.next_cursor
    problem = (
        f"It is not among the folder's first {STAT_PAGES * PAGE_ENTRIES} items. List the folder instead."
    )
    raise FilesFailure("scanLimit", "scan-limit", problem)


async def mutate(errand: Errand, request: Change) -> r.Changed:
    path = share_path(request.path)
    fields: Message = {"path": path}
    if isinstance(request, a.MoveItem):
        fields["toPath"] = share_path(request.to_path)
    elif isinstance(request, a.RestoreItem):
        if ":" in request.trashed_as:
            raise FilesFailure("refused", "path-invalid", "trashedAs is one name, with no colon.")
        fields = {"trashedAs": share_path(request.trashed_as), "toPath": path}
    errand.affected = [fields[key] for key in ("path", "toPath") if key in fields]
    reply = await errand.ask({"type": f"file.{request.mutation}", **fields}, "file.result")
    return r.Changed(
        mutation=request.mutation,
        path=optional(reply, "path", str),
        trashed_as=optional(reply, "trashedAs", str),
        observed_at=timestamp(),
    )


async def _page(errand: Errand, folder: str, cursor: int) -> r.Listing:
    reply = await errand.ask({"type": "file.list", "cursor": cursor, "path": folder}, "file.listing")
    more = bool(reply.get("more"))
    return r.Listing(
        path=folder,
        entries=[_entry(folder, entry) for entry in objects(reply, "entries")],
        has_more=more,
        next_cursor=required(reply, "cursor", int) if more else None,
        root_label=optional(reply, "root", str),
        observed_at=timestamp(),
    )


def _entry(folder: str, entry: Message) -> r.Entry:
    name = required(entry, "name", str)
    return r.Entry(
        path=f"{folder}:{name}" if folder else name,
        name=name,
        is_folder=entry.get("kind") == "folder",
        file_type=optional(entry, "fileType", str),
        creator=optional(entry, "creator", str),
        data_bytes=optional(entry, "dataBytes", int),
        resource_bytes=optional(entry, "rsrcBytes", int),
        modified=optional(entry, "modified", int),
    )
