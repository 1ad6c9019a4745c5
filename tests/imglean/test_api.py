import subprocess
import sys

import pytest

import imglean
from tests.support.pictures import write_pools

pytestmark = pytest.mark.slow

SCRIPT = """
import asyncio, signal, sys
import imglean

def everything(folder):
    run = imglean.Run(folder, {"crawl.limit": 16, "models": "classic"}, workers=2)
    run.demo()
    run.index()
    run.export(folder + "-out", "coco")
    masks = imglean.outline(folder + "-out")
    assert run.identify(masks[0].image)[0].name and run.similar(masks[0].image).images[0].likeness > 0.9
    assert run.find_shapes(masks[0].image)[0].error is None
    with run.serve() as server:
        assert server.url
    assert run.table().num_rows >= 64 and "points" in run.table("prototypes").column_names

async def as_in_a_notebook():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    everything("first")
    everything("second")
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

asyncio.run(as_in_a_notebook())
"""


def test_it_works_twice_inside_an_event_loop_with_no_main_guard_and_prints_nothing(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_every_public_name_can_be_imported():
    assert all(getattr(imglean, name).__name__ == name for name in imglean.__all__)


def test_the_arrow_table_holds_the_rows_with_the_user_s_columns(tmp_path):
    write_pools(tmp_path, ["cup"], 2, 0)
    lines = (
        '{"path": "cup/a0.jpg", "shelf": 1, "id": 5}',
        '{"path": "cup/a1.jpg", "shelf": "top", "id": 6}',
    )
    (tmp_path / "list.jsonl").write_text("\n".join(lines))
    run = imglean.Run(tmp_path / "run")
    run.add(tmp_path / "list.jsonl")
    assert run.table().to_pylist() == [row | {"shelf": str(row["shelf"])} for row in run.rows()]
    assert run.table("prototypes").num_rows == run.table("pages").num_rows == 0
