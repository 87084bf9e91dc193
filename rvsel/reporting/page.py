"""Assemble the text, the data, the scripts and the plotting library into one HTML file."""

import html
import json
from importlib.resources import files
from string import Template

from rvsel.reporting.json_columns import JsonObject

PageTexts = dict[str, str | list[str]]  # by placeholder of page.html; a list becomes list items

_SCRIPTS = ("common.js", "table.js", "scan.js", "region_figures.js", "forest.js", "signals.js", "region.js", "main.js")


def render_page(texts: PageTexts, data: JsonObject, plotly_source: str) -> str:
    """Return the page. `texts` are escaped, and `data` is embedded as JSON."""
    # Without a literal "<", no name in the data can close the script element or open a comment in it.
    embedded_json = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    substitutions = {name: _format_html(text) for name, text in texts.items()}
    substitutions |= {
        "style": _read_asset("style.css"),
        "plotly": plotly_source,
        "script": "\n".join(map(_read_asset, _SCRIPTS)),
        "data": embedded_json,
    }
    return Template(_read_asset("page.html")).substitute(substitutions)


def _read_asset(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text("utf-8")


def _format_html(text: str | list[str]) -> str:
    if isinstance(text, str):
        return html.escape(text)
    return "".join(f"<li>{html.escape(item)}</li>" for item in text)
