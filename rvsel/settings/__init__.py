"""The user's settings, as frozen dataclasses. This package imports no numerical library, so `--help` starts quickly.

The first docstring line of a settings class is the title of its group of options in `--help`. Field names and defaults
are public, and are serialised into stores.
"""
