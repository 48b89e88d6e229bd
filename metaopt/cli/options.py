"""Turns the declared settings into a command's options, and the options back into settings."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from metaopt.study.settings.groups import OTHER_SPELLINGS, Declared, Listed, declared

Data = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA", show_default=False, help="Files, a folder, or a name from `metaopt list`."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Method = Annotated[str, typer.Option(help="A name from `metaopt list`, or NAME(setting=value).")]

# Each use of these options gives one item of the setting.
_SINGULAR = {"detectors": "detector", "groups": "group", "starts": "start"}
Command = Callable[..., Any]


def with_options(*groups: type, defaults: Mapping[str, Any] = {}) -> Callable[[Command], Command]:
    """Give a command an option for each setting. It receives those used as `**settings`."""
    keys = {k: v for group in groups for k, v in declared(group).items() if v.setting.option}

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        options = {key: _option(key, each, defaults) for key, each in keys.items()}
        taken = {*options, *map(_SINGULAR.get, options), *(each.name for each in own)}
        # Another interface's spelling is accepted unseen, so that it gets a helpful refusal.
        foreign = [
            key for key, ours in OTHER_SPELLINGS.items() if key not in taken and ours in taken
        ]
        options |= dict.fromkeys(foreign, Annotated[str | None, typer.Option(hidden=True)])

        @functools.wraps(command)
        def wrapper(**arguments: Any) -> Any:
            given = {
                key: value for key in options if (value := arguments.pop(key)) not in (None, [])
            }
            for key in given.keys() & foreign:
                ours = _SINGULAR.get(OTHER_SPELLINGS[key], OTHER_SPELLINGS[key])
                raise _error(f"There is no option {_flag(key)}. Here it is called {_flag(ours)}.")
            settings = {key: _setting(key, keys[key], value) for key, value in given.items()}
            return command(**arguments, **settings)

        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for key, kind in options.items()
        ]
        vars(wrapper)["__signature__"] = inspect.Signature([*own, *added])
        wrapper.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return wrapper

    return decorate


def one_or_many(paths: list[str] | None) -> Any:
    return paths[0] if paths and len(paths) == 1 else paths or None


def flag_of(key: str) -> str:
    """The option of a setting."""
    return _flag(_SINGULAR.get(key, key))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(key: str, declaration: Declared, defaults: Mapping[str, Any]) -> Any:
    setting, parts = declaration.setting, list(_parts(declaration.type))
    flag, metavar = flag_of(key), setting.metavar
    kind: Any = next((each for each in (float, int, bool) if each in parts), str)
    if key == "test" or any(isinstance(each, Listed) or each in (list, dict) for each in parts):
        kind, metavar = list[str], metavar or "A,B"
    elif kind is bool:
        flag = f"{flag}/--no-{flag[2:]}"
    elif get_origin(declaration.type) is Literal:
        metavar = "|".join(get_args(declaration.type))
    default = defaults.get(key, setting.default)
    if isinstance(default, bool | list):
        default = "on" if default is True else ",".join(default or ())
    text = setting.help if default in (None, "", {}) else f"{setting.help[:-1]} ({default})."
    return Annotated[
        kind | None, typer.Option(flag, help=text, metavar=metavar, show_default=False)
    ]


def _parts(annotation: Any) -> Iterator[Any]:
    """The types and markers that an annotation is made of."""
    yield get_origin(annotation) or annotation
    for part in get_args(annotation):
        yield from _parts(part)


def _setting(key: str, declaration: Declared, value: Any) -> Any:
    from metaopt.core import split_list

    if key == "test":
        return one_or_many(value)
    if key == "groups":
        groups = {}
        for name, _, columns in (text.partition("=") for text in value):
            if not columns:
                raise _error(f"Write a group as NAME=A,B, not {name!r}.")
            if name in groups:
                raise _error(f"Two groups are called {name!r}. Rename one.")
            groups[name] = columns
        return groups
    if isinstance(value, list) and get_origin(declaration.type) is not list:
        return [each for text in value for each in split_list(text)]
    return value


def _error(message: str) -> Exception:
    from metaopt.core import InputError

    return InputError(message)
