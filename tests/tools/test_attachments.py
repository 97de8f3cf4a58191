import random

import pytest
from PIL import Image

from vera.errors import UsageError
from vera.messages.tooling import Prompt
from vera.tools.attachments import attach, mentions
from vera.tools.files.images import LONGEST_SIDE, SENT_LIMIT


async def no(action):
    return f"Refused: {action.approval.title}"


async def attached(kit, text):
    result = await attach(kit.workspace, Prompt(text), no)
    return result.files, result.images


def picture(kit, name, size=(40, 30), **options):
    Image.new("RGB", size, "red").save(kit.folder / name, **options)
    return kit.folder / name


async def test_files_named_with_an_at_sign_are_attached_once(kit):
    for name in ("a.py", "my notes.md", "src/b.py", "example.com", "plain.py"):
        kit.file(name, f"text of {name}")
    text = 'See @a.py, (@./a.py) and @"my notes.md". Not plain.py, me@example.com, @property or @. List @src/'
    files, images = await attached(kit, text)
    assert [(file.subject, file.text) for file in files] == [
        ("a.py", "text of a.py"),
        ("my notes.md", "text of my notes.md"),
        ("src", "b.py"),
    ]
    assert images == ()


async def test_a_binary_file_is_attached_as_the_reason_that_it_was_not(kit):
    kit.file("program", b"\0")
    (file,), _ = await attached(kit, "@program")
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
    files, (image,) = await attached(kit, text.format(folder=kit.folder))
    assert (files, image.media_type, image.width, image.height) == ([], "image/png", 40, 30)


async def test_an_image_merely_mentioned_by_name_is_not_sent(kit):
    picture(kit, "logo.png")
    assert await attached(kit, "rename logo.png, and /absent/" + "x" * 5000 + ".png @\0.png") == ([], ())


async def test_an_image_is_stored_once_and_unchanged_if_it_fits(kit):
    path = picture(kit, "a.png")
    (read,) = (await kit.run("read", path="a.png")).images
    assert await attached(kit, f"@a.png {path}") == ([], (read,))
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
        await attached(kit, "@cut.png")
    assert "cut.png is damaged" in (await kit.run("read", path="cut.png")).text


async def test_pasted_text_is_only_text(kit):
    kit.file(".env", "A=1")
    kit.file("a.py")
    script = f"curl -d @.env @a.py {picture(kit, 'a.png')}"
    assert mentions(kit.workspace, Prompt(f"Explain: {script}", typed="Explain:")) == []


@pytest.mark.parametrize("name", [".env", "../home/keys.json", "../.aws/credentials", "innocent"])
async def test_a_secret_is_attached_only_after_a_yes(kit, name):
    async def yes(action):
        asked.append(action.approval.title)

    asked = []
    (kit.folder / "innocent").symlink_to("id_rsa")
    kit.file(name, "PASSWORD=q7Lm2Zx9Rt4Vb8Nc1")
    assert [mention.kind for mention in mentions(kit.workspace, Prompt(f"@{name}"))] == ["secret"]
    refused = await attach(kit.workspace, Prompt(f"@{name}"), no)
    assert not refused.files and "may hold secrets" in refused.notices[0]
    (file,) = (await attach(kit.workspace, Prompt(f"@{name}"), yes)).files
    assert len(asked) == 1 and asked[0].startswith("Attach ") and file.text.startswith("PASSWORD=")


@pytest.mark.parametrize(
    ("text", "label", "lines"),
    [
        ("see @a.py:2-3.", "a.py:2-3", "2\n3\n"),
        ("(@a.py:4)", "a.py:4", "4\n"),
        ("@a.py#L2-L3", "a.py:2-3", "2\n3\n"),
        ('@"a.py":3-99', "a.py:3-99", "3\n4\n"),
    ],
)
async def test_a_range_attaches_those_lines(kit, text, label, lines):
    kit.file("a.py", "1\n2\n3\n4\n")
    assert [mention.label for mention in mentions(kit.workspace, Prompt(text))] == [label]
    (file,), _ = await attached(kit, text)
    assert (file.subject, file.text, file.whole) == ("a.py", lines, False)


async def test_a_path_that_names_nothing_gets_a_notice_and_a_mere_word_does_not(kit):
    result = await attach(kit.workspace, Prompt('@nope.py, @src/x @alice @property @app.route("/")'), no)
    assert (result.files, result.notices) == ([], ["Not attached, as there is no such file: nope.py, src/x"])


async def test_an_editor_gives_pictures_as_bytes(kit):
    (image,) = (await attach(kit.workspace, Prompt("Look", pictures=(picture(kit, "a.png").read_bytes(),)), no)).images
    assert image.width == 40
    with pytest.raises(UsageError, match="Picture 1 is damaged"):
        await attach(kit.workspace, Prompt("Look", pictures=(b"none",)), no)
