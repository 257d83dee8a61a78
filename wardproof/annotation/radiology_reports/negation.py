"""Whether a sentence denies a finding.

The idea of cues with a reach is NegEx's (Chapman and others, J Biomed Inform 2001;34:301-310).
A doubt is no denial: "cannot be excluded" and "possible" leave a finding affirmed.
"""

import re

from wardproof.annotation.radiology_reports import cues

_CUE_BEFORE = re.compile(
    rf"\b(?:{cues.PSEUDO_NEGATIONS}"
    rf"|(?P<denial>{cues.DENIALS})(?: \w+ of)?(?: the following)?:?(?<![^\w:])"
    rf"|{cues.TERMINATORS})(?![\w-])|:|(?P<aside>(?:,| and) {cues.DESCRIPTORS}\b)"
)
_ANY_DENIAL = re.compile(rf"\b{cues.DENIALS}\b")
# In "no calcium within the nodule" there is a nodule.
_PRESUPPOSED = re.compile(
    r"\w (?:in|within|at|of|to|around|from|with|for) (?:the|this|these|that|those|known)"
    r"(?: (?!or |and |nor )[\w.-]+){0,7} ?$"
)
_PARENTHESES = re.compile(r"\([^()]*\)")
_PERSISTS = re.compile(r"\bbut (?:\w+ )?(?:persists?|remains?)\b")
_SEEN_BEFORE = re.compile(r"\b(?:that|which) (?:was|were) \w+(?: previously)?")
_OR = re.compile(r"\bn?or\b")
_DENIAL_AFTER = re.compile(rf"\b{cues.LINKING_WORDS}{cues.DENIALS_AFTER}\b")
_INTERRUPTION = re.compile(
    rf"\b(?:{cues.VERBS}|{cues.TERMINATORS}|{cues.DENIALS}|with|\w+ly(?= $)|almost)\b|:"
)
_ANSWER = re.compile(rf"[\w /,()]{{0,40}}?(?: ?[:?=]| -+) ?{cues.NEGATIVE_ANSWERS}\b(?P<rest>.*)")
_NOTHING_MORE = re.compile(r" ?(?:$|,|\w+ ?:)| (?:seen|identified|present|noted|significant$)")


def is_negated(before: str, finding: str, after: str) -> bool:
    """Return whether a sentence denies a finding.

    The three arguments are that sentence in lower case, cut at the finding.
    """
    before = _single_spaced(before)
    after = _single_spaced(after)
    if before.endswith(("non-", "non ")) or re.match(r"[ -]free\b(?! \w)", after):
        return True
    return (
        _denied_before(before, after) or _denied_after(after) or _denied_by_answer(finding, after)
    )


def _single_spaced(text: str) -> str:
    """Turn each run of white space into one space, even at either end."""
    return " ".join(f"^{text}$".split())[1:-1]


def _denied_before(before: str, after: str) -> bool:
    """Return whether a cue before the finding denies it, as in "no nodule".

    The last cue decides, and a denial reaches to the sentence's end.
    """
    if not _ANY_DENIAL.search(before):
        return False
    before = _PARENTHESES.sub("", before)
    denied_from = None
    for cue in _CUE_BEFORE.finditer(before):
        if cue["denial"]:
            denied_from = cue.end()
        elif not (cue["aside"] and _OR.search(before[cue.end() :] + after)):
            denied_from = None
    return denied_from is not None and not _PRESUPPOSED.search(before, denied_from)


def _denied_after(after: str) -> bool:
    """Return whether a cue after the finding denies it, as in "the nodule has resolved".

    The finding must be the subject, alone or in a list.
    """
    cue = _DENIAL_AFTER.search(after)
    if not cue or _PERSISTS.search(after):
        return False
    between = _SEEN_BEFORE.sub("", after[: cue.start()])
    alone_or_listed = "," not in between.rstrip(", ") or re.search(r"\b(?:and|or)\b", between)
    return bool(alone_or_listed) and not _INTERRUPTION.search(between)


def _denied_by_answer(finding: str, after: str) -> bool:
    """Return whether the finding is a form's heading, and its answer is no.

    So "Nodules: no suspicious nodules" denies them, and "Nodule: no calcium" does not.
    """
    answer = _ANSWER.match(after)
    if not answer:
        return False
    rest = answer["rest"]
    stem = finding.split()[-1][:5]
    names_it_again = stem in rest and not re.search(cues.PSEUDO_NEGATIONS, after)
    return names_it_again or bool(_NOTHING_MORE.match(rest))
