"""Arguments that several commands share."""

import inspect
import tomllib
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from indicator.core.frozen import SettingsGroup
from indicator.errors import IndicatorError
from indicator.settings import Settings

Command = Callable[..., None]

TARGET_HELP = "A folder, or a Solr URL such as http://localhost:8983/solr/shop."
Events = Annotated[list[str], Argument(help="Files, folders or globs of events.", show_default=False)]
Target = Annotated[str, Argument(help=TARGET_HELP, show_default=False)]
To = Annotated[str, Option("--to", help=TARGET_HELP, show_default=False)]
Items = Annotated[str | None, Option(help="A catalogue of item titles and properties.")]
Histories = Annotated[
    list[str] | None, Option(help="Store users' histories from this log in place of EVENTS.")
]
Force = Annotated[
    bool, Option("--force", help="Publish even an empty or much smaller model, or an unrelated catalogue.")
]
Ids = Annotated[list[str], Argument(help="Item ids.", show_default=False)]
User = Annotated[str, Argument(help="A user id.", show_default=False)]
Count = Annotated[int, Option("-k", help="How many hits.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

COLUMNS = ("user", "item", "time", "action", "value", "order")
INPUT = dict.fromkeys(Settings().input.__dict__, str)
TRAINING = {
    "primary": str,
    "plain": bool,
    "ranker": bool,
    "group_by": str,
    "indicators": int,
    "min_llr": float,
    "window_days": float,
    "clusters": int,
}
SOLR = {"shards": int, "replicas": int}
SAMPLING = {"share": float, "k": int, "users": int, "seed": int}


def with_settings(
    load: Callable[[str | None], Settings] = Settings.of, /, **kinds: type
) -> Callable[[Command], Command]:
    """Give a command --config and an option for each of these settings. It receives them as `settings`.

    An option's help is the setting's own docstring.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(config: str | None, **arguments: Any) -> None:
            options = {name: arguments.pop(name) for name in kinds}
            command(**arguments, settings=load(config).with_options(**options))

        added = [_parameter("config", str, Option(help="A TOML file of settings. Options override it."))]
        added += [_parameter(name, kind, _option(name)) for name, kind in kinds.items()]
        return with_parameters(run, command, "settings", added)

    return decorate


def with_parameters(run: Command, command: Command, made: str, added: list[inspect.Parameter]) -> Command:
    """Show Typer the command's parameters, with the added ones in place of the one that `run` makes."""
    own = [one for one in inspect.signature(command).parameters.values() if one.name != made]
    run.__dict__["__signature__"] = inspect.Signature(own + added)
    run.__annotations__ = {one.name: one.annotation for one in own + added}
    return run


def pair(text: str, forms: str = "NAME=VALUE") -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise IndicatorError(f"Expected {forms}, not {text!r}.")
    return name, value


def literal(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _option(setting: str) -> Any:
    sections: list[tuple[str, SettingsGroup]] = list(Settings())
    panel, section = next((name, one) for name, one in sections if setting in type(one).model_fields)
    flag = f"--{setting}-column" if setting in COLUMNS else f"--{setting.replace('_', '-')}"
    if setting == "ranker":
        flag = "--ranker/--no-ranker"
    description = type(section).model_fields[setting].description
    return Option("-k" if setting == "k" else flag, help=description, rich_help_panel=panel.capitalize())


def _parameter(name: str, kind: type, option: Any) -> inspect.Parameter:
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
