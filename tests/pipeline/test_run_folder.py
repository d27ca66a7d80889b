"""The run folder's promises, with stages that only write a few bytes."""

import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from wtheta.errors import InputError
from wtheta.pipeline.folder import RunFolder

OUTPUTS = ("a", "b.txt", "result.txt")
FILES = ("a/one.txt", "a/deep/two.txt", "b.txt", "result.txt")


def write(folder, names, text):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(path, text, *, inputs=(), during=lambda name: None, folder=None):
    """Every file gets `text`, and `during` is called within each step that is not reused."""

    def maker(name, names):
        return lambda drafts: (write(drafts, names, text), during(name))

    folder = folder or RunFolder(path, OUTPUTS, lambda: inputs)
    with folder.running() as drafts:
        for name, names in (("a", FILES[:2]), ("b", FILES[2:3])):
            place = folder.stage(name, text, maker(name, names))
            assert {(place / each).read_text() for each in names} == {text}
        maker("result", FILES[3:])(drafts)
        folder.finish(drafts, {})
    return folder.reused


def contents(path):
    files = [file for file in path.rglob("*") if file.is_file()]
    return {file.relative_to(path).as_posix(): file.read_text() for file in files}


def results(path):
    return {name: text for name, text in contents(path).items() if name != "run.json"}


@pytest.fixture
def out(tmp_path):
    run(tmp_path / "out", "old")
    return tmp_path / "out"


