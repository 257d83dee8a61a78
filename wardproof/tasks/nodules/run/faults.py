"""What each fault means for a nodule detector, and how its vendor can mend it."""

from wardproof.schemas.faults import EXPLANATIONS, Cause, Explanations

SCAN_EXPLANATIONS: Explanations = {
    **EXPLANATIONS,
    Cause.TIMED_OUT: (
        "It hung or ran out of time",
        "Look for an endless loop, or ask the operator to raise the limit `stall`.",
    ),
    Cause.NO_OUTPUT: (
        "It exited without giving any answer",
        "Write to /output, and check that the manifest's output matches what is written.",
    ),
    Cause.MALFORMED_OUTPUT: (
        "Its output did not follow the contract",
        "Compare it with the published schema, or with the manifest's output.",
    ),
    Cause.DECLINED: ("It said that it could not process a scan", "Read its log."),
    Cause.BAD_MARK: (
        "It gave a mark whose position or size could not be used",
        "Give three numbers for a centre, and a size of 0 to 500 mm or none.",
    ),
    Cause.MARK_OUTSIDE: (
        "It marked a place outside the scan",
        "Give DICOM patient coordinates in millimetres, or set output.coordinates.",
    ),
    Cause.TOO_MANY_MARKS: ("It gave too many marks", "Give at most 1,000 on a scan."),
    Cause.SCORE_NOT_A_NUMBER: (
        "It gave a score that was NaN, missing or not a number",
        "Give every mark a score, or give none and remove `threshold` from the manifest.",
    ),
    Cause.SCORE_OUT_OF_RANGE: (
        "It gave a score outside its scale",
        "Give a score from 0 to 1, or declare `scale` in the manifest.",
    ),
    Cause.UNKNOWN_WORD: (
        "It gave a composition or lobe that is not known",
        "Use the standard words, or translate its own under output.words.",
    ),
    Cause.UNKNOWN_IMAGE: (
        "It placed a mark on an image or in a frame of reference that the scan does not have",
        "Refer to the UIDs of the files in /input.",
    ),
    Cause.UNKNOWN_FINDING: (
        "It reported a finding whose code is not known",
        "Use a code for a nodule, or say under output.words whether its own code is one.",
    ),
    Cause.MISSING_SCAN: (
        "It left scans out of its output",
        "Answer for every scan, even one with no nodule, or set output.unlisted.",
    ),
    Cause.UNKNOWN_SCAN: (
        "It answered for unknown scans, which was ignored",
        "Name a scan by its folder in /input, or by its series UID.",
    ),
    Cause.REPEATED_SCAN: (
        "It gave a scan two answers that differ",
        "Put all of a scan's marks in one answer, in one file.",
    ),
    Cause.GIVEN_UP: (
        "It failed so often that the remaining scans were given up",
        "Mend the other faults first.",
    ),
}
