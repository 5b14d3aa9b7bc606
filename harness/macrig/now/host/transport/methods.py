"""The MCP methods, served by the official SDK."""

import asyncio
import json
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError

from macrig import __version__
from macrig.now.host.catalog import DESCRIPTIONS
from macrig.now.host.dispatch import call_tool
from macrig.now.host.services import Host
from macrig.now.host.tasks import spawn

Context = ServerRequestContext[Any]
Page = types.PaginatedRequestParams | None

GUIDE_URI = "now://agent/first-contact"
GUIDE_PROMPT = "start-with-now"
GUIDE_SUMMARY = "How to build and test on the connected Mac."
GUIDE = """\
1. Call now_list_machines until its state is connected, and check its compatibility.
2. now_development_environment must say chosen and qualified. Only a person at the Mac can change that.
3. Call now_semantic_ui_start, then now_development loop-status, which names any unfinished work.
4. With now_projects, create a project (toolchain guest-mpw), and apply a Project.ckp that has a test plan.
5. With now_development: stage, build-start, build-status until the job ends, then test.
6. Read now_semantic_ui_snapshot, act with its snapshotID, wait for settlement, and read again.
7. Finish with stage-discard, or with promote for an imported project.

Give every mutation a new attemptID. If a reply is lost, send the same request again: it is never done twice.
A refusal is an ordinary result with a code and a message.
"""

_TOOLS = types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in DESCRIPTIONS])
_RESOURCES = types.ListResourcesResult(
    resources=[
        types.Resource(
            uri=GUIDE_URI, name="first-contact", description=GUIDE_SUMMARY, mime_type="text/markdown"
        )
    ]
)
_PROMPTS = types.ListPromptsResult(prompts=[types.Prompt(name=GUIDE_PROMPT, description=GUIDE_SUMMARY)])


def mcp_server(host: Host) -> Server[Any]:
    async def on_call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        # A client that hangs up or cancels loses the reply, but must not stop the work half done.
        work = spawn(call_tool(host, params.name, params.arguments or {}, context.meta or {}))
        result = await asyncio.shield(work)
        if isinstance(result, MCPError):
            raise result
        text = types.TextContent(text=json.dumps(result, separators=(",", ":")))
        return types.CallToolResult(content=[text], structured_content=result, is_error=False)

    return Server(
        "new-old-world",
        title="macrig built-in host",
        version=__version__,
        instructions=f"Read {GUIDE_URI} first.",
        on_list_tools=_listing(_TOOLS),
        on_call_tool=on_call_tool,
        on_list_resources=_listing(_RESOURCES),
        on_read_resource=_read_resource,
        on_list_prompts=_listing(_PROMPTS),
        on_get_prompt=_get_prompt,
    )


def _listing(result: types.Result) -> Any:
    async def handle(context: Context, params: Page) -> types.Result:
        if params and params.cursor is not None:
            raise MCPError(types.INVALID_PARAMS, "This host's lists have one page, so there is no cursor.")
        return result

    return handle


async def _read_resource(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    if params.uri != GUIDE_URI:
        raise MCPError(types.INVALID_PARAMS, f"The only resource is {GUIDE_URI}.")
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=GUIDE_URI, mime_type="text/markdown", text=GUIDE)]
    )


async def _get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if params.name != GUIDE_PROMPT:
        raise MCPError(types.INVALID_PARAMS, f"The only prompt is {GUIDE_PROMPT}.")
    message = types.PromptMessage(role="user", content=types.TextContent(text=GUIDE))
    return types.GetPromptResult(description=GUIDE_SUMMARY, messages=[message])
