import re

import pytest

from rvsel.cli.commands import cli
from tests.support.doc_blocks import read_prose
from tests.support.processes import ROOT

MANUAL_PAGES = sorted((ROOT / "docs").glob("*.md"))
ALL_PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "test_data" / "README.md", *MANUAL_PAGES]
parametrize_pages = pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read_internal_links(page):
    """Return (path, anchor) for each link of `page` to a file of the project. The anchor may be empty."""
    links = []
    for url in re.findall(r"\]\(([^)\s]+)\)", read_prose(page)):
        if "://" not in url:
            relative_path, _, anchor = url.partition("#")
            target = (page.parent / relative_path).resolve() if relative_path else page
            links.append((target, anchor))
    return links


def read_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_valid_link(target, anchor):
    return target.exists() and (not anchor or anchor in read_anchors(target))


@parametrize_pages
def test_link_targets_exist(page):
    broken_links = [link for link in read_internal_links(page) if not is_valid_link(*link)]
    assert broken_links == []


def test_readme_links_to_every_manual_page():
    link_targets = {target for target, _ in read_internal_links(ROOT / "README.md")}
    assert {page.resolve() for page in MANUAL_PAGES} <= link_targets


@parametrize_pages
def test_command_lines_use_options_that_exist(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    for command, arguments in re.findall(rf"\brvsel ({'|'.join(cli.commands)})( [^`|\n]*)", text):
        known_flags = {"--help", *(flag for param in cli.commands[command].params for flag in param.opts)}
        used_flags = set(re.findall(r"(?<= )--[a-z-]+", arguments))
        assert used_flags <= known_flags, f"rvsel {command}{arguments}"
