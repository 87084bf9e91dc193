"""Convert the settings dataclasses into click options, and the options' values back into settings."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from types import NoneType
from typing import Any, TypeVar, get_args

import click

from rvsel.cli.startup import import_arrow_without_pandas
from rvsel.settings.option import Settings, get_option_flag, get_option_spec, is_tuple_field, require_valid_usage

SettingsGroup = TypeVar("SettingsGroup", bound=Settings)

_NUMERIC_PARAM_TYPES: dict[Any, click.ParamType] = {int: click.INT, float: click.FLOAT}
_NUMERIC_METAVARS: dict[Any, str] = {int: "N", float: "X"}


class _CommaSeparatedList(click.ParamType):
    name = "list"

    def __init__(self, item_type: click.ParamType) -> None:
        self._item_type = item_type

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        items = [item.strip() for item in value.split(",") if item.strip()]
        if not items:
            self.fail("the list is empty.", param, ctx)
        return [self._item_type.convert(item, param, ctx) for item in items]

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return self._item_type.shell_complete(ctx, param, incomplete)


class SettingsCommand(click.Command):
    """A command with an option for each field of some settings classes. Its help lists the options by class.

    Parameters
    ----------
    callback
        The command is named after this function. The last paragraph of its docstring is the example in the help, and
        the rest is the description.
    settings_classes
        The groups of options, in the order of the help.
    extra_params
        Arguments and options that belong to no settings class.
    no_args_is_help
        Whether the command prints its help if it is given no arguments.
    """

    def __init__(
        self,
        callback: Callable[..., None],
        settings_classes: Sequence[type[Settings]],
        extra_params: Sequence[click.Parameter],
        no_args_is_help: bool,
    ) -> None:
        description, _, self._example = inspect.cleandoc(callback.__doc__ or "").rpartition("\n\n")
        self.groups = {
            settings_class: [_make_option(setting) for setting in fields(settings_class)]
            for settings_class in settings_classes
        }
        self._grouped_options = [option for options in self.groups.values() for option in options]
        super().__init__(
            callback.__name__,
            callback=callback,
            params=[*extra_params, *self._grouped_options],
            help=description,
            no_args_is_help=no_args_is_help,
        )

    def hide_options(self, names: Sequence[str]) -> None:
        """Leave the options of these settings out of the help."""
        for option in self._grouped_options:
            option.hidden = option.name in names

    def invoke(self, ctx: click.Context) -> Any:
        import_arrow_without_pandas()
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in self._example.splitlines()))
        sections: dict[str, Sequence[click.Parameter]] = {}
        for settings_class, options in self.groups.items():
            title = str(settings_class.__doc__).splitlines()[0]
            sections[title] = options
        sections["Other"] = [param for param in self.get_params(ctx) if param not in self._grouped_options]
        for title, params in sections.items():
            help_records = [param.get_help_record(ctx) for param in params]
            with formatter.section(title):
                formatter.write_dl([record for record in help_records if record])


def build_settings(settings_class: type[SettingsGroup], option_values: dict[str, Any]) -> SettingsGroup:
    """Return an instance of `settings_class` from the parsed `option_values`, which are keyed by field name.

    Options that the user did not give are omitted, so that each default is defined only in its dataclass.
    """
    arguments = {}
    for setting in fields(settings_class):
        value = option_values[setting.name]
        if isinstance(value, tuple) and not get_option_spec(setting).is_file:
            # click returns one list for each occurrence of a comma-separated option.
            value = tuple(item for items in value for item in items)
        if value is not None and value != ():
            arguments[setting.name] = value
    return settings_class(**arguments)


def _make_option(setting: Field) -> click.Option:
    declarations = [get_option_flag(setting), setting.name]
    if setting.type is bool:
        return click.Option(declarations, is_flag=True, help=get_option_spec(setting).help)
    return make_value_option(
        declarations,
        is_repeatable=is_tuple_field(setting),
        type=_choose_param_type(setting),
        metavar=_choose_metavar(setting),
        help=_format_help(setting),
    )


def make_value_option(declarations: Sequence[str], is_repeatable: bool = False, **attributes: Any) -> click.Option:
    """Return an option that drops no value. Unless it `is_repeatable`, a second, different value is an error."""
    callback = None if is_repeatable else _get_only_value
    return click.Option(declarations, multiple=True, callback=callback, **attributes)


def _get_only_value(ctx: click.Context, param: click.Parameter, values: tuple[Any, ...]) -> Any:
    distinct_values = list(dict.fromkeys(values))
    remedy = "Join the files into one." if param.metavar == "FILE" else "Give it once."
    require_valid_usage(
        len(distinct_values) <= 1 or ctx.resilient_parsing,
        f"{param.opts[0]} takes one value, and was given {' and '.join(map(str, distinct_values))}. {remedy}",
    )
    return next(iter(distinct_values), None)


def _get_value_type(setting: Field) -> Any:
    """Return the type of one value, such as int for `int | None` or `tuple[int, ...]`, and str for a union."""
    member_types = get_args(setting.type) or (setting.type,)
    value_types = [member_type for member_type in member_types if member_type not in (NoneType, ...)]
    return value_types[0] if len(value_types) == 1 else str


def _choose_param_type(setting: Field) -> click.ParamType:
    spec = get_option_spec(setting)
    if spec.is_file:
        return click.Path(readable=False)
    item_type = _NUMERIC_PARAM_TYPES.get(_get_value_type(setting), click.STRING)
    if spec.choices:
        item_type = click.Choice(spec.choices)
    return _CommaSeparatedList(item_type) if is_tuple_field(setting) else item_type


def _choose_metavar(setting: Field) -> str:
    if metavar := get_option_spec(setting).metavar:
        return metavar
    if is_tuple_field(setting):
        return "A,B"
    return _NUMERIC_METAVARS.get(_get_value_type(setting), "NAME")


def _format_help(setting: Field) -> str:
    """Return the option's help text, followed by its choices and its default."""
    spec = get_option_spec(setting)
    sentences = [spec.help]
    if spec.choices:
        sentences.append(f"One of: {', '.join(spec.choices)}.")
    if default_text := _format_default(setting.default):
        sentences.append(f"Default: {default_text}.")
    return " ".join(sentences)


def _format_default(default: Any) -> str:
    if default is None:
        return ""
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    if isinstance(default, float):
        return f"{default:g}"
    return str(default)
