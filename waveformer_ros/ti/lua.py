"""The `ar1.*` calls of an mmWave Studio script and their arguments, found by constant propagation.

Nothing is executed. Numbers, variables, tables, arithmetic and conditions on constants are worked out. A value that
depends on anything else, such as a register of the device or a loop's counter, is unknown and is given as None.
"""

import contextlib
import io
import operator
from collections.abc import Callable, Iterable
from typing import Any

from luaparser import ast
from luaparser import astnodes as nodes

from waveformer_ros.errors import InputError

MAX_CHARACTERS = 100_000

_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    nodes.AddOp: operator.add,
    nodes.SubOp: operator.sub,
    nodes.MultOp: operator.mul,
    nodes.FloatDivOp: operator.truediv,
    nodes.FloorDivOp: operator.floordiv,
    nodes.ModOp: operator.mod,
    nodes.ExpoOp: operator.pow,
    nodes.LessThanOp: operator.lt,
    nodes.LessOrEqThanOp: operator.le,
    nodes.GreaterThanOp: operator.gt,
    nodes.GreaterOrEqThanOp: operator.ge,
}
_SELECTORS = {"ProfileConfig": 1, "ChirpConfig": 2}  # how many leading arguments say which entry a call sets

Call = tuple[Any, ...]


def studio_calls(text: str) -> dict[str, list[Call]]:
    """By function name, the arguments of the calls that are in force when the script ends."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"it has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}: give the log instead")
    script = _Script()
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # the parser prints what it also raises
            tree = ast.parse(text)
    except Exception as error:  # the parser has no common base for its errors
        raise InputError(f"it is not valid Lua ({' '.join(str(error).split()):.150}): mend it") from None
    try:
        script.visit(tree.body)
        for function in script.functions:  # the list grows as functions are found inside these
            script.perhaps(function.body, function.args)
    except RecursionError:
        raise InputError("its expressions are nested too deeply: give the log instead") from None
    calls: dict[str, list[Call]] = {}
    for key, arguments in script.known.items():
        if isinstance(key, tuple):
            calls.setdefault(key[0], []).append(arguments)
    return calls


class _Script:
    def __init__(self) -> None:
        self.known: dict[str | tuple, Any] = {}  # variables by name, and calls by (function, *entry)
        self.functions: list[Any] = []

    def visit(self, node: Any) -> Any:
        """Take in a statement, or give the value of an expression."""
        match node:
            case nodes.Number():
                return float(node.n) if abs(node.n) < 1e300 else None
            case nodes.String():
                return node.s.decode(errors="replace") if isinstance(node.s, bytes) else node.s
            case nodes.TrueExpr() | nodes.FalseExpr():
                return isinstance(node, nodes.TrueExpr)
            case nodes.Name():
                return self.known.get(node.id)
            case nodes.Table():
                positions = iter(range(1, len(node.fields) + 1))
                return {
                    self._key(field.key, field.between_brackets) if field.key else next(positions): self.visit(
                        field.value
                    )
                    for field in node.fields
                }
            case nodes.Index():
                table = self.visit(node.value)
                return table.get(self._index(node)) if isinstance(table, dict) else None
            case nodes.UnaryOp():
                return _unary(type(node), self.visit(node.operand))
            case nodes.BinaryOp():
                return _binary(type(node), self.visit(node.left), self.visit(node.right))
            case nodes.Call():
                self._call(node.func, tuple(map(self.visit, node.args)))
            case nodes.Assign():
                values = [*map(self.visit, node.values), *[None] * len(node.targets)]
                for target, value in zip(node.targets, values, strict=False):
                    self._assign(target, value)
            case nodes.Block():
                for statement in node.body:
                    self.visit(statement)
            case nodes.Do():
                self.visit(node.body)
            case nodes.Return():
                for value in node.values if isinstance(node.values, list) else ():
                    self.visit(value)
            case nodes.If() | nodes.ElseIf():
                if (test := self.visit(node.test)) is None:
                    self._either(node.body, node.orelse)
                else:
                    self.visit(node.orelse if test is False else node.body)
            case nodes.While() | nodes.Repeat() | nodes.Fornum() | nodes.Forin():
                counters = [node.target] if isinstance(node, nodes.Fornum) else getattr(node, "targets", [])
                assigned = [part.targets for part in ast.walk(node.body) if isinstance(part, nodes.Assign)]
                self.perhaps(node.body, [*counters, *(target for targets in assigned for target in targets)])
            case nodes.Function() | nodes.LocalFunction() | nodes.Method() | nodes.AnonymousFunction():
                self.functions.append(node)
        return None

    def perhaps(self, block: Any, unknown: Iterable[Any]) -> None:
        """Take in a block that runs any number of times, with these variables unknown."""
        for target in unknown:
            self._assign(target, None)
        self._either(block, None)

    def _either(self, one: Any, other: Any) -> None:
        """Keep what two branches agree on, and what only one of them sets."""
        before = dict(self.known)
        self.visit(one)
        first, self.known = self.known, before
        self.visit(other)
        for key, value in first.items():
            self.known[key] = _common(value, self.known.get(key, value))

    def _call(self, function: Any, arguments: Call) -> None:
        if isinstance(function, nodes.Index) and getattr(function.value, "id", "") == "ar1":
            name = self._index(function)
            arguments = tuple(None if isinstance(value, dict) else value for value in arguments)
            key = (name, *arguments[: _SELECTORS.get(name, 0)])
            self.known.pop(key, None)  # so that it moves to the end
            self.known[key] = arguments

    def _assign(self, target: Any, value: Any) -> None:
        if isinstance(target, nodes.Name):
            self.known[target.id] = value
        elif isinstance(target, nodes.Index) and isinstance(table := self.visit(target.value), dict):
            key = self._index(target)
            self._assign(target.value, None if key is None else table | {key: value})

    def _index(self, node: Any) -> Any:
        return self._key(node.idx, node.notation == nodes.IndexNotation.SQUARE)

    def _key(self, node: Any, in_brackets: bool) -> Any:
        key = node.id if isinstance(node, nodes.Name) and not in_brackets else self.visit(node)
        return None if isinstance(key, dict) else key


def _common(one: Any, other: Any) -> Any:
    if isinstance(one, tuple):
        return tuple(map(_common, one, other)) if len(one) == len(other) else (None,) * len(one)
    if isinstance(one, dict) and isinstance(other, dict):
        return one if one is other else other | {key: _common(one[key], other.get(key, one[key])) for key in one}
    return one if one == other else None


def _unary(kind: type, value: Any) -> Any:
    if kind is nodes.ULNotOp and value is not None:
        return value is False
    return -value if kind is nodes.UMinusOp and isinstance(value, float) else None


def _binary(kind: type, left: Any, right: Any) -> Any:
    if left is None:
        return None
    if kind in (nodes.AndLoOp, nodes.OrLoOp):
        return left if (left is False) == (kind is nodes.AndLoOp) else right
    if kind in (nodes.EqToOp, nodes.NotEqToOp) and isinstance(right, float | str | bool):
        return (left == right) == (kind is nodes.EqToOp)
    if kind in _BINARY and isinstance(left, float) and isinstance(right, float):
        with contextlib.suppress(ArithmeticError):
            return None if isinstance(value := _BINARY[kind](left, right), complex) else value
    return None
