"""YAML as lists, dictionaries and text. A slip that YAML itself would let pass is refused."""

import re
from collections import Counter
from typing import Any

import yaml

from wardproof.schemas.errors import InputError

MAX_DEPTH = 20
_LONGEST_NAME = 1000  # and the longest single value that an alias may repeat
# After a value and one space, as in `Patient #`, `Model #2` or `Bed # 4`. A remark has `# words`.
_CUT = re.compile(r" #(\S| *\d* *$)", re.MULTILINE)
_SWALLOWED = re.compile(r"\n\s*(- |\w+ ?[:=][^\s/])")
_DECIMAL_COMMA = "Write decimals with a point, as in 0.95, and thousands with no comma"

Place = tuple[str | int, ...]


class YamlText:
    """`value` is None for a file with only remarks. A name with no value is left out of it.

    `lines` has the line of each name and item. `empty` has the place of each name with no value:
    True if it is blank, and False if it says `null`.
    """

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = re.sub(r"\r\n?", "\n", text), name
        self._uses = Counter[yaml.Node]()
        self.lines: dict[Place, int] = {}
        self.empty: dict[Place, bool] = {}
        root = self._composed()
        self.value = None if root is None else self._plain(root, ())
        for node, uses in self._uses.items():
            start = self._source(node)[:2] if isinstance(node, yaml.ScalarNode) else ""
            if re.match("![^!]|!$", start) or (start.startswith("&") and uses == 1):
                raise self._slip(node, f"YAML drops a word that starts with {start[0]}. Quote it")

    def _composed(self) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(self._text, Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            if "another document" in str(error.problem):
                fault = "a second document starts here. Remove the ---, and any repeated setting"
            else:
                begun = error.context_mark
                if begun and str(error.context).endswith(("simple key", "quoted scalar")):
                    line = f", line {begun.line + 1}"
                fault = (
                    f"not valid YAML ({error.problem}). Put a space after each colon here and in "
                    "the line above, use plain spaces, not tabs, and put quotes around text that "
                    "holds a colon"
                )
            raise InputError(f"{self._name}{line}: {fault}.") from None
        except (yaml.YAMLError, RecursionError, ValueError):
            raise InputError(f"{self._name} is not YAML text. Save it as plain text.") from None
        return root

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        single = isinstance(node, yaml.ScalarNode)
        self._uses[node] += 1
        if self._uses[node] > 1 and (not single or len(node.value) > _LONGEST_NAME):
            raise self._slip(node, "aliases are not supported. Write the value out")
        if len(place) > MAX_DEPTH:
            raise self._slip(node, f"it is nested over {MAX_DEPTH} deep. Check the brackets")
        if isinstance(node, yaml.ScalarNode):
            return self._single(node)
        if isinstance(node, yaml.SequenceNode):
            return self._list(node, place)
        assert isinstance(node, yaml.MappingNode)
        return self._settings(node, place)

    def _single(self, node: yaml.ScalarNode) -> str | None:
        if node.style is None:
            is_number = re.fullmatch(r"[-\d.]+%?", node.value)
            cut = _CUT.match(self._text, node.end_mark.index)
            if cut and not is_number and (node.value or cut[1].strip()):
                raise self._slip(
                    node,
                    "a # starts a remark, which would cut this value short. Put the value in "
                    "quotes, or two spaces before a remark",
                )
            if swallowed := _SWALLOWED.search(source := self._source(node)):
                raise self._slip(
                    node,
                    "this would be read as more of the value above. Line it up with its "
                    "neighbours, and put a space after its colon",
                    below=source.count("\n", 0, swallowed.start(1)),
                )
        return None if node.tag.endswith(":null") else str(node.value).strip(" ")

    def _list(self, node: yaml.SequenceNode, place: Place) -> list[Any]:
        gaps = [
            self._text[before.end_mark.index - 1 : after.start_mark.index + 1]
            for before, after in zip(node.value, node.value[1:], strict=False)
        ]
        if any(re.fullmatch(r"\d,\d", x) for x in gaps) and any(len(x) > 3 for x in gaps):
            raise self._slip(
                node,
                f"a comma between digits would make two items of one number. {_DECIMAL_COMMA}, "
                "or put a space after each comma",
            )
        self.lines.update({(*place, n): x.start_mark.line + 1 for n, x in enumerate(node.value)})
        return [self._plain(item, (*place, n)) for n, item in enumerate(node.value)]

    def _settings(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        fields = {}
        for key, item in node.value:
            name = key.value
            if not isinstance(name, str) or len(name) > _LONGEST_NAME:
                raise self._slip(key, "this is no name. Write `name: value`")
            if not key.style and name[:1].isspace():
                raise self._slip(key, "it is indented with no-break spaces. Use plain spaces")
            self._uses[key] += 1
            if (*place, name) in self.lines:
                raise self._slip(key, f"{name} is given twice. Keep one")
            self.lines[*place, name] = key.start_mark.line + 1
            if (value := self._plain(item, (*place, name))) is not None:
                fields[name] = value
            elif node.flow_style and not item.value:
                raise self._slip(key, self._why_alone(key))
            else:
                self.empty[*place, name] = not item.value
        return fields

    def _why_alone(self, key: yaml.Node) -> str:
        """Say what left this name, in braces, with no value."""
        start = key.start_mark.index
        if re.fullmatch(r"\d,\d", self._text[start - 2 : start + 1]):
            return f"a comma in braces ends the value, and cuts this number. {_DECIMAL_COMMA}"
        if ":" in key.value:
            return "a colon has no space after it. Write `name: value`"
        return (
            "a name in braces has no value. Write `name: value`, and put quotes around a value "
            "that holds a comma, or square brackets around a list"
        )

    def _source(self, node: yaml.Node) -> str:
        return self._text[node.start_mark.index : node.end_mark.index]

    def _slip(self, node: yaml.Node, fault: str, below: int = 0) -> InputError:
        return InputError(f"{self._name}, line {node.start_mark.line + 1 + below}: {fault}.")
