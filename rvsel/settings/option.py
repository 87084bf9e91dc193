"""Define a setting once, for the Python API, the command line and the manual."""

from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, get_args, get_origin

from rvsel.errors import UsageError

_PATH_METAVARS = ("FILE", "PREFIX")


@dataclass(frozen=True)
class OptionSpec:
    """How a settings field appears on the command line. It is stored in the field's `metadata["option"]`."""

    help: str
    flag: str | None
    metavar: str | None
    choices: Sequence[str]
    # A tuple of paths repeats its flag, because a path may contain a comma. Other tuples are comma-separated.
    is_file: bool


def define_option(
    default: Any, help: str, *, flag: str | None = None, metavar: str | None = None, choices: Sequence[str] = ()
) -> Any:
    """Return a dataclass field that is also a command-line option.

    Parameters
    ----------
    default
        The field's default. The help text quotes it, unless it is None, empty or Boolean.
    help
        What the option sets, with its unit.
    flag
        The option's name, if it is not `--field-name`.
    metavar
        The placeholder for the value in the help text. FILE or PREFIX marks the value as a path.
    choices
        The permitted values, if they are restricted.
    """
    spec = OptionSpec(help=help, flag=flag, metavar=metavar, choices=choices, is_file=metavar in _PATH_METAVARS)
    return field(default=default, metadata={"option": spec})


def get_option_spec(setting: Field) -> OptionSpec:
    return setting.metadata["option"]


def get_option_flag(setting: Field) -> str:
    return get_option_spec(setting).flag or "--" + setting.name.replace("_", "-")


def is_tuple_field(setting: Field) -> bool:
    return get_origin(setting.type) is tuple


def require_valid_usage(condition: object, message: str) -> None:
    """Raise `UsageError(message)` unless `condition` is true."""
    if not condition:
        raise UsageError(message)


@dataclass(frozen=True)
class Settings:
    """A group of options. A tuple field also accepts a list or a single value, and a path may be a `Path`."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None:
                object.__setattr__(self, setting.name, _normalise_value(setting, value))
        self.validate_fields()

    def validate_fields(self) -> None:
        """Raise `UsageError` for a value that is out of range, or for options that conflict."""


def _normalise_value(setting: Field, value: Any) -> Any:
    """Convert `value` to the type of `setting`, and check it against the option's choices."""
    spec = get_option_spec(setting)
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    require_valid_usage(
        is_tuple_field(setting) or len(items) == 1, f"{get_option_flag(setting)} takes one value, not {len(items)}."
    )
    if spec.is_file:
        items = tuple(map(str, items))
    elif is_tuple_field(setting) and get_args(setting.type)[0] is float:
        items = tuple(map(float, items))
    if spec.choices:
        for item in items:
            require_valid_usage(
                item in spec.choices,
                f"{get_option_flag(setting)} cannot be '{item}'. Choose {', '.join(spec.choices)}.",
            )
    return items if is_tuple_field(setting) else items[0]
