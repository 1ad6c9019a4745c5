import subprocess
import sys
import zipfile

import pytest

from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.keywords.articles import read_article
from crawler.keywords.names import Name, Vocabulary
from crawler.keywords.wordnet import DEBIAN_FOLDER
from imglean import InputError


@pytest.fixture
def expand(wordnet, monkeypatch):
    monkeypatch.setattr("crawler.keywords.wordnet.open_wordnet", lambda download: wordnet)

    def queries(text, sense=None, article=None):
        name = Name(text, sense)
        vocabulary = Vocabulary([name], CrawlSettings(), Progress())
        return vocabulary.queries(name, article and read_article(text, article))

    return queries


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("hammer", "hand tool"),
        ("glass", "container"),
        ("crane", "lifts"),
        ("Chairs", "seat"),
        ("pen", "writing"),
    ],
)
def test_the_everyday_object_is_chosen(expand, name, word):
    found = expand(name)
    assert word in found.definition and found.queries[0] == name and 1 < len(found.queries) <= 10


def test_queries_hold_synonyms_kinds_and_the_broader_term(expand):
    assert {"drinking glass", "wineglass", "glass container"} <= set(expand("glass").queries)


@pytest.mark.parametrize("name", ["Eames lounge 670", "Henry Moore", "椅子", "man", "!!"])
def test_other_names_are_searched_as_typed(expand, name):
    assert expand(name).queries == [name]


def test_a_sense_can_be_pinned(expand):
    assert expand("crane", "bird").sense == expand("crane", "crane.n.05").sense == "crane.n.05"
    with pytest.raises(InputError, match=r"no sense 'fruit'(.|\n)*crane\.n\.05"):
        expand("crane", "fruit")


def test_wikipedia_adds_kinds_only_if_it_is_about_the_same_sense(expand):
    seat = "A chair is a seat. The cantilever chair is new. Cantilever chairs flex. The chair, the chair."
    assert "cantilever chair" in expand("chair", article=seat).queries
    material = "Glass is a brittle transparent solid. Float glass is flat. Float glass is cheap."
    assert "float glass" not in expand("glass", article=material).queries


def test_nltk_data_gives_the_same_order_under_any_hash_seed(expand, tmp_path):
    if not DEBIAN_FOLDER.exists():
        pytest.skip("needs Debian's wordnet-base to make an NLTK archive from")
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora/wordnet.zip", "w") as archive:
        for file in DEBIAN_FOLDER.iterdir():
            archive.write(file, f"wordnet/{file.name}")
    script = (
        "from crawler.keywords import expansion, senses, wordnet as w; n = w.open_wordnet(download=False);"
        "print('.zip' in str(n.root), expansion.expand(n, 'chair', senses.everyday_sense(n, 'chair'), None, 10))"
    )
    for seed in "12":
        environment = {"NLTK_DATA": str(tmp_path), "PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        assert output.strip() == f"True {expand('chair').queries}"
