"""Guess from their headers what an export's tables hold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wardproof.cohort.ehr.readers.names import shown
from wardproof.cohort.ehr.vocabulary.suggestions import suggest
from wardproof.files.duckdb import Database
from wardproof.files.sources import files_under
from wardproof.files.tables.large import headings
from wardproof.files.tables.text_files import ENDINGS, WORKBOOKS, File
from wardproof.files.tables.workbooks import sheet_names

Layout = dict[str, Any]
_ID = r"( ?(id|no|nr|num|number|key))"
_WHEN = r"( (date|time|datetime|dt|dttm|at|on|ts|timestamp))*"
_IN, _OUT = r"(in|adm|admsn|admit\w*|admission|start|arrival)", r"(out|dis?c\w*|end|stop|departure)"

# For each field, the headings that name it. The earlier fields choose first.
_IDS = {
    "patient": rf"(pat(ient)? )?mrn{_ID}?|(pat|patient|subject|person){_ID}?"
    rf"|(medical )?record{_ID}",
    "stay": rf"(icu ?)?stay{_ID}?|icu{_ID}",
    "encounter": rf".*\b(csn|fin|hadm|encounter|enc|visit|account|hospitali[sz]ation){_ID}?"
    rf"|admission{_ID}",
}
_FACTS = {
    "icu_in": rf"(icu|unit|itu) ?{_IN}{_WHEN}|{_IN} (to )?icu{_WHEN}|in ?(time|dttm)",
    "icu_out": rf"(icu|unit|itu) ?{_OUT}{_WHEN}|{_OUT} (from )?icu{_WHEN}|out ?(time|dttm)",
    "hospital_in": rf"(hosp(ital)? ?)?{_IN}{_WHEN}",
    "outcome": r"outcome|(disch(arge)? )?(disposition|dispo)|discharge (status|location|to)",
    "hospital_out": rf"(hosp(ital)? ?)?{_OUT}{_WHEN}",
    "birth_date": r"dob|born|(date of )?birth ?(date)?",
    "death": rf"dod|(date of )?death{_WHEN}",
    "age": r"age( years| yrs| at admission)?",
    "sex": r"(sex|gender)( c| code| name)?",
    "race": r"race|ethnicity",
    "weight_kg": r"(admission )?weight kg",
    "care_unit": r"(first )?(care ?|icu )?(unit|ward|department|dept|location)( name| type)?|icu",
}
_DRUG = r"(drug|med|medication|medicine|antibiotic)( name| description)?"
_CULTURE = r"(culture|specimen|spec|sample) ?(type|source|site)?( (name|desc\w*))?|source"
_EVENTS = {
    "available": r"(resulted|verified|released|reported|filed|entered|stored?|available|issued)"
    rf"{_WHEN}|result ?(date|time|datetime|dt|dttm|at|ts){_WHEN}",
    "end": rf"(end|ended|stop|stopped) ?{_WHEN}",
    "time": rf"(collect|draw|taken|record|chart|obs|measure[dm]|given|admin|start|logged)\w*{_WHEN}"
    rf"|(specimn taken|sampled?|specimen|event|scored?){_WHEN[:-1]}+"
    rf"|when|(date)?(time)?{_WHEN}|timestamp",
    "ordered": rf"order(ed|ing)?{_WHEN[:-1]}+",
    "code": r"(flo meas|loinc|code|item|component|test|lab|analyte|parameter|variable"
    rf"|observation|icd\w*|measure(ment)?|diagnosis|dx)( ?(code|id))?|{_DRUG}",
    "name": r"(flo meas|test|lab|component|item|measure|flowsheet|parameter|observation)"
    r" name|label|description",
    "value": r"(result|meas|numeric|ord|lab)? ?(value|val|num)|result|reading"
    r"|(dose )?rate|dose|sig|valuenum",
    "unit": r"(result |dose |rate |reference |value ?)?(units?|uom)",
    "route": r"route",
    "specimen_id": rf"(specimen|sample|accession){_ID}|accession",
    "specimen": _CULTURE,
    "status": r"(result|lab) status|status",
    "weight_kg": r"dosing weight( kg)?",
}
_SCORE = r"(sepsis |model |risk )?(score|risk)"
_ACTION = r"(mar |admin )?(action|status)( name)?"


def guess_layout(db: Database, source: Path) -> tuple[Layout, list[str]]:
    """Return the part of a mapping that lays out its tables, and those that were passed over."""
    layout: Layout = {"tables": {}}
    unplaced, facts = [], []
    for file, where in _tables(source):
        names = headings(db, file)
        ids, rest = _assign(names, _IDS)
        title = _plain(file.sheet or file.path.name.partition(".")[0])
        logged = _assign(rest, {"time": _EVENTS["time"], "score": _SCORE})[0]
        if ids and len(logged) == 2 and not any(map(suggest, rest)) and "incumbents" not in layout:
            layout["incumbents"] = {"incumbent": where | ids | logged}
        elif ids and (events := _events(rest, title)) and "icu_in" not in _assign(rest, _FACTS)[0]:
            layout["tables"][_free_name(events, layout["tables"])] = where | ids | events
        elif ids and (own := _assign(rest, _FACTS)[0]):
            facts.append((file, where | ids | own))
        elif names:
            unplaced.append(file.place)
    facts.sort(
        key=lambda x: ("icu_in" not in x[1], "care_unit" not in x[1], "hospital_in" not in x[1])
    )
    for file, own in facts:
        part = (
            "stays" if "stays" not in layout else "encounters" if "encounter" in own else "patients"
        )
        if part == "stays" and "icu_in" not in own and "hospital_in" in own:
            own["icu_in"], own["icu_out"] = own.pop("hospital_in"), own.pop("hospital_out", None)
        if part in layout or (part == "encounters" and "encounter" not in layout["stays"]):
            unplaced.append(file.place)
        else:
            only_stays = () if part == "stays" else ("icu_in", "icu_out", "care_unit")
            layout[part] = {x: y for x, y in own.items() if y and x not in only_stays}
    return layout, unplaced


def _tables(source: Path) -> Iterator[tuple[File, Layout]]:
    paths = [x for x in files_under(source) if x.name.lower().endswith(ENDINGS)]
    for n, path in enumerate(paths, 1):
        name = path.relative_to(source).as_posix() if source.is_dir() else ""
        place = shown(path.name, f"File {n} of {len(paths)}, in order of name")
        where = {"file": name} if name else {}
        if path.name.lower().endswith(WORKBOOKS):
            for number, sheet in enumerate(sheet_names(path, place), 1):
                own = f"{place}, sheet {shown(sheet, str(number))}"
                yield File(path, own, sheet), where | {"sheet": sheet}
        else:
            yield File(path, place), where


def _plain(heading: str) -> str:
    return " ".join(
        re.findall(
            r"[a-z0-9]+",
            re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=ICU)(?=[A-Z][a-z])", " ", heading).lower(),
        )
    )


def _assign(names: Sequence[str], fields: Mapping[str, str]) -> tuple[Layout, list[str]]:
    """Give each field its first heading, or a date and its time. Return the rest too."""
    found, rest = {}, list(names)
    for field, pattern in fields.items():
        if matches := [x for x in rest if re.fullmatch(pattern, _plain(x))]:
            pairs = (
                [day, clock]
                for day in matches
                for clock in matches
                if "time" not in _plain(day) != _plain(clock) == _plain(day).replace("date", "time")
            )
            taken = next(pairs, matches[:1])
            found[field] = taken if len(taken) > 1 else taken[0]
            rest = [x for x in rest if x not in taken]
    return found, rest


def _events(names: Sequence[str], title: str) -> Layout | None:
    wide = {x: suggest(x) for x in names if suggest(x) not in (None, "Weight", "Weight in kg")}
    own, rest = _assign([x for x in names if x not in wide], _EVENTS)
    if ordered := own.pop("ordered", None):
        own.setdefault("time", ordered)
    if "code" not in own and "name" in own:
        own["code"] = own.pop("name")
    coded = _plain(own.get("code", ""))
    if re.match(r"icd|diagnosis|dx", coded):
        return {"holds": "diagnoses", "code": own["code"]}
    if "time" not in own:
        return None
    if wide and "code" not in own:
        times = {x: own[x] for x in ("time", "available", "specimen") if x in own}
        return times | {"columns": {x: suggest(x) for x in names if x in wide or x in rest}}
    if re.search(r"culture|micro", f"{title} {_plain(own.get('specimen', ''))}"):
        kind = own.get("specimen") or own.get("code")
        code: Layout = {"code": kind}
        if not kind and "blood" in title:
            code = {"fixed": {"code": "blood culture"}}
        return {"holds": "cultures", "time": own["time"]} | code
    if re.fullmatch(_DRUG, coded):
        status = [own.pop("status")] if "status" in own else []
        own |= _assign([*rest, *status], {"action": _ACTION})[0]
        own.pop("available", None)
        kind = "drug_orders" if re.search(r"order|prescri", title) else "drugs"
        return {"holds": kind} | own
    return own if "code" in own and "value" in own else None


def _free_name(table: Layout, taken: Mapping[str, Any]) -> str:
    """A table's name is shown in reports, so it is not taken from its file's."""
    name = table.get("holds") or ("labs" if "available" in table else "measurements")
    return next(
        x for x in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if x not in taken
    )
