"""YAML as a config needs it: strict to read, and a feature a line to write."""

import re
from typing import Any

import yaml

_EXPONENT_FORM = re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$")


class Line(dict[str, Any]):
    """A mapping that is written on one line."""


class Dumper(yaml.CSafeDumper):
    """Writes no aliases. Its base, in C, is five times as fast on a wide config."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


class StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last, and aliases, which can explode."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise _error("aliases are not supported", self.get_mark())
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _error(f"{key.value!r} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def describe_yaml_error(path: str, error: yaml.YAMLError | RecursionError) -> str:
    """Returns the message for a file that does not parse, with its line if that is known."""
    mark = getattr(error, "problem_mark", None)
    place = f"{path}, line {mark.line + 1}" if mark else path
    # A syntax error has a problem, an encoding error a reason, and a RecursionError neither.
    problem = getattr(error, "problem", None) or getattr(error, "reason", "nested too deep")
    return f"{place}: {problem}. Correct the YAML."


def _error(problem: str, mark: yaml.Mark) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _represent_line(dumper: Dumper, line: Line) -> yaml.MappingNode:
    return dumper.represent_mapping("tag:yaml.org,2002:map", line, flow_style=True)


Dumper.add_representer(Line, _represent_line)
for _side in (StrictLoader, Dumper):  # YAML 1.1 would take 1e-3 for text.
    _side.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT_FORM, list("-+0123456789"))
