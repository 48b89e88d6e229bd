"""Reads a function's code: a digest of its syntax tree, and the variables that it writes to."""

import __future__

import ast
import dis
import functools
import hashlib
import linecache
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

_CHANGING_METHODS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear")
_IGNORED_SYNTAX = ("ctx", "kind", "type_comment", "annotation", "returns")


def writes(instructions: list[dis.Instruction], closed: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name that is assigned or changed in place, after its kind.

    The kinds are "variable", "attribute", and "self" for an assignment to an instance's attribute.
    """
    # In `log.rows.append(x)` or `log[key] = x`, the target's instructions start at the same column.
    chains: dict[Any, list[dis.Instruction]] = {}
    for op in instructions:
        start = op.positions and (op.positions.lineno, op.positions.col_offset)
        chain, name = chains.setdefault(start, []), op.argval
        if op.opname == "STORE_GLOBAL" or (op.opname == "STORE_DEREF" and name in closed):
            yield "variable", name
        elif op.opname == "STORE_ATTR":
            of_class = any(each.opname == "LOAD_GLOBAL" or each.argval == "cls" for each in chain)
            yield "attribute" if of_class else "self", name
        elif op.opname in ("STORE_SUBSCR", "STORE_SLICE") or (
            op.opname in ("LOAD_ATTR", "LOAD_METHOD") and name in _CHANGING_METHODS
        ):
            kinds = {"LOAD_ATTR": "attribute", "LOAD_GLOBAL": "variable", "LOAD_DEREF": "variable"}
            yield from [(kinds[s.opname], s.argval) for s in chain if s.opname in kinds][-1:]
        chain.append(op)


def source_digest(code: CodeType) -> str:
    """A digest of a function's syntax tree; of its bytecode, if no source compiles to that."""
    bytecode, flags = _bytecode(code), code.co_flags & __future__.annotations.compiler_flag
    for _ in range(2):
        text = "".join(linecache.getlines(code.co_filename))
        if found := _functions_in(text, flags).get(bytecode):
            return found
        linecache.checkcache(code.co_filename)  # the file may have been edited and loaded again
    return bytecode


@functools.lru_cache(maxsize=32)
def _functions_in(text: str, flags: int) -> dict[str, str]:
    """For each function in a file or a cell, the digests of its bytecode and its syntax tree."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            # A notebook compiles each statement alone, which gives other bytecode.
            units = [tree, *(ast.Module([each], []) for each in tree.body)]
            modules = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
    except SyntaxError:
        return {}
    nodes: dict[tuple[str, int], list[Any]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes[node.name, [*node.decorator_list, node][0].lineno] = [node]
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
    return {
        _bytecode(code): digest(_syntax([node.args, node.body]))
        for module in modules
        for code in nested_code(module)
        for node in nodes.get((code.co_name, code.co_firstlineno), ())
        if not isinstance(node, ast.Lambda) or _lies_in(code, node.body)
    }


def _lies_in(code: CodeType, body: Any) -> bool:
    """Tells apart the lambdas of one line."""
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, b), (c, d)) for a, c, b, d in code.co_positions() if d]
    return any(start <= first and last <= end for first, last in spans)


def _syntax(node: Any) -> Any:
    """A syntax tree without docstrings, annotations, or the empty fields that versions add."""
    if isinstance(node, list):
        return [_syntax(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.JoinedStr):
        return "f", [_syntax(each) for each in node.values if getattr(each, "value", None) != ""]
    if not isinstance(node, ast.AST):
        return node
    return type(node).__name__, [
        (name, _syntax(value))
        for name, value in sorted(ast.iter_fields(node))
        if name not in _IGNORED_SYNTAX and value not in (None, [])
    ]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _bytecode(code: CodeType) -> str:
    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _bytecode(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    instructions = [(op.opname, constant(op.argval)) for op in dis.get_instructions(code)]
    return digest((code.co_qualname, code.co_varnames, code.co_exceptiontable, instructions))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of the functions and comprehensions within it."""
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from nested_code(each)


def digest(description: Any) -> str:
    return hashlib.sha256(ascii(description).encode()).hexdigest()[:12]
