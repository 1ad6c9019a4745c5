import subprocess
import sys

import pytest

from processing.weights import FOLDER


@pytest.mark.parametrize("file", ["cluster.py", "processing.py", "crawler/__init__.py"])
def test_a_users_file_that_hides_one_of_the_packages_is_named(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    (tmp_path / "script.py").write_text("import imglean\nimglean.Run")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert f"{tmp_path / file.removesuffix('/__init__.py')} hides imglean's own" in done.stderr


def test_every_shipped_weight_file_has_a_model_card():
    lines = (FOLDER / "README.md").read_text().splitlines()
    carded = {name for line in lines if line.startswith("###") for name in line.split("`")[1::2]}
    assert carded == {f.name for f in FOLDER.iterdir() if f.suffix in (".npz", ".xz", ".onnx")}
