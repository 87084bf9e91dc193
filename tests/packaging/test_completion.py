import pytest

from tests.support.processes import run_command

# Complete the last argument as bash does for the Tab key: call the function that the completion script registered.
COMPLETION_DRIVER = """
eval "$(rvsel completion bash)"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
"$(complete -p rvsel | sed 's/.*-F \\([^ ]*\\).*/\\1/')" rvsel
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("partial_command", "expected_completion"),
    [("fo", "forward"), ("forward --max-mi", "--max-missing"), ("pset --search ex", "exhaustive")],
)
def test_bash_completes_commands_options_and_choices(tmp_path, partial_command, expected_completion):
    output = run_command("bash", "-c", COMPLETION_DRIVER, "bash", "rvsel", *partial_command.split(), cwd=tmp_path)
    assert output.strip() == expected_completion


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_completion_script_is_specific_to_the_shell(tmp_path, shell):
    assert f"_RVSEL_COMPLETE={shell}_complete" in run_command("rvsel", "completion", shell, cwd=tmp_path)
