"""The manual's examples, run on a small survey with fewer bins and mocks; and its links."""

import glob
import json
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from joint_survey import make_survey
from tiny_survey import copy_survey
from toy_universe import three_parameters, toy_survey, use_toy_universe

from wtheta.cli.main import COMMANDS, main
from wtheta.io.exchange import open_data_vector, save_data_vector

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALLER = {
    r"lin:0\.45deg:5\.1deg:31": "lin:1deg:4.5deg:7",
    r"examples/[\w-]+\.toml": "survey.toml",
    r"(mocks \S+ -n) \d+": r"\1 20",
    r"(validate \S+ -n) \d+": r"\1 2",
    r"--jackknife 100": "--jackknife 20",
    r"--priors des-y1": "--priors priors.toml --samples 100",
    r'priors="des-y1"': 'priors="priors.toml", samples=100',
}
# These have a test of their own, need a cluster, or only name the commands behind their figures.
APART = ("README", "tutorial", "des-y6", "clusters", "configuration", "validation", "speed")


def blocks(page):
    text = page.read_text().replace("\\\n", "")
    for pattern, smaller in SMALLER.items():
        text = re.sub(pattern, smaller, text)
    return re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL)


def run_lines(block):
    """Each wtheta command's JSON, by its name."""
    found = {}
    for words in (shlex.split(line, comments=True) for line in block.splitlines()):
        if words[:1] == ["wtheta"]:
            words = [each for word in words[1:] for each in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            with redirect_stdout(out := StringIO()):
                assert main([*words, "--json", "--threads", "1"]) == 0, words
            found[words[0]] = json.loads(out.getvalue())
    return found


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder that the tutorial leaves, and what its commands print."""
    copy_survey(tmp_path_factory, folder := tmp_path_factory.mktemp("tutorial"))
    found = {}
    with chdir(folder):
        for language, block in blocks(ROOT / "docs/tutorial.md"):
            if language == "toml":
                Path(found["init"]["file"]).write_text(block)
            found |= run_lines(block)
    return folder, found


def test_the_tutorial(tutorial):
    (folder, found), text = tutorial, (ROOT / "docs/tutorial.md").read_text()
    assert list(found) == ["init", "check", "run", "bao", "mocks", "validate"]
    assert all((folder / name).exists() for name in re.findall(r"`(results/[\w.]+)`", text))
    assert set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE)) < set(found["validate"])
    counts = [each["before_cut"]["count"] for each in found["run"]["weights"]]
    assert counts == [each["count"] for each in found["check"]["tracers"]]


def write_vectors():
    """The tutorial's w(theta) as the files that other pages start from."""
    vector = open_data_vector("results/wtheta.json")
    save_data_vector("w.json", vector)
    np.savetxt("cov.txt", vector.covariance)
    for index in range(2):
        part = vector.select(vector.rows(index, index))
        np.savetxt(f"w{index}.txt", np.column_stack([np.radians(part.theta_deg), part.w]))
    survey = make_survey([each.nz.mean for each in vector.tracers], theta=60 * part.theta_deg)
    survey.save_sacc(Path("3x2pt.fits"))


def write_3x2pt(folder):
    survey = toy_survey(folder, noise=1)
    survey.save(folder / "before.fits")
    replace(survey, values=1.01 * survey.values).save(folder / "after.fits")
    three_parameters(folder)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.stem not in APART and blocks(p)], ids=lambda page: page.stem
)
def test_a_pages_examples_run(page, tutorial, tmp_path, monkeypatch):
    shutil.copytree(tutorial[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    write_vectors()
    if page.stem == "impact":
        use_toy_universe(monkeypatch)
        monkeypatch.setattr("wtheta.impact.posterior._ROUNDS", {3: 1, 4: 1})
        write_3x2pt(tmp_path)
    names, results = {}, {}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        elif language == "sh":
            results |= run_lines(block)
    assert names or results


def test_des_y6_gives_what_its_page_says(data, monkeypatch):
    monkeypatch.chdir(data / "des-y6-bao")
    ((_, block),) = blocks(page := ROOT / "docs/des-y6.md")
    fit = run_lines(block)["bao"]
    stated = re.search(r"As above.*\| ([\d.]+) \+- ([\d.]+) \| ([\d.]+) \|", page.read_text())
    found = [fit["alpha"], fit["sigma"], fit["chi2"]]
    assert found == pytest.approx(list(map(float, stated.groups())), rel=1e-3)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_named_scripts_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)
    for name in re.findall(r"(?:benchmarks|examples)/[\w.-]+\w", text):
        assert (ROOT / name).exists(), name


def test_the_readme_names_every_page_and_command():
    text = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text] == []
    assert [name for name in COMMANDS if f"`{name}`" not in text] == []
