"""Answers C-STORE and C-ECHO (PS3.7, 9.3) on an association that pynetdicom has accepted.

pynetdicom builds and validates five data sets for each instance, which takes as long as storing it.
"""

import struct
from collections.abc import Callable
from io import BytesIO

from pydicom.filereader import data_element_generator
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, PYNETDICOM_IMPLEMENTATION_VERSION
from pynetdicom.association import Association

from dicom_io.storage import SUCCESS, Receipt

# Elements of the command set, whose group is 0000.
_CLASS, _FIELD, _MESSAGE, _ANSWERING, _PRIORITY = 0x0002, 0x0100, 0x0110, 0x0120, 0x0700
_DATA_SET_TYPE, _STATUS, _COMMENT, _INSTANCE = 0x0800, 0x0900, 0x0902, 0x1000
_STORE, _ECHO, _RESPONSE = 0x0001, 0x0030, 0x8000
_NO_DATA_SET, _HIGH_PRIORITY = 0x0101, 1
# Bits of a fragment's first byte.
_COMMAND, _LAST = 1, 2
_LONGEST_COMMAND = 1 << 16

Command = dict[int, bytes]


class Responder:
    """`store` gets each instance as a file, or None if it outgrew `limit`, and if it is urgent."""

    def __init__(
        self, association: Association, limit: int, store: Callable[[bytes | None, bool], Receipt]
    ) -> None:
        self._association, self._limit, self._store = association, limit, store
        self._command: Command = {}
        self._parts: list[memoryview] = []
        self._size = 0

    def take(self, items: memoryview) -> bool:
        """Whether, after these presentation data values, a message is still unfinished."""
        while items:
            length, context, flags = struct.unpack_from(">LBB", items)
            if not 2 <= length <= len(items) - 4:
                raise ValueError("a fragment does not fit its PDU")
            self._add(context, flags, items[6 : 4 + length])
            items = items[4 + length :]
        return bool(self._command or self._size)

    def _add(self, context: int, flags: int, fragment: memoryview) -> None:
        syntax = self._association._accepted_cx[context].transfer_syntax[0]
        self._size += len(fragment)
        if bool(flags & _COMMAND) == bool(self._command):
            raise ValueError("a fragment is out of turn")
        if self._size > (self._limit if self._command else _LONGEST_COMMAND):
            self._parts.clear()
        else:
            self._parts.append(fragment)
        if not flags & _LAST:
            return
        parts, self._parts, self._size = self._parts, [], 0
        if command := self._command:
            self._command = {}
            content = b"".join([file_meta(command, syntax), *parts]) if parts else None
            urgent = command.get(_PRIORITY) == _short(_HIGH_PRIORITY)
            self._respond(context, command, self._store(content, urgent))
            return
        elements = data_element_generator(BytesIO(b"".join(parts)), True, True)
        command = {int(element.tag): element.value or b"" for element in elements}
        kind = _number(command[_FIELD]), _number(command[_DATA_SET_TYPE]) != _NO_DATA_SET
        if kind == (_STORE, True):
            self._command = command
        elif kind == (_ECHO, False):
            self._respond(context, command, Receipt(SUCCESS))
        else:
            raise ValueError("the request is of a service that is not offered")

    def _respond(self, context: int, request: Command, receipt: Receipt) -> None:
        response = {
            _CLASS: request.get(_CLASS),
            _FIELD: _short(_number(request[_FIELD]) | _RESPONSE),
            _ANSWERING: request[_MESSAGE],
            _DATA_SET_TYPE: _short(_NO_DATA_SET),
            _STATUS: _short(receipt.status),
            _COMMENT: _even(receipt.comment.encode("ascii", "replace"), b" "),
            _INSTANCE: request.get(_INSTANCE),
        }
        body = b"".join(struct.pack("<HHL", 0, e, len(v)) + v for e, v in response.items() if v)
        body = struct.pack("<HHLL", 0, 0, 4, len(body)) + body
        room = max((self._association.requestor.maximum_length or _LONGEST_COMMAND) - 6, 2)
        assert self._association.dul.socket is not None
        for start in range(0, len(body), room):
            part, flags = body[start : start + room], _COMMAND | _LAST * (start + room >= len(body))
            header = struct.pack(">BxLLBB", 4, len(part) + 6, len(part) + 2, context, flags)
            self._association.dul.socket.send(header + part)


def file_meta(command: Command, syntax: str) -> bytes:
    """The preamble and group 0002 (PS3.10, 7.1)."""
    uids = {
        0x02: command.get(_CLASS, b""),
        0x03: command.get(_INSTANCE, b""),
        0x10: syntax.encode(),
        0x12: PYNETDICOM_IMPLEMENTATION_UID.encode(),
    }
    elements = [(e, b"UI", _even(uid[:64].strip(b"\0 "), b"\0")) for e, uid in uids.items()]
    elements.append((0x13, b"SH", _even(PYNETDICOM_IMPLEMENTATION_VERSION.encode(), b" ")))
    body = struct.pack("<HH2sxxL2s", 2, 1, b"OB", 2, b"\0\1") + b"".join(
        struct.pack("<HH2sH", 2, element, vr, len(value)) + value for element, vr, value in elements
    )
    return struct.pack("<128x4sHH2sHL", b"DICM", 2, 0, b"UL", 4, len(body)) + body


def _short(number: int) -> bytes:
    return number.to_bytes(2, "little")


def _number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _even(value: bytes, padding: bytes) -> bytes:
    return value + padding * (len(value) % 2)
