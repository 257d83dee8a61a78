"""Whether a sentence denies a finding.

The idea of cues with a reach is NegEx's (Chapman and others, J Biomed Inform 2001;34:301-310).
A doubt is no denial: "cannot be excluded" and "possible" leave a finding affirmed.
"""

import re

from wardproof.annotation.radiology_reports import cues

_BEFORE = re.compile(
    rf"\b(?:{cues.FEINTS}|(?P<denial>{cues.DENIALS})(?: \w+ of)?(?: the following)?:?(?<![^\w:])"
    rf"|{cues.TURNS})(?![\w-])|:|(?P<aside>(?:,| and) {cues.DESCRIBED}\b)"
)
_ANY_DENIAL = re.compile(rf"\b{cues.DENIALS}\b")
# In "no calcium within the nodule" there is a nodule.
_GIVEN = re.compile(
    r"\w (?:in|within|at|of|to|around|from|with|for) (?:the|this|these|that|those|known)"
    r"(?: (?!or |and |nor )[\w.-]+){0,7} ?$"
)
_CLOSED = re.compile(r"\([^()]*\)")
_STILL = re.compile(r"\bbut (?:\w+ )?(?:persists?|remains?)\b")
_SEEN_BEFORE = re.compile(r"\b(?:that|which) (?:was|were) \w+(?: previously)?")
_OR = re.compile(r"\bn?or\b")
_GONE = re.compile(rf"\b{cues.LINKS}{cues.GONE}\b")
_INTERRUPTION = re.compile(
    rf"\b(?:{cues.VERBS}|{cues.TURNS}|{cues.DENIALS}|with|\w+ly(?= $)|almost)\b|:"
)
_ANSWER = re.compile(rf"[\w /,()]{{0,40}}?(?: ?[:?=]| -+) ?{cues.NONE}\b(?P<rest>.*)")
_NOTHING_MORE = re.compile(r" ?(?:$|,|\w+ ?:)| (?:seen|identified|present|noted|significant$)")


def negated(before: str, finding: str, after: str) -> bool:
    """The three are one sentence in lower case, cut at the finding."""
    before, after = _spaced(before), _spaced(after)
    if before.endswith(("non-", "non ")) or re.match(r"[ -]free\b(?! \w)", after):
        return True
    return _denied_before(before, after) or _gone(after) or _answered(finding, after)


def _spaced(text: str) -> str:
    return " ".join(f"^{text}$".split())[1:-1]


def _denied_before(before: str, after: str) -> bool:
    """The last cue decides, and a denial reaches to the sentence's end."""
    if not _ANY_DENIAL.search(before):
        return False
    before, reach = _CLOSED.sub("", before), None
    for cue in _BEFORE.finditer(before):
        if cue["denial"]:
            reach = cue.end()
        elif not (cue["aside"] and _OR.search(before[cue.end() :] + after)):
            reach = None
    return reach is not None and not _GIVEN.search(before, reach)


def _gone(after: str) -> bool:
    """The finding must be the subject, alone or in a list."""
    if not (cue := _GONE.search(after)) or _STILL.search(after):
        return False
    between = _SEEN_BEFORE.sub("", after[: cue.start()])
    listed = "," not in between.rstrip(", ") or re.search(r"\b(?:and|or)\b", between)
    return bool(listed) and not _INTERRUPTION.search(between)


def _answered(finding: str, after: str) -> bool:
    """So "Nodules: no suspicious nodules" denies them, and "Nodule: no calcium" does not."""
    if not (answer := _ANSWER.match(after)):
        return False
    rest = answer["rest"]
    again = finding.split()[-1][:5] in rest and not re.search(cues.FEINTS, after)
    return again or bool(_NOTHING_MORE.match(rest))
