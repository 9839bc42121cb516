"""Makes Ctrl-C reach a running query.

Python runs a signal's handler only when DuckDB hands control back, and calls such as `execute` and
`materialize` do not until the query ends. But Python can announce the signal on a socket at once,
so a thread listens there and interrupts the statement.
"""

import _thread
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from minerule_sql.errors import MineRuleError

_RETRY_SECONDS = 0.05


@contextmanager
def stopped_by_ctrl_c(interrupt: Callable[[], None]) -> Iterator[None]:
    """Calls the program's own handler once the statement has stopped and cleaned up after itself.

    Python's default handler raises KeyboardInterrupt, and that of `asyncio.run` cancels its task.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pressed, finished, drained = threading.Event(), threading.Event(), threading.Event()
    listener, announcer = socket.socketpair()
    heard = bytearray()
    # Taken back at the end. A thread that closed the connection as Python exits would abort it.
    lent = [interrupt]

    def listen() -> None:
        try:
            while numbers := listener.recv(64):
                heard.extend(numbers)
                while signal.SIGINT in numbers and not finished.is_set():
                    lent[0]()  # again and again: DuckDB forgets an interrupt between two queries
                    finished.wait(_RETRY_SECONDS)
        finally:
            listener.close()
            drained.set()

    def first_press(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second one does not wait

    listener.setblocking(True)  # whatever socket.setdefaulttimeout says
    announcer.setblocking(False)
    _thread.start_new_thread(listen, ())  # Thread.start would wait, longer than a small query takes
    signal.signal(signal.SIGINT, first_press)
    earlier_socket = signal.set_wakeup_fd(announcer.fileno())
    failure = None
    try:
        yield
    except (MineRuleError, RuntimeError) as error:  # DuckDB makes a second press a RuntimeError
        if not pressed.is_set():
            raise
        failure = error
    finally:
        finished.set()
        signal.set_wakeup_fd(earlier_socket)
        signal.signal(signal.SIGINT, handler)
        with announcer:
            announcer.shutdown(socket.SHUT_WR)  # a forked child may hold it open
        drained.wait()
        lent.clear()
        if heard and earlier_socket >= 0:
            _pass_on(heard, earlier_socket)
    if pressed.is_set():
        handler(signal.SIGINT, None)
    if failure:
        raise failure


def _pass_on(signals: bytearray, descriptor: int) -> None:
    """An event loop learns of its signals, such as SIGTERM, only from its own socket."""
    with suppress(OSError), socket.socket(fileno=socket.dup(descriptor)) as theirs:
        theirs.setblocking(False)
        theirs.send(signals)
