"""Progress bars on stderr. Off a terminal they stay silent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich import progress

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.values.stream import Block
from lullwatch_host.display.terminal import console
from lullwatch_train.progress import Advance


class ProgressBars:
    def __init__(self, display: progress.Progress) -> None:
        self._display = display

    def __call__(self, stage: str, total: int | None) -> Advance:
        return partial(self._display.advance, self._display.add_task(stage, total=total))

    def transfer(self, stage: str) -> Callable[[int, int], None]:
        """Gives the call that reports how much is done, and of what total."""
        task = self._display.add_task(stage, total=None)
        return lambda done, total: self._display.update(task, completed=done, total=total)

    def over(self, listening: Listening, stage: str, duration_s: float | None) -> Iterator[Block]:
        """The source's blocks, for `duration_s` or to its end."""
        opened = listening.opened
        total_s = min(filter(None, (duration_s, opened.source.duration_s)), default=None)
        task = self._display.add_task(stage, total=total_s)
        for block in listening.blocks(duration_s):
            done_s = block.end_slot * listening.band.slot_ms / 1000
            share = opened.share_read() if opened.share_read and not total_s else None
            self._display.update(
                task,
                completed=done_s,
                total=done_s / share if share else None,
                description=f"{stage}: {done_s:.0f} s",
            )
            yield block
        self._display.remove_task(task)


@contextmanager
def bars() -> Iterator[ProgressBars]:
    screen = console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=not screen.is_terminal,
    ) as display:
        yield ProgressBars(display)
