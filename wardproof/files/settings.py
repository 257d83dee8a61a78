"""Read a YAML file into a contract, with errors that name the line."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wardproof.files.decoding import decoded
from wardproof.files.yaml_text import Place, YamlText
from wardproof.schemas.errors import InputError

MAX_BYTES = 100_000
M = TypeVar("M", bound=BaseModel)


class SettingsFile:
    """`name` is what errors call it."""

    def __init__(self, path: Path, name: str | None = None, limit: int = MAX_BYTES) -> None:
        self._path, self._name, self._limit = path, name or str(path), limit
        self._lines: dict[Place, int] = {}

    def read(self, model: type[M]) -> M:
        """Values stay text until the model types them, so `version: 2.10` is not read as 2.1."""
        text = self._text()
        parsed = YamlText(text, self._name)
        self._lines = parsed.lines
        fields = {} if parsed.value is None and text.strip() else parsed.value
        if not isinstance(fields, dict):
            raise InputError(
                f"{self._name}{', line 1' if fields else ''}: it holds no settings. Write one "
                "`name: value` on each line, with a space after the colon."
            )
        for place, blank in parsed.empty.items():
            if problem := _why_not_empty(model, place, blank=blank):
                raise InputError(f"{self.locate(place)}: {_dotted(place)} {problem}")
        try:
            settings = model.model_validate(fields)
        except ValidationError as error:
            faults = (_describe(fault, model, self._lines) for fault in error.errors()[:10])
            raise InputError("\n".join(f"{self._name}{fault}" for fault in faults)) from None
        for place in _thousands(fields, settings, ()):
            raise InputError(
                f"{self.locate(place)}: {_dotted(place)}: the point could mark decimals or "
                "thousands. Write a whole number with digits alone."
            )
        return settings

    def locate(self, place: Place) -> str:
        return f"{self._name}, line {self._lines[place]}"

    def _text(self) -> str:
        try:
            with self._path.open("rb") as file:
                data = file.read(self._limit + 1)
        except OSError as error:
            raise InputError(f"{self._name}: {error.strerror}. Check the path.") from None
        if len(data) > self._limit:
            raise InputError(
                f"{self._name} is over {self._limit:,} bytes. Give a YAML settings file."
            )
        return decoded(data)


def read_settings(path: Path, model: type[M]) -> M:
    return SettingsFile(path).read(model)


def _why_not_empty(model: type[BaseModel], place: Place, *, blank: bool) -> str | None:
    """Return why this name may not go without a value, or None if it may.

    A draft of a mapping leaves questions blank. Elsewhere, only `null` says that there is none.
    """
    from wardproof.schemas.ehr.mapping import ExportMapping  # most files have no need of it

    outer, name = _kinds_at(model, place[:-1]), place[-1]
    known = _field_names(outer)
    if not known and not any(get_origin(x) is dict for x in outer):
        return None  # what it stands under is wrong, and the model will say so
    if known and name not in known:
        return _not_a_setting(name, known)
    own = _kinds_at(model, place)
    if issubclass(model, ExportMapping):
        is_filter = not known and place[-2] in ("only", "skip")
        is_table = not known and bool(_field_names(own))
        if not (is_filter or is_table):
            return None
    elif not blank and type(None) in own:
        return None
    if blank:
        return "has no value. Give it one, or remove the line."
    return "has no value. Give it one, or remove it. If null is meant as a word, put it in quotes."


def _thousands(given: Any, read: Any, place: Place) -> Iterator[Place]:
    """Yield the places where `1.000` became the whole number 1."""
    if isinstance(given, str) and type(read) is int and re.fullmatch(r"[1-9]\d{0,2}\.000", given):
        yield place
    elif isinstance(given, dict) and isinstance(read, dict | BaseModel):
        own = dict(read)
        for name, value in given.items():
            yield from _thousands(value, own.get(name), (*place, name))


def _describe(fault: ErrorDetails, model: type[BaseModel], lines: dict[Place, int]) -> str:
    place = tuple(part for part in fault["loc"] if part != "[key]")
    field = _dotted(place)
    nearest = next((lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in lines), 0)
    line = f", line {nearest}" if nearest else ""
    if fault["type"] == "missing":
        return f"{line}: {field} is missing. Add it."
    if fault["type"] == "extra_forbidden":
        known = _field_names(_kinds_at(model, place[:-1]))
        return f"{line}: {field} {_not_a_setting(place[-1], known)}"
    message = {
        "tuple_type": "write a list, such as [first, second]",
        "model_type": "write its settings beneath it, as `name: value`",
        "dict_type": "write its entries beneath it, as `name: value`",
        "string_type": "write it as text, in quotes",
        "float_parsing": "write a number, with a point for decimals and no comma",
        "int_parsing": "write a whole number, with digits alone",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{line}: {field}: {message}." if field else f": {message}."


def _dotted(place: Place) -> str:
    return ".".join(part for part in place if isinstance(part, str))


def _not_a_setting(name: str | int, known: list[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"Use only: {', '.join(known)}."
    return f"is not a setting. {remedy}"


def _kinds_at(model: type[BaseModel], place: Place) -> list[Any]:
    """Return the types that the value in this place may have."""
    kinds: list[Any] = [model]
    for part in place:
        inner = []
        for kind in kinds:
            if get_origin(kind) is dict:
                inner.append(get_args(kind)[1])
            elif get_origin(kind) is tuple:
                inner.append(get_args(kind)[0])
            elif part in _field_names([kind]):
                inner.append(kind.model_fields[part].annotation)
        kinds = [x for kind in inner for x in _alternatives(kind)]
    return kinds


def _alternatives(kind: Any) -> list[Any]:
    if get_origin(kind) in (None, dict, tuple):
        return [kind]
    return [x for inner in get_args(kind) for x in _alternatives(inner)]


def _field_names(kinds: list[Any]) -> list[str]:
    models = [x for x in kinds if isinstance(x, type) and issubclass(x, BaseModel)]
    return list(dict.fromkeys(name for model in models for name in model.model_fields))
