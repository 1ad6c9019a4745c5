"""The k-means of a large run's embeddings, with the limits lowered so that 80 pictures are many."""

import shutil
from pathlib import Path

import pytest

from cluster.store import open_store
from imglean import Run
from imglean.exports import diversity
from imglean.models import load_models
from imglean.review import alike
from imglean.review.snapshot import Snapshot
from imglean.search import index
from imglean.stages import embedding_clusters
from imglean.stages.embedding_clusters import EmbeddingClusters
from tests.support.pictures import KEEP_PAINTED, write_pools

pytestmark = pytest.mark.slow
CLASSIC, KINDS = load_models("classic"), ("chair", "hammer", "cup", "key")


@pytest.fixture(scope="module", autouse=True)
def low_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding_clusters, "_MIN_IMAGES", 50)
        patch.setattr(embedding_clusters, "_CLUSTERS_FOR_PARTITION", 8)
        patch.setattr(alike, "_LARGE_NAME", 50)
        patch.setattr(diversity, "_IN_PARTITION", 30)
        yield


@pytest.fixture(scope="module")
def processed(tmp_path_factory, low_limits):
    """One name, of four kinds of thing."""
    folder = tmp_path_factory.mktemp("clusters")
    files = write_pools(folder / "photos", KINDS, right=20, wrong=0).glob("*/*")
    (folder / "list.csv").write_text("\n".join(["name,path", *(f"all,{file}" for file in files)]))
    run = Run(folder / "run", KEEP_PAINTED | {"rank.min_score": 0})
    run.add(folder / "list.csv")
    run.process(until="rank")
    return folder


@pytest.fixture
def location(processed, tmp_path):
    return shutil.copytree(processed / "run", tmp_path / "run")


def kind_of(row):
    return Path(row["source"]).parent.name


def test_a_search_reads_only_the_nearest_clusters_unless_they_hold_too_few(
    processed, location, monkeypatch
):
    photo, everything = processed / "photos/cup/a3.jpg", index._read_embeddings
    monkeypatch.setattr(index, "_read_embeddings", None)
    found = list(Run(location).search(image=photo, count=5))
    assert found[0].source == str(photo) and {Path(one.source).parent.name for one in found} == {
        "cup"
    }
    monkeypatch.setattr(index, "_read_embeddings", everything)
    assert len(Run(location).search(image=photo, count=70)) == 70


def test_a_top_up_keeps_the_centres_and_is_found(location, tmp_path):
    store, run = open_store(location), Run(location)
    before = EmbeddingClusters.read(store, CLASSIC).centres
    run.add(more := write_pools(tmp_path / "more", ["cup"], 1, 0, first=900))
    run.process(until="filter")
    assert EmbeddingClusters.read(store, CLASSIC) is None
    run.process(until="rank")
    assert (EmbeddingClusters.read(store, CLASSIC).centres == before).all()
    [best] = run.search(image=more / "cup/a900.jpg", count=1)
    assert best.name == "cup" and not run.verify().damage


def test_a_lost_object_leaves_search_working_and_is_made_again(processed, location):
    store = open_store(location)
    store.delete(store.list("parts/embedding-clusters/lists"))
    assert len(Run(location).search(image=processed / "photos/cup/a3.jpg", count=5)) == 5
    Run(location).process(until="rank")
    assert EmbeddingClusters.read(store, CLASSIC)


def test_a_large_name_is_grouped_by_the_runs_clusters(location):
    store = open_store(location)
    kinds = {row["id"]: kind_of(row) for row in Run(location).rows(status="kept")}
    groups = alike.alike_groups(store, CLASSIC, Snapshot(store, ["all"], ""))
    members = [[kinds[image] for _, image in group.pictures] for group in groups]
    assert len(groups) == 8 and sum(map(len, members)) == len(kinds)
    assert sum(max(map(own.count, KINDS)) for own in members) >= 0.9 * len(kinds)


def test_a_diverse_export_of_a_large_name_covers_every_kind(location, tmp_path):
    assert Run(location).export(tmp_path / "out", diverse=8) == 8
    credits = (tmp_path / "out/attribution.csv").read_text()
    assert all(f"/{kind}/" in credits for kind in KINDS)
    kept = Run(location).status().total.kept
    assert Run(location).export(tmp_path / "vectors", "embeddings") == kept
