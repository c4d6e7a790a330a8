"""The listener's own C-STORE and C-ECHO, against pynetdicom as the sender."""

import struct
import threading
from io import BytesIO
from socketserver import BaseServer

import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage
from pynetdicom import AE
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta
from pynetdicom.sop_class import Verification

from dicom_io.listener import Listener
from dicom_io.peers import Sender
from dicom_io.storage import CannotStoreError
from tests.support.instances import small
from tests.support.servers import free_port, wait_for

STORAGE = 1  # the presentation context's id


class Shelf:
    max_bytes = 1 << 20

    def __init__(self):
        self.files, self.failure, self.port = [], None, free_port()

    def store(self, content, origin, urgent=False):
        if self.failure:
            raise self.failure
        self.files.append((content, urgent))

    def release(self, origin):
        pass

    def count_refusal(self, cause):
        pass

    def associate(self, **options):
        self.files, self.failure, entity = [], None, AE()
        entity.add_requested_context(MRImageStorage, ExplicitVRLittleEndian)
        entity.add_requested_context(Verification)
        return entity.associate("127.0.0.1", self.port, **options)


@pytest.fixture(scope="module")
def shelf():
    shelf = Shelf()
    listener = Listener("NODE", [Sender.parse("*@127.0.0.1")], shelf, 8)
    server = listener.bind("127.0.0.1", shelf.port, None)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield shelf
    BaseServer.shutdown(server)
    server.server_close()


def pdu(*fragments, context=STORAGE):
    items = b"".join(struct.pack(">LB", len(one) + 1, context) + one for one in fragments)
    return struct.pack(">BxL", 4, len(items)) + items


def fragments_of(instance, size):
    request, message = C_STORE(), C_STORE_RQ()
    request.MessageID, request.Priority = 7, 2
    request.AffectedSOPClassUID = instance.SOPClassUID
    request.AffectedSOPInstanceUID = instance.SOPInstanceUID
    request.DataSet = BytesIO(encode(instance, False, True))
    message.primitive_to_message(request)
    return [p.presentation_data_value_list[0][1] for p in message.encode_msg(STORAGE, size)]


@pytest.mark.parametrize("uid", ["1.2.3", "1.2.34"])
def test_the_file_is_the_one_that_pynetdicom_would_write(uid, shelf):
    (instance,), association = small(1, SOPInstanceUID=uid), shelf.associate(max_pdu=40)
    assert association.send_c_echo().Status == 0
    assert association.send_c_store(instance, priority=1).Status == 0
    association.release()
    meta = create_file_meta(
        sop_class_uid=MRImageStorage, sop_instance_uid=uid, transfer_syntax=ExplicitVRLittleEndian
    )
    file = bytes(128) + b"DICM" + encode_file_meta(meta) + encode(instance, False, True)
    assert shelf.files == [(file, True)]


@settings(max_examples=15)
@given(st.integers(8, 3000), st.integers(1, 40))
def test_a_message_may_be_cut_and_packed_in_any_way(shelf, size, per_pdu):
    (instance,), association = small(1), shelf.associate()
    fragments = 2 * fragments_of(instance, size)
    for start in range(0, len(fragments), per_pdu):
        association.dul.socket.send(pdu(*fragments[start : start + per_pdu]))
    wait_for(lambda: len(shelf.files) == 2, every=0.01)
    association.abort()
    assert [pydicom.dcmread(BytesIO(file)) for file, _ in shelf.files] == [instance] * 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda command, data: pdu(data),
        lambda command, data: pdu(command, command, data),
        lambda command, data: pdu(command, data, context=99),
        lambda command, data: pdu(b"\x03" + b"\xff" * 40, data),
        lambda command, data: pdu(command) + pdu(data)[:6] + b"\x7f" + pdu(data)[7:],
        lambda command, data: pdu(command.replace(b"\1\2\0\0\0\1\0", b"\1\2\0\0\0\x20\0"), data),
    ],
    ids=["no command", "two commands", "no such context", "noise", "too long", "C-FIND"],
)
def test_a_broken_message_ends_the_association_and_stores_nothing(damage, shelf):
    association = shelf.associate()
    association.dul.socket.send(damage(*fragments_of(small(1)[0], 0)))
    wait_for(lambda: association.is_aborted, every=0.01)
    assert not shelf.files


def test_a_failure_is_answered_and_the_association_goes_on(shelf):
    (instance,), association = small(1), shelf.associate()
    shelf.failure = CannotStoreError("the disk is full")
    refusal = association.send_c_store(instance)
    assert (refusal.Status, refusal.ErrorComment) == (0xA700, "the disk is full")
    shelf.failure = KeyError("Doe^Jane")
    refusal = association.send_c_store(instance)
    assert refusal.Status == 0xC211 and "Doe" not in refusal.ErrorComment
    shelf.failure = None
    assert association.send_c_store(instance).Status == 0
    association.release()
