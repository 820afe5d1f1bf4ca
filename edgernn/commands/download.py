"""edgernn download"""

import re
import shutil
import tarfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edgernn.data.transfers import Checksum, fetch_checked
from edgernn.errors import InputError, ToolError
from edgernn.formats.files import AnyPath, replacing
from edgernn.formats.record import Record
from edgernn.messages import Pulse, note


@dataclass(frozen=True)
class Archive:
    url: str
    checksum: str
    algorithm: str = "SHA-256"
    kaldi_corpus: str | None = None  # a folder in it, of which only the training part is kept


TENSORFLOW = "https://storage.googleapis.com/download.tensorflow.org"
OPENSLR = "https://www.openslr.org/resources"
DATA_SETS = {
    "speech-commands": [
        Archive(
            f"{TENSORFLOW}/data/speech_commands_v0.02.tar.gz",
            "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
        )
    ],
    "background-speech": [
        # OpenSLR publishes only an MD5 of this one.
        Archive(f"{OPENSLR}/31/train-clean-5.tar.gz", "5df7d4e78065366204ca6845bb08f490", "MD5"),
        Archive(
            f"{OPENSLR}/101/speechocean762.tar.gz",
            "876c34b828c2ebcc35ba2ff1ba5947d50e6b0162fc4a4af91db0942422b3bdd5",
            kaldi_corpus="speechocean762",
        ),
    ],
}
# Other sites that have the same files. The checksum vouches for whatever they send.
MIRRORS = {
    OPENSLR: ("https://openslr.trmal.net/resources", "https://openslr.elda.org/resources"),
    TENSORFLOW: ("http://download.tensorflow.org",),
}


class Download(Record):
    out: str
    files: int


def download(
    name: str, *, out: AnyPath | None = None, url: str | None = None, sha256: str | None = None
) -> Download:
    """Fetch a data set, check it, and unpack it as the folder `out`, whole or not at all.

    `url` names the one mirror to use. With `sha256` too, it may be any other tar archive. What
    has arrived waits in OUT.partial, so that another call goes on from there.
    """
    archives = _archives(name, url, sha256)
    folder = Path(out or name.replace("-", "_"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Remove it, or choose another --out.")

    waiting = Path(f"{folder.resolve()}.partial")
    tars = [waiting / f"{archive.checksum}.tar" for archive in archives]
    try:
        with replacing(folder) as new:
            waiting.mkdir(exist_ok=True)
            for archive, tar in zip(archives, tars, strict=True):
                urls = [archive.url] if url else [archive.url, *_mirrors_of(archive.url)]
                fetch_checked(urls, Checksum(archive.algorithm, archive.checksum), tar)
                note(f"The checksum of {archive.url.rpartition('/')[2]} is right.")
            new.mkdir()
            for archive, tar in zip(archives, tars, strict=True):
                _unpack(tar, new)
                if archive.kaldi_corpus:
                    _keep_training_part(new / archive.kaldi_corpus)
            files = sum(path.is_file() for path in new.rglob("*"))
        for tar in tars:
            tar.unlink()
    except ToolError as error:
        if any(tar.exists() for tar in tars):
            raise ToolError(f"{error} What has arrived is kept for that, in {waiting}.") from error
        raise
    finally:
        with suppress(OSError):  # it stays if it holds anything
            waiting.rmdir()
    return Download(out=str(folder), files=files)


def _mirrors_of(url: str) -> list[str]:
    return [
        mirror + url.removeprefix(site)
        for site, mirrors in MIRRORS.items()
        if url.startswith(site)
        for mirror in mirrors
    ]


def _archives(name: str, url: str | None, sha256: str | None) -> list[Archive]:
    if name not in DATA_SETS:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(DATA_SETS)}.")
    if url and not url.startswith(("https://", "http://", "file://")):
        raise InputError(f"--url must begin with https://, http:// or file://, unlike {url!r}.")
    if sha256 and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise InputError("--sha256 must be 64 hexadecimal digits.")
    archives = DATA_SETS[name]
    if len(archives) == 1 or (url and sha256):
        return [Archive(url or archives[0].url, (sha256 or archives[0].checksum).lower())]
    if sha256:
        raise InputError(f"{name} has several archives, so --sha256 needs the --url of one.")
    if not url:
        return archives
    mirror = url.rstrip("/")
    return [replace(archive, url=archive.url.replace(OPENSLR, mirror)) for archive in archives]


def _keep_training_part(corpus: Path) -> None:
    """The recordings of all parts lie together, and each is named as its line of `text` begins."""
    lines = (corpus / "train" / "text").read_text(encoding="utf-8").splitlines()
    wanted = {line.split()[0] for line in lines if line.strip()}
    shutil.rmtree(corpus / "test", ignore_errors=True)
    for path in sorted(corpus.rglob("*"), reverse=True):  # a folder comes after its contents
        if path.suffix.lower() == ".wav" and path.stem not in wanted:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def _unpack(archive: Path, folder: Path) -> None:
    """Takes only names and contents from the archive: no link, device, owner or permission.

    An archive that is no good is deleted, since another try would not mend it.
    """
    pulse = Pulse()
    try:
        with tarfile.open(archive) as members:
            for count, member in enumerate(members):
                pulse.note(f"Unpacked {count:,} files")
                path = (folder / member.name).resolve()
                if not path.is_relative_to(folder) or not (member.isfile() or member.isdir()):
                    archive.unlink()
                    raise InputError(
                        f"The archive is unsafe: {member.name!r} is not a plain file inside it."
                    )
                if contents := members.extractfile(member):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(contents, file)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        archive.unlink()
        raise InputError("The download is not a whole tar archive. Check --url.") from error
