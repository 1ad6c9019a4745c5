"""How often a name gets its everyday sense. The expected senses are model-labelled.

Each name lists broader terms, any of which marks an acceptable sense.
"""

from crawler.keywords.expansion import expand
from crawler.keywords.senses import everyday_sense
from crawler.keywords.wordnet import open_wordnet

PAPER = {
    "bowl": "vessel dish", "candle": "lamp", "chair": "seat", "desk": "table",
    "door": "movable_barrier", "fork": "cutlery", "glass": "container", "hammer": "hand_tool",
    "knife": "edge_tool", "lamp": "source_of_illumination furniture", "pen": "writing_implement",
    "spoon": "cutlery", "sunglasses": "spectacles", "torch": "light electric_lamp",
    "watch": "timepiece",
}  # fmt: skip
# Listed before the scoring rule was written, and never used to adjust it.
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

if __name__ == "__main__":
    wordnet = open_wordnet(download=True)
    for title, names in {"the paper's names": PAPER, "unseen names": UNSEEN}.items():
        right = 0
        for name, expected in names.items():
            sense = everyday_sense(wordnet, name)
            paths = sense.hypernym_paths() if sense else []
            broader = {word for path in paths for step in path for word in step.lemma_names()}
            is_right = bool(broader & set(expected.split()))
            right += is_right
            queries = expand(wordnet, name, sense, {}, 10) if sense else [name]
            print("right" if is_right else "WRONG", sense and sense.name(), ", ".join(queries))
        print(f"{title}: {right} of {len(names)}\n")