def kill_at_every_moment(root):
    from killing import killed_at

    out, log = root / "out", root / "log"

    def note(name):
        with log.open("a") as file:
            file.write(f"{name}\n")

    for moment in count():
        shutil.rmtree(out, ignore_errors=True)
        log.write_text("")
        run(out, "old")
        was_killed = killed_at(moment, out, lambda: run(out, "new", during=note))
        visible = {text for name, text in results(out).items() if not name.startswith(".")}
        assert len(visible) <= 1, moment
        done = log.read_text().split()
        reused = run(out, "new")
        assert set(done[:-1]) <= set(reused), moment
        assert results(out) == dict.fromkeys(FILES, "new"), moment
        if not was_killed:
            return moment


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_moment_mixes_nothing_and_loses_only_the_step_under_way(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    moments = subprocess.check_output([sys.executable, __file__, tmp_path], env=environment)
    assert int(moments) > 30


def test_a_stage_is_reused_only_while_its_key_and_its_files_stand(out, monkeypatch):
    assert run(out, "old") == ["a", "b"]
    (out / "a/one.txt").unlink()
    assert run(out, "old") == ["b"]
    assert run(out, "new") == []
    monkeypatch.setattr("wtheta.pipeline.folder.version", lambda name: "99")
    assert run(out, "new") == []


def test_a_damaged_waiting_stage_is_made_again(out):
    def stop(name):
        if name == "result":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(out, "new", during=stop)
    next(out.glob(".wtheta-stages/*/b.txt")).write_text("")
    assert run(out, "new") == ["a"]


def test_a_second_run_is_refused_and_disturbs_nothing(out):
    def rival(name):
        with pytest.raises(InputError, match="Another run is writing"):
            run(out, "rival")

    run(out, "new", during=rival)
    assert results(out) == dict.fromkeys(FILES, "new")


def test_a_run_that_finished_before_the_lock_was_taken_is_seen(out):
    late = RunFolder(out, OUTPUTS)
    run(out, "new")
    assert run(out, "old", folder=late) == []


def test_a_lock_file_that_was_removed_after_it_was_opened_gives_no_lock(out, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    flock = fcntl.flock

    def after_its_holder_left(*arguments):
        (out / ".wtheta.lock").unlink(missing_ok=True)
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", after_its_holder_left)
    with pytest.raises(InputError, match="Another run is writing"):
        run(out, "new")


@pytest.mark.parametrize("step", ["a", "result"])
def test_an_input_that_changes_during_the_run_stops_it(out, tmp_path, step):
    (source := tmp_path / "input.txt").write_text("1")
    with pytest.raises(InputError, match=r"input\.txt changed during the run"):
        run(
            out, "new", inputs=[source], during=lambda name: name == step and source.write_text("2")
        )
    assert ("a" in run(out, "new")) == (step == "result")


def test_the_users_other_files_stay_hidden_or_not(out):
    theirs = ["notes.txt", ".stages/x", ".hidden", "a/.notes", "a/.checkpoints/one.txt", "more/x"]
    write(out, theirs, "mine")
    run(out, "new")
    assert results(out) == dict.fromkeys(FILES, "new") | dict.fromkeys(theirs, "mine")


def _linked(path, elsewhere):
    shutil.move(path, elsewhere)
    path.symlink_to(elsewhere)


IN_THE_WAY = {
    "edited": lambda out: write(out, ["b.txt"], "mine"),
    "added": lambda out: write(out, ["a/mine.txt"], "mine"),
    "a folder": lambda out: ((out / "b.txt").unlink(), (out / "b.txt").mkdir()),
    "a link": lambda out: _linked(out / "b.txt", out / "kept.txt"),
    "a linked folder": lambda out: _linked(out / "a", out.parent / "kept"),
    "a linked manifest": lambda out: _linked(out / "run.json", out.parent / "kept.json"),
    "a broken link": lambda out: ((out / "b.txt").unlink(), (out / "b.txt").symlink_to("gone")),
    "a cut manifest": lambda out: write(out, ["run.json"], '{"format": "wtheta-run", "fi'),
    "another manifest": lambda out: write(out, ["run.json"], "[1]"),
    "a later format": lambda out: edit_manifest(out, format_version=99),
    "no list of files": lambda out: edit_manifest(out, files=3),
}


def edit_manifest(out, **changes):
    write(out, ["run.json"], json.dumps(json.loads((out / "run.json").read_text()) | changes))


@pytest.mark.parametrize("case", IN_THE_WAY)
@pytest.mark.parametrize("step", [None, "result"])
def test_whatever_is_in_the_way_stops_the_run_and_stays(out, case, step):
    def visible():
        return {name: text for name, text in contents(out).items() if not name.startswith(".")}

    def interfere(name):
        if name == step:
            IN_THE_WAY[case](out)
            before.update(visible())

    before = {}
    interfere(None)
    with pytest.raises(InputError, match="is not as an earlier run left it"):
        run(out, "new", during=interfere)
    assert visible() == before


@pytest.mark.parametrize("stages", [None, [], {"a": 1}, {"a": {"files": ["b.txt"]}}])
def test_a_damaged_list_of_stages_only_costs_time(out, stages):
    edit_manifest(out, stages=stages)
    assert run(out, "old") == []


def test_a_manifest_cannot_claim_a_file_outside_the_folder(out, tmp_path):
    (theirs := tmp_path / "theirs.txt").write_text("old")
    files = json.loads((out / "run.json").read_text())["files"]
    edit_manifest(out, files=files | dict.fromkeys(["../theirs.txt", str(theirs)], files["b.txt"]))
    run(out, "new")
    assert theirs.read_text() == "old"


def test_a_full_disk_is_named_and_keeps_the_results_and_the_finished_stages(out):
    def fill(name):
        if name == "b":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(InputError, match=r"Cannot write in .*out: No space left"):
        run(out, "new", during=fill)
    assert {(out / name).read_text() for name in FILES} == {"old"}
    assert run(out, "new") == ["a"]


def test_a_place_that_cannot_be_written_is_named(out):
    with pytest.raises(InputError, match=r"Cannot write in .*below"):
        run(out / "b.txt" / "below", "new")
    out.chmod(0o555)
    if not os.access(out, os.W_OK):  # The superuser can write anywhere.
        with pytest.raises(InputError, match=r"Cannot write in .*out: Permission denied"):
            run(out, "new")
    out.chmod(0o755)


if __name__ == "__main__":
    print(kill_at_every_moment(Path(sys.argv[1])))
