"""Network locks, as mocks of the calls that they refuse."""

import errno
import fcntl
import os
import subprocess
import sys

import pytest

import adpu
from adpu.cli import main
from adpu.runs import checkpoints, locks
from tests.cohorts import write_pictures


def refusing(code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    return refuse


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK], ids=["Lustre", "NFS"])
def test_without_flock_a_live_job_keeps_others_out_and_a_killed_one_does_not(
    code, tmp_path, monkeypatch
):
    monkeypatch.setattr(fcntl, "flock", refusing(code))
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    hold = "import filelock, sys; lease = filelock.SoftFileLease(sys.argv[1], lease_duration=1.0)\n"
    command = [
        sys.executable,
        "-c",
        f"{hold}lease.acquire(); print(flush=True); input()",
        tmp_path / ".lease",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        with pytest.raises(adpu.UserError, match="Another adpu"), locks.locked(tmp_path):
            pass
        job.kill()
    with locks.locked(tmp_path):
        assert (tmp_path / ".lease").exists()


def test_a_share_without_permissions_works_with_a_warning(tmp_path, monkeypatch):
    make = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, *_: make(path, 0o755))
    assert "can't keep other users out" in locks.try_disk(tmp_path / "run")[0]
    assert not list(tmp_path.iterdir())


def test_the_output_folder_is_tried_before_any_scan_is_read(tmp_path, quick_config, monkeypatch):
    monkeypatch.setattr(os, "fsync", refusing(errno.EDQUOT))
    with pytest.raises(adpu.UserError, match=r"Can't write in .*quota"):
        adpu.train(tmp_path / "no scans here", out=tmp_path / "run", config=quick_config)


@pytest.mark.parametrize(
    "name", ["unfinished/draft.docx", "unfinished/start.json", ".lock", ".locked", ".a.partial"]
)
@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_with_the_users_own_file_is_refused(tmp_path, small_cohort, name, resume):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(adpu.UserError, match="never overwrites"):
        adpu.train(small_cohort, out=tmp_path, resume=resume)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_finishing_deletes_only_what_adpu_wrote(tmp_path):
    own = ["unfinished/start.json", "unfinished/repeat-1-fold-2-done.safetensors"]
    users = ["unfinished/draft.docx", "unfinished/mine.safetensors", "notes/.download.partial"]
    for name in (*own, ".adpu-x1.partial", *users):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    checkpoints.finish(tmp_path)
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {tmp_path / n for n in users}


@pytest.mark.parametrize("command", ["inspect", "predict", "evaluate", "export", "explain"])
def test_a_second_command_on_one_folder_is_refused(command, small_run, tmp_path, capsys):
    write_pictures(tmp_path / "scans", people=4, seed=9, prefix="new")
    run = [] if command == "inspect" else [small_run]
    scans = [] if command in ("export", "explain") else ["--mri-dir", tmp_path / "scans"]
    with locks.claimed(tmp_path / "out"):
        assert main([command, *map(str, [*run, *scans, "--out", tmp_path / "out"])]) == 2
        assert "Another adpu process" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()  # nothing was written, so it can be given again


def test_shared_folders_and_files_stay_shared_and_new_files_are_private(small_run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out").chmod(0o2775)
    out = adpu.load_run(small_run).export(tmp_path / "out")
    (out / "report.html").chmod(0o640)
    adpu.load_run(out).report()
    modes = [
        path.stat().st_mode & 0o7777 for path in (out, out / "report.html", out / "config.toml")
    ]
    assert modes == [0o2775, 0o640, 0o600]
