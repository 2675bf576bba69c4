"""Opens a SigMF recording: a pair of files, or an archive of them.

The sigmf library maps or unpacks a whole data file, so the samples are streamed here instead.
"""

import hashlib
import logging
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePath
from typing import IO

from sigmf.keys import SIGMF_DATASET_EXT, SIGMF_METADATA_EXT

from lullwatch_device.formats.input_file import checked_size, open_binary
from lullwatch_device.formats.iq.stored import (
    READ_ERRORS,
    SampleRange,
    StoredIq,
    checked_rate,
    damaged,
)
from lullwatch_device.formats.sigmf.archive import members_of
from lullwatch_device.formats.sigmf.metadata import (
    Metadata,
    encoding_in,
    place_captures,
    rate_in,
    read_metadata,
)
from lullwatch_device.values.stream import Capture, RecordedVisit
from lullwatch_models.errors import InputError

SLOW_CHECK_BYTES = 2**30
SIGN_FIX = "Correct its core:datatype: SigMF calls signed bytes ci8, and unsigned ones cu8."
# zipfile raises RuntimeError for a password, and both it and tarfile the others for damage.
_OPEN_ERRORS = (*READ_ERRORS, RuntimeError, ValueError, OverflowError, IndexError, MemoryError)

log = logging.getLogger(__name__)


class SigmfFile:
    """An `IqSource` up to its first retune, if it has one. `visits` covers all of it."""

    delay_s = None

    def __init__(
        self, path: Path, *, sample_rate_hz: int | None = None, center_hz: int | None = None
    ) -> None:
        checked_size(path)
        with ExitStack() as files:
            is_pair = path.suffix.lower() in (SIGMF_METADATA_EXT, SIGMF_DATASET_EXT)
            try:
                metadata, data, data_bytes = (_open_pair if is_pair else _open_archive)(path, files)
                _check_hash(path, metadata, data, data_bytes)
            except _OPEN_ERRORS as error:
                raise damaged(path, error) from error
            encoding = encoding_in(path, metadata.info)
            own_rate_hz = rate_in(path, metadata)
            rate_hz = checked_rate(path, sample_rate_hz or own_rate_hz)
            placed = place_captures(path, metadata, encoding, rate_hz, data_bytes)
            if center_hz is not None and len({one.center_hz for one in placed}) == 1:
                placed = [replace(one, center_hz=center_hz) for one in placed]
            self._files = files.pop_all()

        self.paths = (_sibling(path, SIGMF_METADATA_EXT), Path(data.name)) if is_pair else (path,)
        self.start_time = placed[0].start_time

        def visit_at(hz: int, stretches: list[SampleRange]) -> RecordedVisit:
            start = stretches[0].first_sample
            own = [replace(one, first_sample=one.first_sample - start) for one in stretches]
            capture = Capture(hz, rate_hz, encoding.format)
            sign_fix = None if start else SIGN_FIX
            return RecordedVisit(start, StoredIq(str(path), data, capture, encoding, own, sign_fix))

        visits = groupby(placed, key=lambda one: one.center_hz or 0)
        self.visits = [visit_at(hz, [one.stretch for one in visit]) for hz, visit in visits]
        first = self.visits[0].iq
        self.capture, self.duration_s, self.samples = first.capture, first.duration_s, first.samples

    def close(self) -> None:
        self._files.close()


def _check_hash(path: Path, metadata: Metadata, data: IO[bytes], data_bytes: int) -> None:
    if not metadata.info.sha512:
        return
    if data_bytes > SLOW_CHECK_BYTES:
        log.info("Checking the %.1f GB of %s against its core:sha512.", data_bytes / 1e9, path)
    digest = hashlib.sha512()
    while piece := data.read(2**20):
        digest.update(piece)
    if digest.hexdigest() != metadata.info.sha512.strip().lower():
        raise InputError(
            f"{path} is damaged: its samples don't match its core:sha512.",
            "Copy it again or, if it was cut or edited on purpose, remove core:sha512.",
        )


def _open_pair(path: Path, files: ExitStack) -> tuple[Metadata, IO[bytes], int]:
    meta_path = _sibling(path, SIGMF_METADATA_EXT)
    if not meta_path.exists():
        raise InputError(
            f"{path} needs its metadata file {meta_path}, which is missing.",
            "Put the two in one folder, or read the data alone with --format and --rate.",
        )
    with open_binary(meta_path) as file:
        metadata = read_metadata(meta_path, file)
    data_path = _sibling(path, SIGMF_DATASET_EXT)
    if metadata.info.dataset:
        data_path = path.parent / PurePath(metadata.info.dataset).name
    if not data_path.is_file():
        raise InputError(
            f"{meta_path} holds no samples, and its data file {data_path} is missing.",
            "Put the two in one folder.",
        )
    return metadata, files.enter_context(open_binary(data_path)), data_path.stat().st_size


def _sibling(path: Path, suffix: str) -> Path:
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _open_archive(path: Path, files: ExitStack) -> tuple[Metadata, IO[bytes], int]:
    members = members_of(path, files)
    # macOS packs a hidden twin beside each file.
    names = [n for n in members if n.suffix == SIGMF_METADATA_EXT and not n.name.startswith("._")]
    if len(names) != 1:
        raise InputError(
            f"{path} holds {len(names)} recordings, and lullwatch reads one at a time.",
            f"Unpack it, and name one {SIGMF_METADATA_EXT} file.",
        )

    def extract(name: PurePath) -> IO[bytes]:
        file = members[name].open() if name in members else None
        if file is None:
            raise InputError(f"{path} lacks the file {name.name!r}.", "Pack it again.")
        return files.enter_context(file)

    metadata = read_metadata(path, extract(names[0]))
    data_name = names[0].with_suffix(SIGMF_DATASET_EXT)
    if data_name not in members and metadata.info.dataset:
        data_name = names[0].parent / metadata.info.dataset
    return metadata, extract(data_name), members[data_name].size_bytes
