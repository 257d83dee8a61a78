"""List an export's codes and words in a draft: how each is read, a guess, or a question."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wardproof.cohort.ehr.drafts.text import GUESS, Remarked
from wardproof.cohort.ehr.drafts.word_guesses import guess_meaning
from wardproof.cohort.ehr.etl.code_mapping import (
    INTAKE_AND_OUTPUT,
    KEY,
    UNCLEAR_CANCELLATION,
    UNKNOWN_CULTURE,
    Coded,
    census,
    code_feed,
)
from wardproof.cohort.ehr.etl.conversions import RATES, conversions, measures_of
from wardproof.cohort.ehr.etl.questions import CODE, Question, counted_rows
from wardproof.cohort.ehr.etl.timestamps import date_order
from wardproof.cohort.ehr.readers.base import STAY_TIMES, Export, Feed, StayFeed
from wardproof.cohort.ehr.vocabulary.gcs import gcs_answer
from wardproof.cohort.ehr.vocabulary.measures import infusion_rate, is_other_rate, unit_key
from wardproof.cohort.ehr.vocabulary.suggestions import suggest
from wardproof.cohort.ehr.vocabulary.words import Words
from wardproof.files.duckdb import Database
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.mapping import (
    CHOICES,
    IGNORE,
    TARGETS,
    ExportMapping,
    Target,
    folded,
    word_key,
)
from wardproof.schemas.ehr.variables import LABS

MAX_LISTED = 300  # unmapped codes of one table, or known words of one field
MAX_ASKED = 2000  # unknown words of one field
_MAX_LENGTH = 1000  # of a key in YAML
_NAMES = {target: name for name, target in TARGETS.items()}
_GCS = ("GCS", *c.GCS_PARTS)


def _question_on_code(coded: Coded) -> Question | None:
    return next((x for x in coded.questions if x.field == CODE), None)


def _guess_at_code(feed: Feed, coded: Coded) -> str | None:
    kind, question = coded.kind, _question_on_code(coded)
    if question and question.problem == UNKNOWN_CULTURE:
        found = guess_meaning("culture", question.text)
        return found if found in (None, IGNORE) else f"{found} culture"
    if coded.target and coded.target.concept == c.VASOPRESSOR and not coded.unit:
        units = re.findall(r"[(\[]([^()\[\]]+)[)\]]", kind.name or kind.code)
        rates = (x for x in units if infusion_rate(unit_key(x)) or is_other_rate(unit_key(x)))
        return next((f"{coded.target.detail} in {x}" for x in rates), None)
    if coded.target or feed.holds != "measurements" or "mimic:" in kind.standard:
        return None
    return suggest(kind.name or kind.code)


class Lister:
    """Adds to `settings` in place."""

    def __init__(self, db: Database, mapping: ExportMapping, settings: dict[str, Any]) -> None:
        self._db, self._mapping, self._settings = db, mapping, settings
        self._words, self._points = Words(mapping.words), dict[str, None]()
        self._listed = {(x, word_key(y)) for x, own in mapping.words.items() for y in own}
        self._unmapped = 0

    def fill(self, export: Export, *, confirmed: bool) -> list[str]:
        """Return what is left to settle. `confirmed` says that the layout is the analyst's own."""
        self._db.reading = export.stays.table.place
        self._spelling(export.stays.view, STAY_TIMES)
        for table in (export.stays, *(own for _, own in export.facts)):
            self._stay_words(table)
        for feed in (x for x in export.feeds if not x.incumbent):
            self._feed(feed, confirmed=confirmed)
        if self._unmapped:
            self._ask(f"{self._unmapped:,} codes are not mapped. Look through the commonest.")
        return list(self._points)

    def _ask(self, point: str) -> None:
        self._points[point] = None

    def _stay_words(self, table: StayFeed) -> None:
        rows = f"(FROM {table.view} WHERE left_out IS NULL)" if table.local else table.view
        for field in ("care_unit", "sex", "race", "outcome"):
            self._list(field, self._counts(rows, f"cell({field})"), local=table.local)

    def _feed(self, feed: Feed, *, confirmed: bool) -> None:
        kinds, table = census(self._db, feed), self._settings.get("tables", {}).get(feed.name)
        wide = bool(table and "columns" in table)
        as_given = list(code_feed(feed, kinds, self._mapping))
        guesses = self._guesses(feed, as_given)
        coded = self._coded(feed, as_given, guesses)
        listed = (table or self._settings).setdefault("columns" if wide else "codes", {})
        by_code = defaultdict(list)
        for one in (x for x in coded if 0 < len(x.kind.code) <= _MAX_LENGTH and not x.kind.dropped):
            by_code[one.kind.code].append(one)
        room = 0 if feed.holds == "diagnoses" else MAX_LISTED  # of which only one matters
        for code, own in sorted(by_code.items(), key=lambda x: -sum(y.kind.rows for y in x[1])):
            target = next((x.target for x in own if x.target), None)
            self._unmapped += not target and feed.holds != "diagnoses"
            room -= not target
            if (target or room >= 0) and not isinstance(listed.get(code), Remarked):
                guessed = code in guesses or (wide and not confirmed)
                value = listed.get(code) or guesses.get(code)
                remark = self._remark(feed, own, target, guessed=guessed, said=bool(value))
                listed[code] = Remarked(value, remark)
        self._spelling(feed.view, ("time", "end", "available"), numbers=True)
        self._unclear_cancellations(coded)
        self._feed_words(feed, [x for x in coded if x.target and not x.kind.dropped])

    def _guesses(self, feed: Feed, as_given: Sequence[Coded]) -> dict[str, str]:
        """Guess what each code stands for, where neither the mapping nor the vocabulary says."""
        listed = {folded(x) for x in (*self._mapping.codes, *feed.codes)}
        guesses = {
            x.kind.code: guess
            for x in as_given
            if not listed & {folded(x.kind.code), folded(x.kind.name)}
            if (guess := _guess_at_code(feed, x))
        }
        coded = self._coded(feed, as_given, guesses)
        # Once a table lists any code, a variable's bare name must be listed too.
        for before, after in zip(as_given, coded, strict=True):
            if before.target and not before.unread and after.unread:
                guesses[before.kind.code] = before.kind.code
        # Beside volumes, Platelets with no unit may be a transfusion.
        coded = self._coded(feed, as_given, guesses)
        if any(x.target and x.target.concept in INTAKE_AND_OUTPUT for x in coded):
            labs = (x for x in coded if x.target and x.target.concept in LABS and not x.unit)
            for one in labs:
                guesses.pop(one.kind.code, None)
        return guesses

    def _coded(self, feed: Feed, coded: Sequence[Coded], guesses: dict[str, str]) -> list[Coded]:
        guessing = replace(feed, codes={**guesses, **feed.codes})
        return list(code_feed(guessing, [x.kind for x in coded], self._mapping))

    def _remark(
        self, feed: Feed, own: Sequence[Coded], target: Target | None, *, guessed: bool, said: bool
    ) -> str:
        units = ", ".join(dict.fromkeys(x.kind.unit for x in own if x.kind.unit))
        parts = [counted_rows(sum(x.kind.rows for x in own)), own[0].kind.name[:60], units[:40]]
        if question := next(filter(None, map(_question_on_code, own)), None):
            parts.append(question.problem)
            if question.refuses:
                parts.append(f"what is it, or {IGNORE}?")
                self._ask(f"Say what the codes in question stand for, under `{feed.name}`.")
        elif guessed:
            parts.append(GUESS)
        elif target and not said:
            parts.append(f"read as {_NAMES.get(target._replace(unit=''), target.concept)}")
        if target and not any(x.unit for x in own):
            measure = measures_of(self._mapping).get(target.concept)
            if measure and measure.needs_unit:
                parts.append(f"needs the export's unit, such as: in {measure.unit}?")
                self._ask("Give the units that are marked as needed.")
            elif target.concept == c.VASOPRESSOR and "value" in feed.given:
                parts.append(f"needs the export's unit: in {RATES}?")
                self._ask("Give the units that are marked as needed.")
            elif target.concept == c.FLUID:
                parts.append("needs its unit, such as: in mL")
        return "; ".join(x for x in parts if x)

    def _unclear_cancellations(self, coded: Sequence[Coded]) -> None:
        for question in (y for x in coded for y in x.questions):
            if question.problem == UNCLEAR_CANCELLATION:
                self._set(question.field, question.text, Remarked(None, f"{question.problem}?"))
                self._ask(f"Explain the words listed under `words: {question.field}`.")

    def _feed_words(self, feed: Feed, coded: Sequence[Coded]) -> None:
        fields = {x: Counter[str]() for x in ("action", "route", "specimen", "status", "unit")}
        worded = defaultdict(list)
        for one in coded:
            assert one.target
            asked = {x.field for x in one.questions}
            asked |= {x for x in ("route", "specimen", "status") if getattr(one, x)}
            asked |= {"action"} if one.route else set()
            if any(x.unit_question for x in conversions(one, feed, self._mapping)):
                asked.add("unit")
            for field in asked & fields.keys():
                if word := getattr(one.kind, field):
                    fields[field][word] += one.kind.rows
            rate = feed.local and one.target.concept == c.VASOPRESSOR
            if one.target.concept in (*c.WORDED, *_GCS) or rate:
                worded[one.target.concept].append(str(one.kind.key))
        for field, counts in fields.items():
            self._list(field, counts, local=feed.local)
        for concept, keys in worded.items():
            rows = f"(FROM {feed.view} WHERE {KEY} IN ({', '.join(keys)}))"
            said = "coalesce(text, value)"
            text = f"if(tidy({said}) = 'None', 'None', cell({said}))"
            if concept not in c.WORDED:
                text = f"if(number_of(cell(value), NULL).value IS NULL, {text}, NULL)"
            self._list(concept, self._counts(rows, text), local=feed.local)

    def _counts(self, rows: str, text: str) -> Counter[str]:
        found = self._db.run(f"SELECT tidy({text}), count(*) FROM {rows} GROUP BY 1 ORDER BY 1")
        return Counter({x: n for x, n in found if x and len(x) <= _MAX_LENGTH})

    def _list(self, field: str, counts: Counter[str], *, local: bool) -> None:
        """List the unknown words and, in the mapping's own tables, how the others are read."""
        free = ("a unit",) if field == "unit" else ("a number",)
        wanted = " | ".join(CHOICES.get(field, free if field == c.VASOPRESSOR else (*free, IGNORE)))
        known_listed = asked = 0
        for word, rows in counts.most_common():
            if known := self._read_as(field, word, local=local):
                known_listed += 1
                if (local or field == "care_unit") and known_listed <= MAX_LISTED:
                    self._set(field, word, Remarked(None, f"{counted_rows(rows)}; read as {known}"))
            elif (asked := asked + 1) > MAX_ASKED:
                self._ask(f"`words: {field}` has too many to list. Draft again from this one.")
            elif guess := guess_meaning(field, word):
                self._set(field, word, Remarked(guess, f"{counted_rows(rows)}; {GUESS}"))
            else:
                self._set(field, word, Remarked(None, f"{counted_rows(rows)}; {wanted}?"))
                self._ask(f"Explain the words listed under `words: {field}`.")

    def _read_as(self, field: str, word: str, *, local: bool) -> str | None:
        if field not in _GCS:
            return (self._words.meaning if local else self._words.meaning_of_coded)(field, word)
        if not (answer := gcs_answer(field, word, self._words)):
            return None
        points = "no score" if answer.points is None else f"{answer.points:g}"
        return f"{points}, intubated" if answer.intubated else points

    def _set(self, field: str, word: str, setting: Remarked) -> None:
        """List a word, unless the mapping or the draft has it already, in any spelling."""
        if (key := (field, word_key(word))) not in self._listed:
            self._listed.add(key)
            self._settings.setdefault("words", {}).setdefault(field, {})[word] = setting

    def _spelling(self, view: str, times: Sequence[str], *, numbers: bool = False) -> None:
        if self._settings["format"] != "tables":
            return
        year_last = " OR ".join(
            rf"""regexp_matches("{x}", '^\s*\d\d?[-/. ]+\d\d?[-/. ]')""" for x in times
        )
        undecided = self._settings.get("dates", Remarked(None, ""))[0] is None
        if undecided and self._db.first(f"FROM {view} WHERE {year_last}"):
            order = date_order(self._db, view, times)
            remark = "a day over 12 shows it" if order else "day-first or month-first?"
            self._settings["dates"] = Remarked(order, remark)
            point = "Say whether dates are day-first or month-first."
            if order:
                self._points.pop(point, None)
            else:
                self._ask(point)
        commas = f"FROM {view} WHERE number_of(cell(value), NULL).comma"
        if numbers and "decimal" not in self._settings and self._db.first(commas):
            self._settings["decimal"] = Remarked("comma", GUESS)
