import re
import shlex
from pathlib import Path

from tiny_survey import copy_survey

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_runs_as_it_stands(cli, tmp_path, tmp_path_factory, monkeypatch):
    copy_survey(tmp_path_factory, tmp_path)
    monkeypatch.chdir(tmp_path)
    text, found = PAGE.read_text(), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            Path(found["init"]["file"]).write_text(block)
            continue
        for program, command, *arguments in map(shlex.split, block.splitlines()):
            assert program == "wtheta"
            found[command] = cli.json(command, *arguments, "--threads", 1)
    assert list(found) == ["init", "check", "run", "bao", "mocks", "validate"]
    assert all(Path(name).exists() for name in re.findall(r"`(results/[\w.]+)`", text))
    assert set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE)) < set(found["validate"])
    counts = [each["before_cut"]["count"] for each in found["run"]["weights"]]
    assert counts == [each["count"] for each in found["check"]["tracers"]]
