"""Text from a guest or a user, kept as text in Markdown and HTML."""

import html
import re
from collections.abc import Iterable

from macrig.base.text import printable

# A colon, a dot before letters and an @ would start a link, an emoji or a mention.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&#!$@]|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE)


def inline(text: str) -> str:
    return _MARKDOWN.sub(lambda match: "\\" + match[0], " ".join(printable(text).split()))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *(map(inline, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def escaped(text: str) -> str:
    return html.escape(printable(text))
