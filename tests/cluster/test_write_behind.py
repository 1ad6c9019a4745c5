from threading import Event

import pytest

from cluster.errors import StoreError
from cluster.store import open_store
from cluster.store.write_behind import write_behind


def test_writes_return_early_and_are_all_stored_at_the_end(tmp_path, monkeypatch):
    store, may_write = open_store(tmp_path), Event()
    stored = store.write
    monkeypatch.setattr(store, "write", lambda *given: may_write.wait(10) and stored(*given))
    with write_behind(store) as write:
        write("first", b"x")
        assert not store.list()
        may_write.set()
        for number in range(30):
            write(f"more/{number}", b"x")
    assert len(store.list()) == 31


@pytest.mark.parametrize("later_writes", [0, 30])
def test_a_failed_write_is_raised(tmp_path, later_writes):
    with pytest.raises(StoreError, match="outside"), write_behind(open_store(tmp_path)) as write:
        for key in ["../wrong", *map(str, range(later_writes))]:
            write(key, b"x")
