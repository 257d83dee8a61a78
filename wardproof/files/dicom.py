"""Parse DICOM within limits, since pydicom has none. Passing a limit raises ValueError."""

import io
from collections.abc import Callable

from pydicom import FileDataset, uid
from pydicom.filereader import read_dataset, read_partial
from pydicom.tag import BaseTag

MAX_READS = 200_000  # an element takes two or three, and a CT image has some hundreds
_FILE_META_OFFSET = 132  # after the preamble and "DICM"


class _ReadLimitedFile(io.BytesIO):
    """A file in memory that allows `MAX_READS` reads, which bounds the number of elements.

    An empty item takes 8 bytes in the file, and a hundred times that in memory.
    """

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise ValueError
        return super().read(size)


def is_deflated(data: bytes) -> bool:
    """Return whether the file has the deflated transfer syntax, wherever its header says so.

    pydicom would inflate such a file with no limit.
    """
    deflated_syntax = uid.DeflatedExplicitVRLittleEndian
    if deflated_syntax.encode() not in data:
        return False
    file = _ReadLimitedFile(data)
    file.seek(_FILE_META_OFFSET)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    return bool(meta.get("TransferSyntaxUID") == deflated_syntax)


def parse(data: bytes, stop_when: Callable[[BaseTag, str | None, int], bool]) -> FileDataset:
    """Parse a DICOM file up to the first element for which `stop_when` is true.

    `stop_when` gets each top-level element's tag, VR and length before its value is read.
    """
    return read_partial(_ReadLimitedFile(data), stop_when)
