import pytest

from cluster.run.rows import row_log
from cluster.store import open_store
from cluster.store.regroup import bucket_of, check_scattered, gather
from imglean.pipeline import census
from imglean.pipeline.census import take_census
from imglean.pipeline.regrouping import View, regroup
from imglean.pipeline.slicing import Route


@pytest.mark.parametrize(("buckets", "names"), [(64, 300), (128, 5)])
def test_a_large_shuffle_keeps_each_buckets_order_with_few_sections(
    tmp_path, warm_engine, monkeypatch, buckets, names
):
    def add(batch):
        new = [{"name": f"name {n}", "source": f"{batch}/{n}"} for n in range(names)]
        log.append(new)
        rows.extend(new)

    def shuffled():
        counted = take_census(warm_engine, store)
        routes = [Route()] * len(counted.batches)
        [sections] = regroup(warm_engine, store, counted, routes, [View()]).values()
        for bucket, own in enumerate(sections):
            expected = [row["source"] for row in rows if bucket_of(row["name"], buckets) == bucket]
            assert (gather(store, own)["source"].to_pylist() if own else []) == expected
        return max(map(len, sections))

    monkeypatch.setattr(census, "_MIN_BUCKETS", buckets)
    monkeypatch.setattr(census, "_BATCH_FILES", 1)
    log, rows = row_log(store := open_store(tmp_path)), []
    for batch in range(27):
        add(batch)
    assert shuffled() == 3 + 3  # Three groups of eight, and the rest.
    merged = store.list("parts/merged")
    assert all(check_scattered(store, key) for key in merged)
    add(27)
    assert shuffled() == 3 + 4 and store.list("parts/merged") == merged
