import shutil
import sysconfig

import pytest

from tests.support.doc_blocks import find_missing_output_lines, read_code_blocks, run_page_examples
from tests.support.processes import ROOT, run_command

README = ROOT / "README.md"
PAGES_WITH_EXAMPLES = [
    page
    for page in sorted(ROOT.glob("docs/*.md"))
    if read_code_blocks(page, "bash") or read_code_blocks(page, "python")
]


@pytest.fixture
def checkout(tmp_path):
    """A copy of the directories of the repository that the examples use."""
    for directory_name in ("test_data", "examples"):
        shutil.copytree(ROOT / directory_name, tmp_path / directory_name)
    return tmp_path


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.stem)
def test_examples_run_and_print_the_documented_output(page, checkout):
    output = run_page_examples(page, checkout)
    assert find_missing_output_lines(page, output) == []


def test_readme_shows_the_output_of_the_demo(checkout):
    bin_directory = sysconfig.get_path("scripts")
    # These make the demo use the tests' environment, without installing anything.
    make_options = ("--assume-old=.venv/extra-report", "VENV=.venv", f"BIN={bin_directory}")
    output = run_command("make", "--file", ROOT / "Makefile", "demo", *make_options, cwd=checkout)
    assert read_code_blocks(README, "text")
    assert find_missing_output_lines(README, output) == []

    (checkout / ".venv").mkdir()
    (checkout / ".venv" / "bin").symlink_to(bin_directory)
    run_page_examples(README, checkout)
    assert "GENE15" in (checkout / "build" / "demo.html").read_text("utf-8")


def test_stale_output_is_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```bash\necho p 1.0e-8\n```\n```sh\nfalse\n```\n```text\np  1.01e-8\np 2.0e-8\nq 1.0e-8\n```\n")
    output = run_page_examples(page, tmp_path)
    assert find_missing_output_lines(page, output) == ["p 2.0e-8", "q 1.0e-8"]


def test_failing_example_is_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```bash\nfalse | cat\n```\n```bash\ntrue\n```\n")
    with pytest.raises(AssertionError, match="exited with 1"):
        run_page_examples(page, tmp_path)
