"""What differs on other systems, as far as it can be imitated here."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from cluster.engine import open_engine
from cluster.errors import InputError
from cluster.store import open_store


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.11", True),
        ("darwin", "x86_64", "3.11", False),
        ("win32", "ARM64", "3.12", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_ray_is_required_only_where_it_has_a_wheel(system, machine, python, has_wheel):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [ray] = [need for need in map(Requirement, project["dependencies"]) if need.name == "ray"]
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert ray.marker.evaluate(platform) == has_wheel


def test_a_cluster_without_ray_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="needs Ray"):
        open_engine(address="auto")


def test_a_write_waits_for_a_reader_that_holds_the_file(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def replace_unless_open(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr("cluster.store.folder._REPLACE_WAITS", (0, 0))
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    (store := open_store(tmp_path)).write("key", b"new")
    assert store.read("key") == b"new" and not refusals
