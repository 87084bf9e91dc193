"""Let `rvsel check` take the options of any method, and validate them as that method's command does."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from rvsel.cli.options import build_settings
from rvsel.errors import UsageError
from rvsel.settings.methods import MethodSettings


class MethodOptions:
    """`options_by_method` holds the options of each method's command, with the default method first."""

    def __init__(self, options_by_method: Mapping[type[MethodSettings], Sequence[click.Option]]) -> None:
        self._options_by_method = options_by_method
        # Methods give one flag different types, so these hidden options only collect its text.
        options_by_flag = {option.opts[0]: option for options in options_by_method.values() for option in options}
        self.params = [
            click.Option([flag], is_flag=option.is_flag, multiple=not option.is_flag, hidden=True)
            for flag, option in options_by_flag.items()
        ]

    def build_method(self, option_values: dict[str, Any]) -> MethodSettings:
        """Return the settings of the first method that has all the options given in `option_values`."""
        flags = []
        arguments = []
        for param in self.params:
            if values := option_values[str(param.name)]:
                flag = param.opts[0]
                flags.append(flag)
                arguments += [flag] if param.is_flag else [f"{flag}={value}" for value in values]
        for method_class, options in self._options_by_method.items():
            if set(flags) <= {option.opts[0] for option in options}:
                parser = click.Command(method_class.command, params=list(options))
                return build_settings(method_class, parser.make_context("rvsel check", arguments).params)
        raise UsageError(f"No command takes all of {', '.join(flags)}. Give the options of one method.")
