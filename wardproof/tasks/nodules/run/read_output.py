"""Choose the files of /output that hold marks, and read each in the manifest's format."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from wardproof.schemas.ct.output_mapping import NoduleMapping
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run import results
from wardproof.tasks.nodules.run.detections import Answer
from wardproof.tasks.nodules.run.dicom import ScanBatch
from wardproof.tasks.nodules.run.mapped import mapped_marks
from wardproof.vendor_adapters.parsing import is_selected_file, parse_json
from wardproof.vendor_adapters.sandbox.process import FileOutput

# Parsing takes many times a file's size, so output far beyond any honest answer is not read.
_BYTES_PER_SCAN = 4 * 2**20
_Reader = Callable[[bytes, str, Any, ScanBatch], Iterable[tuple[int | None, Answer]]]


@dataclass
class ParsedOutput:
    """What one container wrote: how many files were read, and the answers for each scan."""

    files: int
    answers: dict[int, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    stray: list[Cause] = field(default_factory=list)  # faults that are no one scan's

    def add(self, scan: int | None, answer: Answer) -> None:
        """Add an answer for a scan, or a stray fault if the scan is not known."""
        if scan is not None:
            self.answers[scan].append(answer)
        else:
            self.stray.append(answer if isinstance(answer, Cause) else Cause.UNKNOWN_SCAN)


def read_marks(output: FileOutput, batch: ScanBatch) -> ParsedOutput:
    """Read the marks in a container's output files.

    A file that cannot be read is the fault of the scan that its path names, if it names one.
    """
    mapping = batch.shard.manifest.output
    assert mapping is None or isinstance(mapping, NoduleMapping)
    files = {name: output.files[name] for name in sorted(output.files) if _is_wanted(name, mapping)}
    read: _Reader = _standard_marks if mapping is None else mapped_marks
    if mapping and mapping.format == "sr":
        from wardproof.tasks.nodules.run import sr  # highdicom is an extra, and slow to import

        files = {name: data for name, data in files.items() if not sr.is_other_object(data)}
        read = sr.sr_marks
    if sum(map(len, files.values())) > _BYTES_PER_SCAN * len(batch.scans):
        return ParsedOutput(len(files), stray=[Cause.OUTPUT_FLOOD])

    parsed = ParsedOutput(len(files))
    for name in output.special:
        scan = batch.scan_named_in(name) if _is_wanted(name, mapping) else None
        parsed.add(scan, Cause.SPECIAL_FILE)
    for name, data in files.items():
        try:
            # The whole file is read first, so that one with a fault adds no answer.
            for scan, answer in list(read(data, name, mapping, batch)):
                parsed.add(scan, answer)
        except VendorFault as fault:
            parsed.add(batch.scan_named_in(name), fault.cause)
    if mapping and mapping.unlisted == "no_nodules" and files and not parsed.stray:
        for scan in batch.scans.tolist():
            parsed.answers.setdefault(scan, [[]])
    return parsed


def _is_wanted(name: str, mapping: NoduleMapping | None) -> bool:
    if mapping is None:
        return is_selected_file(name, None, "json", "xml")
    return is_selected_file(
        name, mapping.files, "dcm" if mapping.format == "sr" else mapping.format
    )


def _standard_marks(
    data: bytes, path: str, mapping: None, batch: ScanBatch
) -> Iterable[tuple[int | None, Answer]]:
    document = results.xml_document(data) if path.lower().endswith(".xml") else parse_json(data)
    return (
        (batch.scan_named_in(scan_id), answer)
        for scan_id, answer in results.standard_marks(document)
    )
