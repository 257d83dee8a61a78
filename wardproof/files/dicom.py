"""Parse DICOM within limits, which pydicom has none of. Beyond one, it raises ValueError."""

import io
from collections.abc import Callable

from pydicom import FileDataset, uid
from pydicom.filereader import read_dataset, read_partial
from pydicom.tag import BaseTag

MOST_READS = 200_000  # an element takes two or three, and a CT image has some hundreds
_META = 132


class _Counted(io.BytesIO):
    """An empty item is 8 bytes in the file, and a hundred times that in memory."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MOST_READS:
            raise ValueError
        return super().read(size)


def is_deflated(data: bytes) -> bool:
    """pydicom would inflate such a file with no limit, wherever in the header it says so."""
    name = uid.DeflatedExplicitVRLittleEndian
    if name.encode() not in data:
        return False
    (file := _Counted(data)).seek(_META)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    return bool(meta.get("TransferSyntaxUID") == name)


def parse(data: bytes, stop_when: Callable[[BaseTag, str | None, int], bool]) -> FileDataset:
    """`stop_when` is told each outermost element's tag, VR and length before that is read."""
    return read_partial(_Counted(data), stop_when)
