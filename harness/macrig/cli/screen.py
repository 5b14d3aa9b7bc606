"""`macrig screen`: what macrig sees in a screenshot."""

import json
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from macrig.base.errors import InputError
from macrig.base.text import one_line
from macrig.machine.arrow import find_arrow
from macrig.machine.text.ocr_loader import new_reader

app = typer.Typer(help="Read screenshots as a test would.", no_args_is_help=True)

_LONGEST_SIDE = 2560


@app.command()
def read(
    png: Annotated[Path, typer.Argument(help="A screenshot, at its own size.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Also give each line's box, and the pointer.")
    ] = False,
) -> None:
    """Print the text on a screenshot. It needs the extra `ocr`."""
    screen = _open(png)
    lines = new_reader().read(screen)
    if as_json:
        described = [{"text": line.text, "box": line.box} for line in lines]
        print(json.dumps({"lines": described, "pointer": find_arrow(screen)}))
    else:
        for line in lines:
            print(one_line(line.text))


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            if max(image.size) > _LONGEST_SIDE:
                raise InputError(
                    f"{path} is {image.width}x{image.height}, and a screen is at most {_LONGEST_SIDE} pixels a side. "
                    "Give a screenshot at its own size."
                )
            return Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            ).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from None
