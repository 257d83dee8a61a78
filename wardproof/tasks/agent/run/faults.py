"""What each fault means for an agent, and how its vendor can mend it."""

from wardproof.schemas.faults import EXPLANATIONS, Cause, Explanations

AGENT_EXPLANATIONS: Explanations = {
    **EXPLANATIONS,
    Cause.OUTPUT_FLOOD: ("It flooded its output", "Keep a reply under 4 MB, and log less."),
    Cause.DISK_FULL: ("It filled its disk space", "Write less to /tmp."),
    Cause.READ_ONLY: ("It tried to write to the read-only file system", "Write only to /tmp."),
    Cause.NO_OUTPUT: (
        "It exited without replying",
        "Reply to each line of standard input until that closes.",
    ),
    Cause.MALFORMED_OUTPUT: (
        "Its output did not follow the contract",
        'Reply to a step with one line, {"actions": [...]}, and log to standard error only.',
    ),
    Cause.TOO_FEW_ROWS: ("It gave too few actions", "Give one for each observation, in order."),
    Cause.TOO_MANY_ROWS: ("It gave too many actions", "Give one for each observation, in order."),
    Cause.INVALID_ACTION: (
        "It gave an action that is not known",
        "Give an object, with the listed words as its types and true or false as suspect_sepsis.",
    ),
    Cause.INCOMPLETE_ACTION: (
        "It gave an action that lacked a field",
        "Give action_type, with lab_type for request_lab and treatment_type for request_treatment.",
    ),
    Cause.UNKNOWN_FIELD: (
        "It gave an action with a field that is not known",
        "Check the fields' spelling, and put anything of its own under metadata.",
    ),
    Cause.BAD_PROBABILITIES: (
        "It gave probabilities that could not be used",
        "Give them by treatment, adding up to 1, and above 0 for the treatment chosen.",
    ),
}
