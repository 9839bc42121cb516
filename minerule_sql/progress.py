"""A line that tells how far a long mining statement has come."""

import sys
import threading
import time
from typing import Self

_QUIET_SECONDS = 1.5
_REFRESH_SECONDS = 0.2


class Progress:
    """Stands around one statement. A quick one shows nothing, and never imports rich.

    With `enabled` None, it shows on a terminal and in a notebook, but not in a pipe.
    """

    def __init__(self, enabled: bool | None) -> None:
        self._enabled = (_on_terminal() or _in_notebook()) if enabled is None else enabled
        self._state = "reading the source"
        self._started = 0.0
        self._finished = threading.Event()
        self._painting = threading.Lock()

    def __enter__(self) -> Self:
        if self._enabled:
            self._started = time.monotonic()
            self._finished.clear()
            # A thread, because the caller may be inside one query for the whole run.
            threading.Thread(target=self._paint_if_slow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        with self._painting:  # the line is gone before the result is printed
            pass

    def update(self, state: str) -> None:
        self._state = state

    def _line(self) -> str:
        return f"Mining: {self._state} ({time.monotonic() - self._started:.0f} s)"

    def _paint_if_slow(self) -> None:
        self._finished.wait(_QUIET_SECONDS)
        with self._painting:
            if not self._finished.is_set():
                self._paint()

    def _paint(self) -> None:
        if _in_notebook():
            self._paint_in_notebook()
        elif _on_terminal():
            self._paint_on_terminal()
        else:
            self._write_to_log()

    def _paint_on_terminal(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        spinner = Spinner("dots", self._line())
        console = Console(stderr=True)
        with Live(
            spinner, console=console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            while not self._finished.wait(_REFRESH_SECONDS):
                spinner.update(text=self._line())
                live.refresh()

    def _paint_in_notebook(self) -> None:
        # rich would need ipywidgets here; a display that is updated needs nothing.
        display = sys.modules["IPython.display"].display
        handle = display({"text/plain": self._line()}, raw=True, display_id=True)
        while not self._finished.wait(_REFRESH_SECONDS):
            handle.update({"text/plain": self._line()}, raw=True)
        handle.update({"text/plain": ""}, raw=True)

    def _write_to_log(self) -> None:
        """Progress was asked for where nothing can be redrawn: one line for each change."""
        written = None
        while True:
            if written != self._state:
                written = self._state
                print(self._line(), file=sys.stderr, flush=True)
            if self._finished.wait(_REFRESH_SECONDS):
                return


def _on_terminal() -> bool:
    return sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
