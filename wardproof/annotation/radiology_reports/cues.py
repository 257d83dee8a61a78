"""The English words that deny a finding, that only seem to, and that end a denial's reach."""


def _any(*patterns: str) -> str:
    """Return a regular expression that matches any of these."""
    return f"(?:{'|'.join(patterns)})"


_CHANGE = _any(
    *("changes?", "changed", "increased?", "decreased?", "growth", "grown", "enlargement"),
    *("progression", "improvement", "worsening", "difference", "reduction"),
)
_SEEN = _any(
    *("seen", "identified", "present", "visuali[sz]ed", "visible", "demonstrated", "detected"),
    *("noted", "evident", "apparent", "appreciated", "observed", "found", "shown", "elicited"),
    *("redemonstrated", "confirmed", "suspected"),
)
_WHOLLY = _any("now", "since", "completely", "entirely", "fully", "also", "been", "subsequently")
_PARTLY = _any(
    *("partial(?:ly)?", "incomplete(?:ly)?", "near(?:ly)?(?:[ -](?:complete|total)(?:ly)?)?"),
    *("almost(?: complete(?:ly)?)?", "some", "slight", "mostly", "largely"),
)

# What follows is denied.
DENIALS = _any(
    r"(?<!image )(?<!series )no(?: longer)?",
    r"(?:not|without|neither|nor|never|cannot|w/o)",
    r"\w+n't",
    r"den(?:y|ies|ied|ying)",
    r"(?:negative|neg|(?<=-)ve) for",
    r"(?:free|clear|absence|lack|devoid) of",
    r"absent(?= \w)(?! in| on| and)",
    r"(?:resolution|clearing|clearance|disappearance) of(?: the)?",
    r"(?<!has )(?<!have )(?<!is )resolved(?= \w)(?! in| on| and| with| since)",
    r"fail(?:s|ed)? to (?:show|reveal|demonstrate)",
    r"ruled out for",
    r"rather than",
)
# These hold a denial's words, and deny no finding.
PSEUDO_NEGATIONS = _any(
    rf"(?:no|not|without)(?: \w+){{0,3}} {_CHANGE}(?= (?:in|of|to|from|since|is|was)\b| ?[,:]| ?$)",
    rf"(?:no|without)(?: significant| interval| appreciable| substantial)* {_CHANGE}(?! or|,)",
    r"(?:is|are|was|were) (?:not|no longer) \w+(?=,| and)(?!.*\bor\b)",
    r"(?:cannot|not|\w+n't)(?: \w+){0,2} (?:excluded?|ruled? out)",
    r"not (?:only|necessarily|certain|clear|sure|well|previously|significantly)",
    rf"not {_SEEN} (?:on|in) (?:the )?(?:prior|previous|earlier)",
    r"(?:with (?:and|or) )?without(?: and with)?(?: \w+){0,4} contrast(?! enhance)",
    r"with (?:and|or) without",
    r"no (?:more|larger|bigger|greater|less) than",
    r"no (?:doubt|prior|previous|comparison|follow[ -]?up|further (?:follow|work|imaging))",
    rf"(?:{_PARTLY}|no|without|not)(?: interval| complete| yet)? (?:resolution|clearing|resolved)",
    r"without difficulty",
)
# A new statement starts here.
TERMINATORS = _any(
    *("but", "however", "although", "though", "yet", "whereas", "while", "except", "besides"),
    *("(?:apart|aside) from", "other than", "despite", "which", "who", "because", "since"),
    *("due to", "secondary to", "(?:cause|source|etiology|explanation|reason) (?:of|for)"),
    *("after", "following", "status post", "s/p", "background of", "beside", "adjacent to"),
    *("to (?:explain|account for)", "positive for", "there (?:is|are|was|were|remains?)"),
    r"(?:and|with) (?:an?|the|stable|unchanged|persistent)(?= )",
    r"and (?:is|are|was|were|has|have|had|he|she|shows?)",
    rf"{_CHANGE} (?:in|of)",
)
# After a comma or "and", one of these starts a finding of its own, unless an "or" makes a list.
DESCRIPTORS = _any(
    *(r"\d[\d.]*(?: ?[xcm]+)?", "an?", "the", "with", "stable", "unchanged", "persistent"),
    *("again", "mild", "moderate", "severe", "small", "large", "tiny", "trace", "minimal", "new"),
    *("multiple", "several", "few", "scattered", "only", "just", "likely", "probabl[ey]"),
    *("left", "right", "bilateral"),
)
# What went before is denied.
DENIALS_AFTER = _any(
    rf"(?:not|no longer)(?: (?:been|be|clearly|definitely|currently|again))? {_SEEN}"
    r"(?! (?:on|in|at) (?:the )?(?:prior|previous|earlier|\w+ of \d|\d{4})"
    r"| previously| before| to )",
    r"(?:resolved|cleared|disappeared)(?! (?:partial|incomplete|part|almost|somewhat))",
    r"(?:absent|ruled out|excluded|negative(?! for| on))",
)
LINKING_WORDS = rf"(?:(?:is|are|was|were|has|have|had|can|could|{_WHOLLY}) )*"
VERBS = _any(
    *("is", "are", "was", "were", "has", "have", "had", "be", "persists?", "remains?"),
    *("measures?", "appears?", "shows?", "cannot", "can", "may", "could"),
)
# A form's answer, as in "Effusion: none".
NEGATIVE_ANSWERS = _any(
    "(?:there (?:is|are) )?none",
    "nil",
    "no(?: evidence)?",
    "absent",
    "negative",
    "0",
    "resolved",
    f"not {_SEEN}",
)
