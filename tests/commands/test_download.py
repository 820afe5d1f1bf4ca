"""download, from a server on this computer."""

import hashlib
import io
import json
import random
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

import pytest

import edgernn
from edgernn import InputError, ToolError
from edgernn.commands.download import DATA_SETS, MIRRORS, Archive
from edgernn.data import transfers

CLIPS = {"./yes/a.wav": random.Random(0).randbytes(2_500_000), "./testing_list.txt": b"yes/a.wav\n"}
DROPPED_AFTER = 300_000  # bytes


class Handler(BaseHTTPRequestHandler):
    """The path says how the server behaves, and `server.faults` what befalls the next requests."""

    def do_GET(self):
        body, kind = self.server.body, self.path.split("/")[1]
        first = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        self.server.requests.append((kind, first))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if kind == "forward":
            self.send_response(302)
            self.send_header("Location", "/data.tar.gz")
            return self.end_headers()
        if status := {"missing": 404, "forbidden": 403}.get(kind) or {"busy": 503}.get(fault):
            return self.send_error(status)
        if kind in ("no-ranges", "unsized"):
            first = 0
        if first >= len(body) > 0:
            return self.send_error(416)
        self.send_response(206 if first else 200)
        if kind != "unsized":
            self.send_header("Content-Length", len(body) - first)
        self.end_headers()
        if kind == "wrong" or fault == "garble":
            body = bytes(len(body))
        if kind == "cut":
            body = body[:-100]
        return self.wfile.write(body[first : first + DROPPED_AFTER if fault else None])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def only_this_computer(monkeypatch):
    """No test may reach a real site. Nor need it wait between tries."""

    def local_urlopen(request, **options):
        if not request.full_url.startswith(("http://127.0.0.1:", "file://")):
            pytest.fail(f"A test asked for {request.full_url}")
        return urlopen(request, **options)

    monkeypatch.setattr(transfers, "urlopen", local_urlopen)
    monkeypatch.setattr(transfers, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults = [], []
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def serve(server, tmp_path, monkeypatch):
    """Serves these bytes, and gives download's options for them. The test runs in tmp_path."""
    monkeypatch.chdir(tmp_path)

    def options(body, path="/data.tar.gz"):
        server.body = body
        return {"url": server.address + path, "sha256": hashlib.sha256(body).hexdigest()}

    return options


def archive(files, link_type=None):
    """With a type, each file is a link to the path that it holds."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as tar:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            if link_type:
                member.type, member.linkname = link_type, contents.decode()
            else:
                member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return data.getvalue()


@pytest.mark.parametrize("path", ["/data.tar.gz", "/unsized"])
def test_the_archive_becomes_a_folder(serve, tmp_path, path):
    report = edgernn.download("speech-commands", **serve(archive(CLIPS), path))
    assert report == {"out": "speech_commands", "files": 2}
    assert [path.name for path in tmp_path.iterdir()] == ["speech_commands"]
    assert {name: (tmp_path / report["out"] / name).read_bytes() for name in CLIPS} == CLIPS


def test_the_command_line(cli, serve, tmp_path):
    options = [f"--{key}={value}" for key, value in serve(archive(CLIPS)).items()]
    done = cli("download", "speech-commands", *options, "--out", "my data", "--json")
    assert json.loads(done.stdout) == {"out": "my data", "files": 2}
    assert (tmp_path / "my data" / "yes" / "a.wav").is_file()


def test_a_mirror_must_hold_the_official_archive(serve, tmp_path):
    with pytest.raises(ToolError, match=r"SHA-256 .*, not af14739e"):
        edgernn.download("speech-commands", url=serve(archive(CLIPS))["url"])
    assert not any(tmp_path.iterdir())


def test_a_missing_file_is_asked_for_once_and_leaves_nothing(serve, server, tmp_path):
    with pytest.raises(ToolError, match="Not Found"):
        edgernn.download("speech-commands", **serve(archive(CLIPS), "/missing"))
    assert len(server.requests) == 1 and not any(tmp_path.iterdir())


@pytest.mark.parametrize("path", ["/data.tar.gz", "/forward"])
def test_each_dropped_connection_is_resumed(serve, server, path):
    server.faults = ["drop"] * 12  # more than there are pauses
    assert edgernn.download("speech-commands", **serve(archive(CLIPS), path)).files == 2
    firsts = [first for kind, first in server.requests if kind != "forward"]
    assert firsts == list(range(0, firsts[-1] + 1, DROPPED_AFTER)) and len(firsts) > 6


@pytest.mark.parametrize(
    ("path", "faults"),
    [
        ("/no-ranges", ["drop", "drop"]),
        ("/unsized", ["drop"]),
        ("/data.tar.gz", ["busy", "busy", "drop", "busy"]),
        ("/data.tar.gz", ["garble"]),
    ],
)
def test_a_passing_fault_is_overcome(serve, server, tmp_path, path, faults):
    server.faults = list(faults)
    edgernn.download("speech-commands", **serve(archive(CLIPS), path))
    assert (tmp_path / "speech_commands/yes/a.wav").read_bytes() == CLIPS["./yes/a.wav"]
    assert [path.name for path in tmp_path.iterdir()] == ["speech_commands"]


def test_another_call_goes_on_from_what_arrived(serve, server, tmp_path):
    body = archive(CLIPS)
    with pytest.raises(ToolError, match=r"ended after.*kept.*speech_commands.partial"):
        edgernn.download("speech-commands", **serve(body, "/cut"))
    assert [path.name for path in tmp_path.iterdir()] == ["speech_commands.partial"]
    server.requests.clear()
    assert edgernn.download("speech-commands", **serve(body)).files == 2
    assert server.requests == [("data.tar.gz", len(body) - 100)]
    assert [path.name for path in tmp_path.iterdir()] == ["speech_commands"]


def test_a_leftover_that_is_too_long_is_dropped(serve, tmp_path):
    options = serve(archive(CLIPS))
    (tmp_path / "speech_commands.partial").mkdir()
    (tmp_path / "speech_commands.partial" / f"{options['sha256']}.tar").write_bytes(bytes(3 << 20))
    assert edgernn.download("speech-commands", **options).files == 2


def test_wrong_bytes_of_no_stated_size_are_not_asked_for_without_end(serve, server, tmp_path):
    options = serve(b"right", "/unsized")
    server.body = b"<html>Please log in</html>"
    with pytest.raises(ToolError, match="has the SHA-256"):
        edgernn.download("speech-commands", **options)
    assert len(server.requests) == 4 and not any(tmp_path.iterdir())


@pytest.fixture
def sites(serve, server, monkeypatch):
    """Makes the data set's own site and its mirrors of paths on the local server."""

    def install(home, *mirrors):
        options = serve(archive(CLIPS), f"/{home}/a.tgz")
        monkeypatch.setitem(DATA_SETS, "speech-commands", [Archive(*options.values())])
        addresses = [f"{server.address}/{mirror}" for mirror in mirrors]
        monkeypatch.setitem(MIRRORS, f"{server.address}/{home}", addresses)
        return options

    return install


def test_each_mirror_is_tried_until_one_has_the_file(sites, server):
    sites("forbidden", "wrong", "cut", "good", "never")
    assert edgernn.download("speech-commands").files == 2
    assert [kind for kind, _ in server.requests] == ["forbidden", "wrong", *["cut"] * 4, "good"]
    assert server.requests[-1] == ("good", len(server.body) - 100)


def test_every_site_that_failed_is_named(sites):
    sites("forbidden", "missing")
    with pytest.raises(ToolError, match=r"forbidden/a.tgz.*403.*missing/a.tgz.*404"):
        edgernn.download("speech-commands")


def test_a_given_url_is_the_only_one_that_is_tried(sites, server):
    with pytest.raises(ToolError, match="403"):
        edgernn.download("speech-commands", url=sites("forbidden", "good")["url"])
    assert server.requests == [("forbidden", 0)]


def test_every_archive_has_a_mirror():
    urls = [archive.url for archives in DATA_SETS.values() for archive in archives]
    assert all(url.startswith(tuple(MIRRORS)) for url in urls)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda _: archive({"a": b"1", "../../../escaped": b"1"}), "unsafe"),
        (lambda folder: archive({str(folder / "escaped"): b"1"}), "unsafe"),
        (lambda _: archive({"link": b".."}, tarfile.SYMTYPE), "unsafe"),
        (lambda _: archive({"link": b"../a"}, tarfile.LNKTYPE), "unsafe"),
        (lambda _: archive(CLIPS)[:100_000], "not a whole tar archive"),
        (lambda _: b"<html>Please log in</html>", "not a whole tar archive"),
    ],
)
def test_a_bad_archive_leaves_nothing(serve, tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        edgernn.download("speech-commands", **serve(body(tmp_path)))
    assert not any(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(serve, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="exists already"):
        edgernn.download("speech-commands", out=tmp_path, **serve(archive(CLIPS)))
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "mnist"}, "Choose from speech-commands"),
        ({"sha256": "abc"}, "64 hexadecimal digits"),
        ({"name": "background-speech", "url": None}, "needs the --url of one"),
        ({"url": "data.tar.gz"}, "must begin with"),
    ],
)
def test_bad_usage(serve, change, message):
    with pytest.raises(InputError, match=message):
        edgernn.download(**{"name": "speech-commands", **serve(b""), **change})


