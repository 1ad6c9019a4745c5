import re
import subprocess
import sys
import zipfile

import pytest

from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.keywords.articles import read_article
from crawler.keywords.names import Name
from crawler.keywords.vocabulary import Vocabulary
from crawler.keywords.wordnet import DEBIAN_FOLDER
from imglean import ImgleanError, InputError
from processing.ranking.text import Mentions


@pytest.fixture
def expand(wordnet, monkeypatch):
    monkeypatch.setattr("crawler.keywords.wordnet.open_wordnet", lambda **_: wordnet)

    def queries(text, sense=None, article=None, **details):
        name = Name(text, sense, **details)
        vocabulary = Vocabulary([name], CrawlSettings(), Progress())
        hit = article and {"article": read_article(text, article)}
        return vocabulary.queries(
            name, hit if hit and vocabulary.is_own_article(name, hit) else None
        )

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
    assert {"drinking glass", "wineglass"} <= set(expand("glass").queries)
    assert {"hammer tool", "claw hammer"} <= set(
        expand("hammer", article="A hand tool. The claw hammer.").queries
    )
    assert "automobile" in expand("car").queries


@pytest.mark.parametrize(
    ("name", "stray"),
    [
        ("hammer", "maul|plexor"),
        ("apple", "^Delicious$"),
        ("cat", "wild"),
        ("dog", "toy"),
        ("tank", "tower"),
        ("bat", "placental"),
    ],
)
def test_words_that_find_something_else_are_not_searched(expand, name, stray):
    assert not [query for query in expand(name).queries if re.search(stray, query)]


def test_a_doubtful_sense_gets_its_kinds_only_once_it_is_pinned(expand):
    assert expand("ring").queries == ["ring"] and len(expand("ring", "hoop.n.02").queries) > 1


def test_a_description_chooses_the_sense_and_an_exclusion_removes_queries(expand):
    crane = expand("crane", description="a tall wading bird with a long neck")
    assert (crane.sense, crane.queries[:2]) == ("crane.n.05", ["crane bird", "crane"])
    assert "crane.n.04" in crane.other_senses
    assert expand("crane", description="folded origami").queries == [
        "crane folded origami",
        "crane",
    ]
    assert "armchair" in set(expand("chair").queries) - set(
        expand("chair", exclusions=("armchairs",)).queries
    )


@pytest.mark.parametrize(
    ("title", "opening", "fits"),
    [
        ("Hammer", "A hammer is a tool, most often a hand tool, with a weighted head.", True),
        ("Claw hammer", "A claw hammer is a hammer used in carpentry.", True),
        ("Geologist's hammer", "A geologist's hammer is a hammer for splitting rocks.", True),
        ("Mallet", "A mallet is a tool used for imparting force.", True),
        ("MC Hammer", "Stanley Burrell, known as MC Hammer, is an American rapper.", False),
        ("Water hammer", "Hydraulic shock is a pressure surge in a pipe.", False),
        ("Hammer throw", "The hammer throw is one of the four throwing events.", False),
        ("Hammer (film)", "Hammer is a 1972 film.", False),
        ("Blacksmith", "A blacksmith forges iron with a hammer and other tools.", False),
    ],
)
def test_only_articles_about_the_sense_are_read(expand, title, opening, fits):
    vocabulary = Vocabulary([Name("hammer")], CrawlSettings(), Progress())
    assert vocabulary.is_on_topic(expand("hammer"), {"title": title, "opening": opening}) == fits


def test_a_name_s_own_words_are_no_stop_words():
    assert Mentions("watering can")("Two watering-cans") and Mentions("can")("tin_can.jpg")
    assert not Mentions("watering can")("Watering the lawn")
    assert Mentions("Statue of Liberty")("liberty statue")


def test_a_failed_wordnet_download_says_why(monkeypatch, tmp_path):
    def refuse(*_, print_error_to, **__):
        print("[nltk_data] Error loading wordnet: no proxies", file=print_error_to)

    monkeypatch.setattr("nltk.download", refuse)
    monkeypatch.setattr("nltk.data.path", [])
    monkeypatch.setattr("crawler.keywords.wordnet.DEBIAN_FOLDER", tmp_path)
    with pytest.raises(ImgleanError, match="download failed: Error loading wordnet: no proxies"):
        Vocabulary([Name("crane", "bird")], CrawlSettings(), Progress())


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
        "print('.zip' in str(n.root), expansion.expand(n, 'chair', senses.everyday_sense(n, 'chair'), {}, 10))"
    )
    for seed in "12":
        environment = {"NLTK_DATA": str(tmp_path), "PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        assert output.strip() == f"True {expand('chair').queries}"
