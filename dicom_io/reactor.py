"""Takes over the reading of an accepted association from pynetdicom, which polls and copies.

pynetdicom gives an association two threads that each sleep a millisecond at a time: one reads the
socket and one serves requests. Here the first serves them itself, and both sleep until woken.
"""

import select
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from pynetdicom.association import Association

from dicom_io.connection import MAX_PDU

# Nothing wakes the socket's thread for what the other thread wants sent, such as a release. So it
# looks often for a while after handing that thread anything, and otherwise seldom.
_OFTEN, _SELDOM = 0.002, 0.1
_P_DATA, _HEADER = 4, 6
_ESTABLISHED, _CLOSED, _INVALID_PDU = "Sta6", "Evt17", "Evt19"


def stop_polling(association: Association) -> None:
    dul, dimse, news = association.dul, association.dimse, threading.Event()
    has_input, handed_at = dul._is_transport_event, time.monotonic()

    def await_news(block: bool = False) -> tuple[None, None]:
        news.wait(_SELDOM)
        news.clear()
        return None, None

    def await_input() -> bool:
        nonlocal handed_at
        if dul.to_user_queue.queue:
            handed_at = time.monotonic()
            news.set()
        if has_input():
            return True
        if dul.event_queue.empty():
            connection = dul.socket and dul.socket.socket
            wait = _OFTEN if time.monotonic() - handed_at < _SELDOM else _SELDOM
            with suppress(OSError, ValueError):  # a closed socket is noticed on the next turn
                select.select([connection] if connection else [], [], [], wait)
        return False

    dul._run_loop_delay = 0
    dul._is_transport_event = await_input  # type: ignore[method-assign]
    dimse.get_msg = await_news  # type: ignore[method-assign]


def divert_data(association: Association, take: Callable[[memoryview], bool]) -> None:
    """Hand `take` the body of each P-DATA-TF. It says if more of the message is to come."""
    dul, header = association.dul, bytearray()
    assert dul.socket is not None and dul.socket.socket is not None
    read_into, read_other = dul.socket.socket.recv_into, dul._read_pdu_data

    def read(size: int) -> bytearray:
        if size > 2 * MAX_PDU:
            raise OSError("the peer ignores the negotiated PDU size")
        buffer, filled = bytearray(size), len(header)
        buffer[:filled] = header
        header.clear()
        with memoryview(buffer) as view:
            while filled < size:
                if not (count := read_into(view[filled:])):
                    raise OSError("the peer has closed the connection")
                filled += count
        return buffer

    def read_pdus() -> None:
        try:
            while (start := read(_HEADER))[0] == _P_DATA:
                dul._idle_timer.restart()
                body = read(int.from_bytes(start[2:]))
                if dul.state_machine.current_state != _ESTABLISHED:
                    raise ValueError("data is out of turn")
                if not take(memoryview(body)):
                    return
        except OSError:
            dul.event_queue.put(_CLOSED)
        except (LookupError, ValueError, struct.error):
            dul.event_queue.put(_INVALID_PDU)
        else:
            header.extend(start)
            read_other()

    dul.socket.recv = read  # type: ignore[method-assign,assignment]
    dul._read_pdu_data = read_pdus  # type: ignore[method-assign]