READ = ["LibriSpeech/train-clean-5/1/2/1-2-0.flac", "LibriSpeech/train-clean-5/1/2/1-2.trans.txt"]
ACCENTED = ["speechocean762/WAVE/SPEAKER1/11.WAV", "speechocean762/train/text"]
FOR_TESTING = ["speechocean762/WAVE/SPEAKER2/21.WAV", "speechocean762/test/text"]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder laid out as OpenSLR's, with small archives whose checksums are expected."""
    contents = {
        "31/train-clean-5.tar.gz": (READ, hashlib.md5),
        "101/speechocean762.tar.gz": (ACCENTED + FOR_TESTING, hashlib.sha256),
    }
    archives = []
    for own, (name, (files, digest)) in zip(
        DATA_SETS["background-speech"], contents.items(), strict=True
    ):
        path = tmp_path / "mirror" / name
        path.parent.mkdir(parents=True)
        path.write_bytes(archive(dict.fromkeys(files, b"11\tHELLO\n")))
        archives.append(replace(own, checksum=digest(path.read_bytes()).hexdigest()))
    monkeypatch.setitem(DATA_SETS, "background-speech", archives)
    return tmp_path / "mirror"


def test_background_speech_has_a_folder_for_each_source_and_no_test_part(mirror, tmp_path):
    out = tmp_path / "speech"
    assert edgernn.download("background-speech", out=out, url=f"{mirror.as_uri()}/").files == 4
    assert {path for path in out.rglob("*") if path.is_file()} == {out / f for f in READ + ACCENTED}
    assert not (out / FOR_TESTING[0]).parent.exists()


def test_a_wrong_first_archive_leaves_nothing(mirror, tmp_path):
    next(mirror.glob("31/*")).write_bytes(archive({"other": b"1"}))
    with pytest.raises(ToolError, match="has the MD5"):
        edgernn.download("background-speech", out=tmp_path / "speech", url=mirror.as_uri())
    assert list(tmp_path.iterdir()) == [mirror]


def test_an_archive_that_was_checked_is_not_fetched_again(mirror, tmp_path):
    first, second, out = *mirror.glob("31/*"), *mirror.glob("101/*"), tmp_path / "speech"
    right = second.read_bytes()
    second.write_bytes(archive({"other": b"1"}))
    with pytest.raises(ToolError, match="has the SHA-256"):
        edgernn.download("background-speech", out=out, url=mirror.as_uri())
    assert not out.exists()
    second.write_bytes(right)
    first.unlink()
    assert edgernn.download("background-speech", out=out, url=mirror.as_uri()).files == 4
    assert set(tmp_path.iterdir()) == {mirror, out}
