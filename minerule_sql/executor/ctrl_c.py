"""Makes Ctrl-C reach a running query.

Python runs a signal's handler only when DuckDB hands control back, and calls such as `execute` and
`materialize` do not until the query ends. But Python can announce the signal on a socket at once,
so a thread listens there and interrupts the statement.
"""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from minerule_sql.errors import MineRuleError

_RETRY_SECONDS = 0.05


@contextmanager
def stopped_by_ctrl_c(interrupt: Callable[[], None]) -> Iterator[None]:
    """Raises KeyboardInterrupt once the statement has stopped and cleaned up after itself."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    pressed, finished = threading.Event(), threading.Event()
    listener, announcer = socket.socketpair()

    def listen() -> None:
        while numbers := listener.recv(64):
            if signal.SIGINT in numbers:
                pressed.set()
                while not finished.is_set():  # DuckDB forgets an interrupt between two queries
                    interrupt()
                    finished.wait(_RETRY_SECONDS)

    def first_press(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one does not wait

    announcer.setblocking(False)
    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    earlier_socket = signal.set_wakeup_fd(announcer.fileno())
    earlier_handler = signal.signal(signal.SIGINT, first_press)
    try:
        yield
    except (MineRuleError, RuntimeError):  # DuckDB reports a second press as a RuntimeError
        if not pressed.is_set():
            raise
    finally:
        signal.signal(signal.SIGINT, earlier_handler)
        signal.set_wakeup_fd(earlier_socket)
        finished.set()
        announcer.close()
        thread.join()
        listener.close()
    if pressed.is_set():
        raise KeyboardInterrupt
