"""The numbered lines of a text file, plain or gzipped, in bounded memory."""

import gzip
import logging
import zlib
from functools import partial
from itertools import islice
from pathlib import Path

from lullwatch_device.sources.input_file import checked_size, unreadable
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)

MAX_LINE_CHARS = 16_384  # Room for a header with the most channels, each in quotes.


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


class TextFile:
    def __init__(self, path: Path) -> None:
        checked_size(path)
        self.path = path
        self.lines_read = 0
        opener = gzip.open if is_gzipped(path) else open
        try:
            # A stray byte in a title does no harm, and one in a number fails as that number.
            self._file = opener(path, "rt", encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise unreadable(path, error) from error

    def read(self, count: int) -> list[str]:
        """The next `count` lines, or as many as are left. All but a last one end in a newline."""
        lines: list[str] = []
        if self._file.closed:
            return lines
        try:
            lines.extend(islice(iter(partial(self._file.readline, MAX_LINE_CHARS), ""), count))
        except EOFError:
            log.warning(
                "%s is cut off after line %d, as when a recording is killed. Reading up to there.",
                self.path,
                self.lines_read + len(lines),
            )
            self.close()
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self.error(
                self.lines_read + len(lines) + 1,
                f"the gzip data is damaged ({error}).",
                "Copy the file again or, if it is plain text, take .gz off its name.",
            ) from error
        except OSError as error:
            raise unreadable(self.path, error) from error
        self._check_lengths(lines)
        self.lines_read += len(lines)
        return lines

    def error(self, line: int, problem: str, fix: str) -> InputError:
        return InputError(f"In {self.path}, line {line}: {problem}", fix)

    def close(self) -> None:
        self._file.close()

    def _check_lengths(self, lines: list[str]) -> None:
        longest = max(lines, key=len, default="")
        if len(longest) == MAX_LINE_CHARS:
            raise self.error(
                self.lines_read + lines.index(longest) + 1,
                f"the line reaches the limit of {MAX_LINE_CHARS:,} characters.",
                "Check that this is the right file, and that it is text.",
            )
