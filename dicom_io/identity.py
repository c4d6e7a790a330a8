"""Where an instance belongs: the few attributes that are read on receipt."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, config, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.uid import DeflatedExplicitVRLittleEndian, ImplicitVRLittleEndian

from dicom_io.unsuitable import InstanceTooLargeError

# By default pydicom checks each value that it reads, only to warn.
config.settings.reading_validation_mode = config.IGNORE
MAX_INSTANCE_BYTES = 1 << 30
_KEYWORDS = [
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "StudyInstanceUID",
    "AccessionNumber",
    "PatientID",
    "Modality",
    "SeriesNumber",
]


class NotDicomError(Exception):
    """The bytes are not a DICOM instance that says which series it belongs to."""


@dataclass(frozen=True)
class Identity:
    """`header` holds these attributes and any others that were asked for."""

    study_uid: str
    series_uid: str
    instance_uid: str
    accession_number: str = ""
    patient_id: str = ""
    modality: str = ""
    series_number: str = ""
    header: Dataset = field(default_factory=Dataset)


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute as printable text; empty if it is absent or malformed."""
    try:
        value = dataset.get(keyword)
        words = "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
    except Exception:  # pydicom raises nearly anything on damaged bytes
        return ""
    return "" if value is None else "".join(filter(str.isprintable, words)).strip()


def read_identity(
    file: BinaryIO, also: Iterable[str] = (), limit: int = MAX_INSTANCE_BYTES
) -> Identity:
    _check_inflated_size(file, limit)
    try:
        tags = [*_KEYWORDS, "SOPClassUID", *also]
        header = dcmread(file, stop_before_pixels=True, specific_tags=list(tags), force=True)
    except Exception as error:  # pydicom raises nearly anything on damaged bytes
        raise NotDicomError from error
    instance, series, study, accession, patient, modality, number = (
        text(header, keyword)[:128] for keyword in _KEYWORDS
    )
    if not (instance and series and study):
        raise NotDicomError
    return Identity(study, series, instance, accession, patient, modality, number, header)


def read_instance(path: Path) -> Dataset:
    """A file with or without its preamble. Pixels are read when they are first used."""
    with path.open("rb") as file:
        _check_inflated_size(file, MAX_INSTANCE_BYTES)
    dataset = dcmread(path, defer_size=4096, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    return dataset


def _check_inflated_size(file: BinaryIO, limit: int) -> None:
    """pydicom inflates a deflated instance whole, and a megabyte can hold a gigabyte."""
    deflated = DeflatedExplicitVRLittleEndian.encode() in file.read(4096)
    file.seek(0)
    if not deflated:
        return
    size, inflater = 0, zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        read_preamble(file, force=True)
        read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        while size <= limit and not inflater.eof and (chunk := file.read(4096)):
            size += len(inflater.decompress(chunk))
    except Exception:  # noqa: S110  the parser that follows meets the same damage
        pass
    file.seek(0)
    if size > limit:
        raise InstanceTooLargeError(limit)
