"""Network disks, as mocks of the calls that they refuse."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

import adpu
from adpu.runs import disks


def refusing(code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    return refuse


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK], ids=["Lustre", "NFS"])
def test_without_flock_a_live_job_keeps_others_out_and_a_killed_one_does_not(
    code, tmp_path, monkeypatch
):
    monkeypatch.setattr(fcntl, "flock", refusing(code))
    monkeypatch.setattr(disks, "LEASE_SECONDS", 1.0)
    hold = "import filelock, sys; lease = filelock.SoftFileLease(sys.argv[1], lease_duration=1.0)\n"
    command = [
        sys.executable,
        "-c",
        f"{hold}lease.acquire(); print(flush=True); input()",
        tmp_path / ".lease",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        with pytest.raises(adpu.UserError, match="Another adpu"), disks.locked(tmp_path):
            pass
        job.kill()
    with disks.locked(tmp_path):
        assert (tmp_path / ".lease").exists()


def test_a_share_without_permissions_works_with_a_warning(tmp_path, monkeypatch):
    make = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, *_: make(path, 0o755))
    monkeypatch.setattr(Path, "chmod", refusing(errno.EPERM))
    assert "can't keep other users out" in disks.try_disk(tmp_path / "run")[0]
    assert not list(tmp_path.iterdir())


def test_the_output_folder_is_tried_before_any_scan_is_read(tmp_path, quick_config, monkeypatch):
    monkeypatch.setattr(os, "fsync", refusing(errno.EDQUOT))
    with pytest.raises(adpu.UserError, match=r"Can't write in .*quota"):
        adpu.train(tmp_path / "no scans here", out=tmp_path / "run", config=quick_config)
