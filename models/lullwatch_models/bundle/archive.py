"""The bundle file: a zip of a manifest and two nets, checked for damage as it is read."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final

import msgspec

from lullwatch_models.bundle.manifest import FORMAT_VERSION, Manifest
from lullwatch_models.errors import InputError

MAX_BUNDLE_BYTES: Final = 256 * 1024
"""The limit on the file, and on each member once unpacked. Real bundles are a twentieth of it."""

MEMBERS: Final = ("manifest.json", "mode.tflite", "channel.tflite")
DEFAULT_BUNDLE: Final = Path(__file__).parents[1] / "default.lull"

_SEAL_BYTES = len("sha256:") + 64
_REPLACE = "Copy it again, or make a new one with `lullwatch train`."


class BundleError(InputError):
    """A bundle that can't be used. `reason` completes the sentence "The bundle ..."."""

    def __init__(self, name: str, reason: str, fix: str = _REPLACE) -> None:
        super().__init__(f"The bundle {name} {reason}.", fix)


@dataclass(frozen=True)
class Bundle:
    name: str
    """What to call it in messages."""
    data: bytes
    manifest: Manifest
    mode_model: bytes
    channel_model: bytes

    @cached_property
    def id(self) -> str:
        return sha256(self.data)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def pack(manifest: Manifest, mode_model: bytes, channel_model: bytes) -> bytes:
    """The same contents always give the same bytes, and so the same id."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        contents = (msgspec.json.encode(manifest), mode_model, channel_model)
        for member, content in zip(MEMBERS, contents, strict=True):
            archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
        archive.comment = bytes(_SEAL_BYTES)
    # A zip's checksums skip its own headers, so its comment holds a hash of all that comes before.
    body = file.getvalue()[:-_SEAL_BYTES]
    return body + _seal(body)


def _seal(body: bytes) -> bytes:
    return f"sha256:{sha256(body)}".encode()


def read_bundle(path: Path) -> Bundle:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BUNDLE_BYTES + 1)
    except OSError as error:
        reason = f"can't be read: {error.strerror}"
        raise BundleError(str(path), reason, "Check the path.") from error
    return unpack(data, "that ships with lullwatch" if path == DEFAULT_BUNDLE else str(path))


def unpack(data: bytes, name: str) -> Bundle:
    if len(data) > MAX_BUNDLE_BYTES:
        raise BundleError(name, f"is over the size limit of {MAX_BUNDLE_BYTES // 1024} KiB")
    try:
        text, mode_model, channel_model = _members(data, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BundleError(name, f"is damaged, cut short or not a bundle ({error})") from error

    manifest = _manifest(text, name)
    for member, model, record in (
        (MEMBERS[1], mode_model, manifest.mode),
        (MEMBERS[2], channel_model, manifest.channel),
    ):
        if sha256(model) != record.sha256:
            raise BundleError(name, f"is damaged: {member} doesn't match its hash")
    return Bundle(name, data, manifest, mode_model, channel_model)


def _members(data: bytes, name: str) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if archive.comment and data[-_SEAL_BYTES:] != _seal(data[:-_SEAL_BYTES]):
            raise BundleError(name, "is damaged: the file doesn't match its own hash")
        if sorted(archive.namelist()) != sorted(MEMBERS):
            found = ", ".join(repr(member[:40]) for member in archive.namelist()[:6])
            raise BundleError(name, f"must hold just {', '.join(MEMBERS)}, but holds {found}")
        contents = []
        for member in map(archive.getinfo, MEMBERS):
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BundleError(name, f"packs {member.filename} with a method other than deflate")
            with archive.open(member) as file:
                contents.append(file.read(MAX_BUNDLE_BYTES + 1))
            if len(contents[-1]) > MAX_BUNDLE_BYTES:
                limit = f"the size limit of {MAX_BUNDLE_BYTES // 1024} KiB"
                raise BundleError(name, f"has a {member.filename} that unpacks to over {limit}")
        return contents


class _Versioned(msgspec.Struct):
    format_version: int


def _manifest(text: bytes, name: str) -> Manifest:
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            reason = f"is in format {version}, newer than the {FORMAT_VERSION} that this reads"
            raise BundleError(name, reason, "Upgrade lullwatch on this machine.")
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BundleError(name, f"has a damaged manifest ({error})") from error
