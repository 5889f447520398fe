"""The progress bar of a long fit."""

import sys
from threading import RLock
from time import monotonic
from typing import Any

_DELAY_SECONDS = 2.0
_STEP_COUNT = 1000
_LOCK = RLock()


class ProgressBar:
    """The core's progress callback. tqdm is imported only when the bar is first shown."""

    def __init__(self, is_forced: bool) -> None:
        self._is_forced = is_forced
        self._show_time = monotonic() + _DELAY_SECONDS
        self._is_pending = True
        self._bar: Any = None
        if is_forced:
            self._open_bar()

    def __call__(self, completed_fraction: float) -> None:
        if self._is_pending and monotonic() >= self._show_time:
            self._open_bar()
        if self._bar is not None:
            self._bar.update(round(completed_fraction * _STEP_COUNT) - self._bar.n)

    def close_bar(self, is_complete: bool) -> None:
        if self._bar is not None:
            if is_complete:
                self(1.0)
            self._bar.close()

    def _open_bar(self) -> None:
        self._is_pending = False
        if not _can_draw(self._is_forced):
            return
        from tqdm.auto import tqdm

        class Bar(tqdm):  # type: ignore[misc]
            monitor_interval = 0  # Otherwise tqdm starts a thread that outlives the fit.

        # tqdm's default lock is a multiprocessing one, whose creation fixes the start method.
        Bar.set_lock(_LOCK)
        self._bar = Bar(
            desc="Fitting",
            total=_STEP_COUNT,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            disable=False,
            leave=self._is_forced,
        )


def _can_draw(is_forced: bool) -> bool:
    """`sys.stderr` may be None, closed, or an object that has only `write`."""
    stream = sys.stderr
    if stream is None or getattr(stream, "closed", False):
        return False
    is_terminal = hasattr(stream, "isatty") and stream.isatty()
    return is_forced or is_terminal or "ipykernel" in sys.modules
