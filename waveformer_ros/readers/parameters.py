"""ROS 2 parameter files, read without ROS."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text


class _Loader(yaml.SafeLoader):
    """Reads YAML as ROS does: there are no aliases, and 1e-3 is a number. A key that is given twice is refused."""

    def compose_node(self, parent: Any, index: Any) -> yaml.Node | None:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="ROS admits no aliases", problem_mark=self.peek_event().start_mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$|[-+]\.\d+$"), list("-+.0123456789")
)


def read_parameter_file(path: Path) -> dict[str, dict[str, Any]]:
    """Each section's parameters, by its node pattern, such as "/**" or "/cell/radar_bridge". Nested names get dots."""
    text = read_text(path, max_bytes=256 << 10)
    try:
        sections = dict(_sections(yaml.load(text, _Loader), ""))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}: mend the YAML, and indent with spaces") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is no parameter file: {' '.join(str(error).split()):.200}") from None
    return sections


def read_parameters(path: Path, node: str) -> dict[str, Any]:
    """The parameters that the file gives to a node of this name, in any namespace. Later sections win."""
    sections = read_parameter_file(path).items()
    matching = (values for pattern, values in sections if pattern.rsplit("/", 1)[-1] in ("*", "**", node))
    return {name: value for values in matching for name, value in values.items()}


def _sections(tree: object, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(tree, dict) or not tree or (not prefix and "ros__parameters" in tree):
        raise InputError("put each parameter under a node's name or /**, and then under ros__parameters")
    for key, value in tree.items():
        if key != "ros__parameters":
            yield from _sections(value, f"{prefix}/{str(key).strip('/')}")
        elif isinstance(value, dict | None):
            yield prefix, dict(_flattened(value or {}, ""))
        else:
            raise InputError("ros__parameters must hold lines of the form `name: value`")


def _flattened(values: dict, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
