"""`adpu review`: check the runs and the address, then serve the app."""

import errno
import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

from adpu.console import say, warn
from adpu.errors import UserError
from adpu.runs.folder import RunFolder

PASSWORD_VARIABLE = "ADPU_REVIEW_PASSWORD"
_PASSWORD_LENGTHS = range(12, 257)

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def review(
    paths: Sequence[Path],
    host: str,
    port: int,
    password_file: Path | None,
    mri_dir: Path | None,
    user_header: str | None = None,
) -> None:
    """Returns when the server is stopped."""
    password = read_password(password_file)
    address = checked_address(host, password)
    if user_header is not None and not re.fullmatch("[A-Za-z0-9_-]+", user_header):
        raise UserError("Give --user-header a header's name alone, such as X-Remote-User.")
    runs = [RunFolder(path) for path in {path.resolve(): path for path in paths}.values()]
    with _bound(address, port) as listener:
        from adpu_review.server import serve
        from adpu_review.store import RunStore

        if not address.is_loopback:
            warn(
                "Other machines can connect, and the password and the images cross the network "
                "unencrypted. docs/how-to/review.md shows how to use an SSH tunnel instead."
            )
        name = f"[{address}]" if address.version == 6 else str(address)
        name = socket.gethostname() if address.is_unspecified else name
        link = f"http://{name}:{listener.getsockname()[1]}"
        if password is None:  # every account on this machine can reach the port
            password = secrets.token_hex(24)
            link += f"/?token={password}"
        ready = f"The review is at {link} (Ctrl-C stops it)."
        if user_header:
            ready += f" It answers only a proxy that sets {user_header}."
        serve(RunStore(runs, mri_dir), listener, password, user_header, lambda: say(ready))


def read_password(file: Path | None) -> str | None:
    """Never from the command line, which other users of the machine can read."""
    try:
        password = file.read_text("utf-8-sig") if file else os.environ.get(PASSWORD_VARIABLE)
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"Can't read {file} as text. Check --password-file.") from error
    if password is None:
        return None
    password = password.strip()
    if len(password) not in _PASSWORD_LENGTHS or not password.isprintable():
        raise UserError(
            f"The password in {file or PASSWORD_VARIABLE} must be one line of "
            f"{_PASSWORD_LENGTHS[0]} to {_PASSWORD_LENGTHS[-1]} characters."
        )
    return password


def checked_address(host: str, password: str | None) -> Address:
    """Names aren't taken, since looking one up would be a request to another machine."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host.lower() == "localhost" else host)
    except ValueError as error:
        raise UserError(f"'{host}' is not an IP address. Give --host one, in numbers.") from error
    if not address.is_loopback and password is None:
        raise UserError(
            f"Listening on {host} lets other machines reach patients' images, so it needs a "
            f"password. Set {PASSWORD_VARIABLE}, or give --password-file."
        )
    return address


def _bound(address: Address, port: int) -> socket.socket:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        return socket.create_server((str(address), port), family=family)
    except OSError as error:
        remedy = "Check --host." if error.errno == errno.EADDRNOTAVAIL else "Choose another --port."
        reason = os.strerror(error.errno or 0)
        raise UserError(f"Can't listen on {address}, port {port}: {reason}. {remedy}") from error
