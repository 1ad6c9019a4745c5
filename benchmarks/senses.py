"""How often a name gets its everyday sense, and how many of its queries find that thing.

All expectations are model-labelled. Queries come from WordNet alone, without Wikipedia's articles.
"""

from pathlib import Path

from cluster.progress import Progress
from crawler.config import CrawlSettings
from crawler.keywords.names import Name
from crawler.keywords.senses import everyday_sense
from crawler.keywords.vocabulary import Vocabulary, load_wordnet

LABELS = Path(__file__).with_name("query_labels.txt")

# Each name lists broader terms, any of which marks an acceptable sense.
PAPER = {
    "bowl": "vessel dish", "candle": "lamp", "chair": "seat", "desk": "table",
    "door": "movable_barrier", "fork": "cutlery", "glass": "container", "hammer": "hand_tool",
    "knife": "edge_tool", "lamp": "source_of_illumination furniture", "pen": "writing_implement",
    "spoon": "cutlery", "sunglasses": "spectacles", "torch": "light electric_lamp",
    "watch": "timepiece",
}  # fmt: skip
# Listed before the scoring rule was written, and never used to adjust it. They did serve, with others,
# to tune the rules for queries.
UNSEEN = {
    "anchor": "hook", "axe": "edge_tool", "basket": "container", "bell": "acoustic_device",
    "belt": "accessory", "bottle": "vessel", "broom": "cleaning_implement", "brush": "implement",
    "button": "fastener", "camera": "photographic_equipment", "clock": "timepiece",
    "comb": "device", "drill": "tool", "fan": "device", "flute": "woodwind",
    "guitar": "stringed_instrument", "hat": "headdress", "iron": "home_appliance", "kettle": "pot",
    "ladder": "stairs", "lock": "fastener", "mug": "drinking_vessel", "needle": "implement",
    "pan": "cooking_utensil", "plate": "flatware", "ruler": "measuring_stick",
    "shovel": "hand_tool", "sock": "hosiery", "turkey": "domestic_fowl",
    "whistle": "acoustic_device wind_instrument",
}  # fmt: skip


def sense_accuracy(wordnet, title, names):
    wrong = []
    for name, expected in names.items():
        sense = everyday_sense(wordnet, name)
        paths = sense.hypernym_paths() if sense else []
        broader = {word for path in paths for step in path for word in step.lemma_names()}
        if not broader & set(expected.split()):
            wrong.append(name)
    print(f"senses of {title}: {len(names) - len(wrong)} of {len(names)}; wrong: {wrong}")


def query_precision():
    """A query without a label counts as wrong, and is printed so that it can be labelled."""
    lines = [line.split(", ") for line in LABELS.read_text().splitlines() if line[0] != "#"]
    labels = {Name(line[0].lstrip("!")): line for line in lines}
    vocabulary = Vocabulary(list(labels), CrawlSettings(), Progress())
    own, related = [], []
    for name, line in labels.items():
        first, *others = queries = vocabulary.queries(name).queries
        own.append(first in line)
        related += [query in line for query in others]
        for query in queries:
            if query not in line and f"!{query}" not in line:
                print(f"no label for {query!r}")
    for title, verdicts in {"all queries": own + related, "related queries": related}.items():
        print(f"{title}: {sum(verdicts)} of {len(verdicts)}, {sum(verdicts) / len(verdicts):.1%}")


if __name__ == "__main__":
    wordnet = load_wordnet(CrawlSettings())
    sense_accuracy(wordnet, "the paper's names", PAPER)
    sense_accuracy(wordnet, "unseen names", UNSEEN)
    query_precision()
