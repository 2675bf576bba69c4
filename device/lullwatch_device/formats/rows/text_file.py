"""The numbered lines of a text file, plain or gzipped, in bounded memory."""

import io
import logging
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from lullwatch_device.formats.gunzip import gunzipped, is_gzipped
from lullwatch_device.formats.input_file import checked_size, open_binary, unreadable
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)

MAX_LINE_CHARS = 16_384  # Room for a header with the most channels, each in quotes.
MAX_PREAMBLE_CHARS = 65_536  # Holds any plan, and a file of another kind is refused at once.
MAX_SKIPPED_LINES = 1_100_000
"""More than the lines of data. A spreadsheet may save all its 1,048,576 rows, however empty."""
SKIPPED_LINE_CHARS = 256  # A longer line counts as several.
BATCH_CHARS = 2**24
CHECKED_MIB = 256  # How far to look for damage behind a bad line: about a second's work.

_BLANK_OR_REMARK = re.compile(r'[\s,;|"]*+(#|$)')
_UTF_16 = re.compile(b"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}")

Parsed = TypeVar("Parsed")


class TextFile:
    def __init__(
        self,
        path: Path,
        max_line_chars: int = MAX_LINE_CHARS,
        *,
        is_preview: bool = False,
        cuts_long_lines: bool = False,
    ) -> None:
        """A preview warns of nothing, because the file will be read again.

        With `cuts_long_lines`, a line at the limit is not refused, but comes in pieces.
        """
        self._size = checked_size(path)
        self.path = path
        self.lines_read = 0
        self._max_line_chars = max_line_chars
        self._is_preview = is_preview
        self._cuts_long_lines = cuts_long_lines
        self._skipped_lines = self._skipped_cost = 0
        self._stored = open_binary(path)
        self._bytes = gunzipped(self._stored) if is_gzipped(path) else self._stored
        # A stray byte in a title does no harm, and one in a number fails as that number.
        self._file = io.TextIOWrapper(self._bytes, "utf-8-sig", "replace")

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each line that is left, with its number."""
        while lines := self.read(BATCH_CHARS // self._max_line_chars):
            yield from enumerate(lines, self.lines_read - len(lines) + 1)

    def share_read(self) -> float | None:
        """From 0 to 1. None for a named pipe."""
        if self._size is None:
            return None
        return 1.0 if self._stored.closed else self._stored.tell() / self._size

    def read(self, count: int) -> list[str]:
        """The next `count` lines, or as many as are left. All but a last one end in a newline."""
        lines: list[str] = []
        if self._file.closed:
            return lines
        try:
            if not self.lines_read and _UTF_16.match(self._bytes.peek(8)):
                raise InputError(
                    f"{self.path} is encoded as UTF-16, and lullwatch reads UTF-8.",
                    "Save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`.",
                )
            read_line = partial(self._file.readline, self._max_line_chars)
            lines.extend(islice(iter(read_line, ""), count))
        except EOFError:
            self.warn(
                "%s is cut off after line %d, as when a recording is killed. Reading up to there.",
                self.path,
                self.lines_read + len(lines),
            )
            self.close()
        except zlib.error as error:
            raise self._damage(self.lines_read + len(lines) + 1, error) from error
        except OSError as error:
            raise unreadable(self.path, error) from error
        if not self._cuts_long_lines:
            self._check_lengths(lines)
        self.lines_read += len(lines)
        return lines

    def opening(self) -> Iterator[tuple[int, str]]:
        """The lines among which a header may be. It reads none ahead."""
        chars = 0
        while chars <= MAX_PREAMBLE_CHARS and (lines := self.read(1)):
            yield self.lines_read, lines[0]
            chars += len(lines[0])

    def parsed(
        self,
        lines: Iterable[tuple[int, str]],
        parse: Callable[[int, str], Parsed],
        may_be_cut: Callable[[str], bool] = lambda _: True,
    ) -> Iterator[Parsed]:
        """What `parse` makes of each line of data. Its `InputError` gets the line's number.

        A last line with no end, as a power cut leaves it, is forgiven if it `may_be_cut`.
        """
        for number, line in lines:
            if self.skips(number, line):
                continue
            try:
                row = parse(number, line)
            except InputError as error:
                self.forgive_cut(number, line, error, may_be_cut(line))
            else:
                yield row

    def forgive_cut(self, number: int, line: str, error: InputError, may_be_cut: bool) -> None:
        if line.endswith("\n") or not may_be_cut:
            raise self.error(number, error.problem, error.fix) from None
        self.note_cut(number)

    def note_cut(self, number: int) -> None:
        self.warn("%s is cut off in line %d, which is left out.", self.path, number)

    def skips(self, number: int, line: str) -> bool:
        """Whether the line is blank or a remark."""
        if not _BLANK_OR_REMARK.match(line):
            return False
        self.skip(number, line)
        return True

    def skip(self, number: int, line: str) -> None:
        """Counts a line that holds no data."""
        self._skipped_lines += 1
        self._skipped_cost += 1 + len(line) // SKIPPED_LINE_CHARS
        if self._skipped_cost > MAX_SKIPPED_LINES + number - self._skipped_lines:
            raise InputError(
                f"In {self.path}, line {number}: blank lines and remarks outnumber the data by "
                f"more than the limit of {MAX_SKIPPED_LINES:,} lines.",
                "Remove them, or check that this is the right file.",
            )

    def warn(self, message: str, *values: object) -> None:
        if not self._is_preview:
            log.warning(message, *values)

    def error(self, line: int, problem: str, fix: str) -> InputError:
        """Ends the reading. Damaged gzip shows first as a garbled line, so it is looked for."""
        if self._bytes is not self._stored and not self._file.closed:
            try:
                with suppress(EOFError):
                    all(self._bytes.read(2**20) for _ in range(CHECKED_MIB))
            except (OSError, zlib.error) as error:
                return self._damage(line, error)
        return InputError(f"In {self.path}, line {line}: {problem}", fix)

    def too_long(self, line: int) -> InputError:
        return self.error(
            line,
            f"the line reaches the limit of {self._max_line_chars:,} characters.",
            "Check that this is the right file, and that it is text.",
        )

    def close(self) -> None:
        self._file.close()
        self._stored.close()

    def _damage(self, line: int, error: Exception) -> InputError:
        cause = str(error).rpartition(": ")[2].replace("incorrect data check", "CRC check failed")
        return InputError(
            f"In {self.path}, line {line}: the gzip data is damaged ({cause}).",
            "Copy the file again or, if it is plain text, take .gz off its name.",
        )

    def _check_lengths(self, lines: list[str]) -> None:
        longest = max(lines, key=len, default="")
        if len(longest) == self._max_line_chars:
            raise self.too_long(self.lines_read + lines.index(longest) + 1)
