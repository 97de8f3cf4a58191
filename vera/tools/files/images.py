"""Pictures, made small enough for every provider and stored once."""

import io
import re
import warnings
from typing import TYPE_CHECKING

from vera.messages.chat import Image
from vera.store.outputs import Outputs
from vera.tools.action import ToolError
from vera.tools.workspace import Target

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

LONGEST_SIDE = 1568
SENT_LIMIT = 2**20
FILE_LIMIT = 50 * 2**20
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}", re.DOTALL)
_READ_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_ORIENTATION_TAG = 0x0112


def is_image(start: bytes) -> bool:
    return _SIGNATURE.match(start) is not None


def store_image(target: Target, outputs: Outputs) -> Image:
    """Blocks while it decodes and scales."""
    with target.open() as file:
        return keep_image(file.read(FILE_LIMIT + 1), target.name, outputs)


def keep_image(data: bytes, name: str, outputs: Outputs) -> Image:
    from PIL.Image import DecompressionBombError

    if len(data) > FILE_LIMIT:
        raise ToolError(f"{name} is over {FILE_LIMIT >> 20} MB, the limit for an image.")
    try:
        with warnings.catch_warnings(action="ignore"):  # they would be printed over the screen
            picture, kind, data = _fitted(data)
    except DecompressionBombError:
        raise ToolError(f"{name} has too many pixels to open safely. Scale it down first.") from None
    except (OSError, ValueError, SyntaxError):
        raise ToolError(f"{name} is damaged, or is not a PNG, JPEG, GIF, WebP or BMP image.") from None
    return Image(str(outputs.keep(data, f".{kind}")), f"image/{kind}", picture.width, picture.height, len(data))


def _fitted(data: bytes) -> tuple["Picture", str, bytes]:
    from PIL import Image as pillow

    picture = pillow.open(io.BytesIO(data), formats=_READ_FORMATS)
    picture.load()
    kind = (picture.format or "").lower()
    fits = len(data) <= SENT_LIMIT and max(picture.size) <= LONGEST_SIDE
    if fits and kind in ("png", "jpeg") and picture.getexif().get(_ORIENTATION_TAG, 1) == 1:
        return picture, kind, data
    return _reduce(picture, photo=kind in ("jpeg", "mpo"))


def _reduce(picture: "Picture", photo: bool) -> tuple["Picture", str, bytes]:
    """Upright and within the limits: as PNG, which keeps text sharp, where that is small enough."""
    from PIL import Image as pillow
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(picture).convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if not photo and len(data := _encode(picture, "png")) <= SENT_LIMIT:
        return picture, "png", data
    picture = pillow.alpha_composite(pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")
    while len(data := _encode(picture, "jpeg")) > SENT_LIMIT:
        picture = ImageOps.scale(picture, 0.8)
    return picture, "jpeg", data


def _encode(picture: "Picture", kind: str) -> bytes:
    picture.save(buffer := io.BytesIO(), kind, quality=85)
    return buffer.getvalue()
