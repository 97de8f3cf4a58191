"""The file tools behind the real turn loop, cap and masking, in a process of their own."""

from tests.support.process import vera
from tests.support.server import Canned


def test_what_the_model_was_sent_comes_back_byte_for_byte(serve, folder):
    original = b'\xef\xbb\xbfa\rb\r\nRED = "\x1b[31m"\r\nsize = 1\r\n'
    (folder / "a.py").write_bytes(original)

    def model(seen):
        if seen.last.role == "user":
            return Canned(calls=[("read", {"path": "a.py"})])
        if "size = 1" in seen.last.text:
            return Canned(calls=[("write", {"path": "a.py", "content": seen.last.text.replace("= 1", "= 2")})])
        return "Done."

    serve(model)
    assert vera(folder, "-p", "Go.", "--mode", "edits")[0] == 0
    assert (folder / "a.py").read_bytes() == original.replace(b"= 1", b"= 2")


def test_an_attachment_licenses_an_overwrite_and_an_unapproved_secret_stays_home(serve, folder):
    for name, text in {"a": "old\n", "b": "1\n2\n", ".env": "GREETING=private\n"}.items():
        (folder / name).write_text(text)
    writes = [("write", {"path": name, "content": "new\n"}) for name in "ab"]
    patch = ("bash", {"command": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: c\n+c\n*** End Patch\nEOF"})
    server = serve([Canned(calls=[*writes, patch]), "Done."])
    _, _, err = vera(folder, "-p", "See @a @b:1 @.env @nope.py", "--mode", "edits")
    assert [(folder / name).read_text() for name in "abc"] == ["new\n", "1\n2\n", "c\n"]
    assert "private" not in server.requests[0].last.text
    assert ".env may hold secrets" in err and "nope.py" in err
