import ast
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from adpu.learn.settings import NetworkSettings
from adpu.runs.models import pretrained_weights

ROOT = Path(__file__).parent.parent
# Makes any use of the network by a Python process an error that no library catches.
OFFLINE = """import os, socket, sys
def refuse(event, arguments):
    is_remote = event == "socket.connect" and arguments[0].family != socket.AF_UNIX
    if is_remote or event == "socket.getaddrinfo":
        print("The network was used:", arguments, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(refuse)
"""


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("adpu", "apps"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Everything"]):
        run(*git, *words)
    return f"git+{source.as_uri()}"


def shipped_files():
    return {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, package in (("adpu", "adpu"), ("apps/review", "adpu_review"))
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


def test_the_wheel_holds_every_file_of_the_package_and_the_app(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info" not in name} == shipped_files()


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_install_elsewhere_passes_the_images_check_offline(origin, request, tmp_path):
    pretrained_weights(NetworkSettings())  # the image holds them
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    run(*pip, "--no-build-isolation", "--target", tmp_path, request.getfixturevalue(origin))
    assert all((tmp_path / name).is_file() for name in shipped_files())
    (tmp_path / "sitecustomize.py").write_text(OFFLINE)
    path = os.pathsep.join(map(str, [tmp_path / "bin", Path(sys.executable).parent, os.defpath]))
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path), "PATH": path}}
    assert str(tmp_path) in run("python", "-P", "-c", "import adpu; print(adpu.__file__)", **there)
    assert "measures and trains" in run("sh", ROOT / "docker/check.sh", "--device", "cpu", **there)


def test_every_imported_library_is_declared():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {canonicalize_name(Requirement(one).name) for one in listed}
    imported = set()
    for path in (*ROOT.glob("adpu/**/*.py"), *ROOT.glob("apps/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {one.name.partition(".")[0] for one in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    assert not [
        name
        for name in imported - sys.stdlib_module_names - {"adpu", "adpu_review"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, ())))
    ]
