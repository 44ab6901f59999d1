import ast
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_the_package_and_the_app(tmp_path):
    source, expected = tmp_path / "source", set()
    for folder, package in (("adpu", "adpu"), ("apps/review", "adpu_review")):
        copy = shutil.copytree(ROOT / folder, source / folder)
        files = (path.relative_to(copy) for path in copy.rglob("*") if path.is_file())
        expected |= {f"{package}/{path.as_posix()}" for path in files if path.suffix != ".pyc"}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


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
