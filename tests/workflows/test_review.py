import shutil
import socket
import subprocess
import sys

import pytest

from adpu.cli import main
from adpu.errors import UserError
from adpu.workflows.review import PASSWORD_VARIABLE, checked_address, read_password


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_listening_beyond_loopback_needs_a_password(host):
    with pytest.raises(UserError, match="needs a password"):
        checked_address(host, None)
    assert str(checked_address(host, "a long enough password")) == host


def test_a_host_is_an_address_or_localhost():
    assert checked_address("LocalHost", None).is_loopback
    with pytest.raises(UserError, match="not an IP address"):
        checked_address("", None)


def test_the_password_comes_from_a_file_or_the_environment(tmp_path, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    assert read_password(None) is None
    (tmp_path / "password").write_bytes("\ufeffsaved by Notepad\r\n".encode())
    assert read_password(tmp_path / "password") == "saved by Notepad"
    with pytest.raises(UserError, match="Can't read"):
        read_password(tmp_path / "absent")
    for weak in ("", "hunter2", "one line\nand another"):
        monkeypatch.setenv(PASSWORD_VARIABLE, weak)
        with pytest.raises(UserError, match="one line of 12"):
            read_password(None)


def test_a_bad_run_or_a_busy_port_gives_a_message(small_run, tmp_path, capsys):
    run = shutil.copytree(small_run, tmp_path / "run")
    with socket.create_server(("127.0.0.1", 0)) as busy:

        def refusal(path):
            assert main(["review", str(path), "--port", str(busy.getsockname()[1])]) == 2
            return capsys.readouterr().err

        assert "another --port" in refusal(run)
        assert "not a run folder" in refusal(tmp_path / "absent")
        (run / "summary.json").write_text("{")
        assert "damaged" in refusal(run)
        (run / "summary.json").unlink()
        assert "has not finished" in refusal(run)


def test_the_server_starts_without_torch():
    code = "import sys, adpu.workflows.review, adpu_review.server; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
