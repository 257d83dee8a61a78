"""Choose the files of /output that hold marks, and read each in the manifest's format."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from wardproof.schemas.ct.output_mapping import NoduleMapping
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run import results
from wardproof.tasks.nodules.run.detections import Answer
from wardproof.tasks.nodules.run.dicom import Given
from wardproof.tasks.nodules.run.mapped import mapped_marks
from wardproof.vendor_adapters.parsing import chosen, parse_json
from wardproof.vendor_adapters.sandbox.process import FileOutput

# Parsing takes many times a file's size, so output far beyond any honest answer is not read.
_BYTES_PER_SCAN = 4 * 2**20
_Reader = Callable[[bytes, str, Any, Given], Iterable[tuple[int | None, Answer]]]


@dataclass
class MarkReading:
    files: int
    answers: dict[int, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    stray: list[Cause] = field(default_factory=list)  # faults that are no one scan's

    def add(self, scan: int | None, answer: Answer) -> None:
        if scan is not None:
            self.answers[scan].append(answer)
        else:
            self.stray.append(answer if isinstance(answer, Cause) else Cause.UNKNOWN_SCAN)


def read_marks(output: FileOutput, given: Given) -> MarkReading:
    """A file that cannot be read is the fault of the scan that its path names, if it names one."""
    mapping = given.shard.manifest.output
    assert mapping is None or isinstance(mapping, NoduleMapping)
    files = {x: output.files[x] for x in sorted(output.files) if _wanted(x, mapping)}
    read: _Reader = _standard_marks if mapping is None else mapped_marks
    if mapping and mapping.format == "sr":
        from wardproof.tasks.nodules.run import sr  # highdicom is an extra, and slow to import

        files, read = {x: y for x, y in files.items() if not sr.is_other_object(y)}, sr.sr_marks
    reading = MarkReading(len(files))
    if sum(map(len, files.values())) > _BYTES_PER_SCAN * len(given.group):
        return MarkReading(len(files), stray=[Cause.OUTPUT_FLOOD])
    for name in output.special:
        reading.add(given.named(name) if _wanted(name, mapping) else None, Cause.SPECIAL_FILE)
    for name, data in files.items():
        try:
            for scan, answer in list(read(data, name, mapping, given)):
                reading.add(scan, answer)
        except VendorFault as fault:
            reading.add(given.named(name), fault.cause)
    if mapping and mapping.unlisted == "no_nodules" and files and not reading.stray:
        for scan in given.group.tolist():
            reading.answers.setdefault(scan, [[]])
    return reading


def _wanted(name: str, mapping: NoduleMapping | None) -> bool:
    if mapping is None:
        return chosen(name, None, "json", "xml")
    return chosen(name, mapping.files, "dcm" if mapping.format == "sr" else mapping.format)


def _standard_marks(
    data: bytes, path: str, mapping: None, given: Given
) -> Iterable[tuple[int | None, Answer]]:
    document = results.xml_document(data) if path.lower().endswith(".xml") else parse_json(data)
    return ((given.named(x), answer) for x, answer in results.standard_marks(document))
