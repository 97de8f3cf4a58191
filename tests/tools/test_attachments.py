import random

import pytest
from PIL import Image

from vera.errors import UsageError
from vera.tools.attachments import attach
from vera.tools.files.images import LONGEST_SIDE, SENT_LIMIT


def picture(kit, name, size=(40, 30), **options):
    Image.new("RGB", size, "red").save(kit.folder / name, **options)
    return kit.folder / name


async def test_files_named_with_an_at_sign_are_attached_once(kit):
    for name in ("a.py", "my notes.md", "src/b.py", "example.com", "plain.py"):
        kit.file(name, f"text of {name}")
    text = 'See @a.py, (@./a.py) and @"my notes.md". Not plain.py, me@example.com, @property or @. List @src/'
    files, images = await attach(kit.workspace, text)
    assert [(file.subject, file.text) for file in files] == [
        ("a.py", "text of a.py"),
        ("my notes.md", "text of my notes.md"),
        ("src", "b.py"),
    ]
    assert images == ()


async def test_a_binary_file_is_attached_as_the_reason_that_it_was_not(kit):
    kit.file("program", b"\0")
    (file,), _ = await attach(kit.workspace, "@program")
    assert file.is_error and "binary" in file.text


@pytest.mark.parametrize(
    "text",
    [
        "what is @my\\ shot.png?",
        "what is '{folder}/my shot.png'",
        "{folder}/my\\ shot.png what is it",
        "what is this:\n{folder}/my shot.png",
        "file://{folder}/my%20shot.png",
    ],
)
async def test_an_image_is_found_however_a_terminal_writes_its_path(kit, text):
    picture(kit, "my shot.png")
    files, (image,) = await attach(kit.workspace, text.format(folder=kit.folder))
    assert (files, image.media_type, image.width, image.height) == ([], "image/png", 40, 30)


async def test_an_image_merely_mentioned_by_name_is_not_sent(kit):
    picture(kit, "logo.png")
    assert await attach(kit.workspace, "rename logo.png, and /absent/" + "x" * 5000 + ".png @\0.png") == ([], ())


async def test_an_image_is_stored_once_and_unchanged_if_it_fits(kit):
    path = picture(kit, "a.png")
    (read,) = (await kit.run("read", path="a.png")).images
    assert await attach(kit.workspace, f"@a.png {path}") == ([], (read,))
    assert [stored.read_bytes() for stored in kit.conversation.outputs.folder.iterdir()] == [path.read_bytes()]


async def test_a_large_image_is_scaled_down(kit):
    Image.frombytes("RGB", (2000, 1000), random.Random(0).randbytes(6_000_000)).save(kit.folder / "noise.bmp")
    (image,) = (await kit.run("read", path="noise.bmp")).images
    assert image.width == 2 * image.height <= LONGEST_SIDE and image.size <= SENT_LIMIT
    with Image.open(image.path) as stored:
        assert (stored.size, stored.get_format_mimetype()) == ((image.width, image.height), image.media_type)


async def test_a_photo_is_turned_upright(kit):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(kit, "photo.jpg", exif=exif)
    (image,) = (await kit.run("read", path="photo.jpg")).images
    assert (image.media_type, image.width, image.height) == ("image/jpeg", 30, 40)


async def test_a_damaged_image_is_refused_by_name(kit):
    kit.file("cut.png", picture(kit, "whole.png").read_bytes()[:60])
    with pytest.raises(UsageError, match=r"cut\.png is damaged"):
        await attach(kit.workspace, "@cut.png")
    assert "cut.png is damaged" in (await kit.run("read", path="cut.png")).text
