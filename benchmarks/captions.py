"""Generated captions of real sculptures, as people write them on photo sites."""

WORKS = {
    "Henry Moore": [
        "Oval with Points",
        "King and Queen",
        "Large Two Forms",
        "Draped Seated Woman",
        "Knife Edge Two Piece",
        "The Archer",
        "Locking Piece",
        "Family Group",
    ],
    "Auguste Rodin": [
        "The Thinker",
        "The Kiss",
        "The Burghers of Calais",
        "The Gates of Hell",
        "The Age of Bronze",
        "Monument to Balzac",
        "Eve",
        "The Walking Man",
    ],
    "Antonio Canova": [
        "The Three Graces",
        "Cupid and Psyche",
        "Perseus with the Head of Medusa",
        "Venus Victrix",
        "Theseus and the Minotaur",
        "Hebe",
    ],
    "Barbara Hepworth": [
        "Single Form",
        "Winged Figure",
        "The Family of Man",
        "Pelagos",
        "Squares with Two Circles",
        "Mother and Child",
    ],
    "Giambologna": [
        "Hercules and the Centaur Eurytion",
        "Mercury",
        "Fountain of Neptune",
        "Samson Slaying a Philistine",
    ],
    "Gian Lorenzo Bernini": [
        "Apollo and Daphne",
        "David",
        "Ecstasy of Saint Teresa",
        "Fountain of the Four Rivers",
        "Elephant and Obelisk",
        "Medusa",
    ],
    "Constantin Brâncuși": [
        "Bird in Space",
        "The Endless Column",
        "Sleeping Muse",
        "Table of Silence",
    ],
    "Alexander Calder": ["Flamingo", "La Grande Vitesse", "Eagle", "Lobster Trap and Fish Tail"],
}
PLACES = [
    "Kew Gardens",
    "Princeton University",
    "Yorkshire Sculpture Park",
    "the Louvre",
    "Tate Britain",
    "Florence",
    "Denver Botanic Gardens",
    "Paris",
    "the Met",
    "Villa Borghese",
    "Chicago",
    "Stanford campus",
]
# Forms with the title, and forms without. The title rules were written against the first of each.
FORMS = [
    (
        [
            "{title}, {year} by {creator}",
            '{creator}\'s "{title}" sculpture',
            "{title} - {creator} - {place} ({n})",
            "{title} at {place}",
            "DSC{n}.jpg <b>{title}</b>",
            "{lower}",
            "{surname} {title}",
            "We saw {title} on our trip to {place}",
        ],
        [
            "This graceful sculpture was at {place}",
            "{creator} sculpture at {place}",
            "{place}",
            "IMG_{n}",
        ],
    ),
    (
        [
            "{creator}: {title} ({year})",
            "File:{joined}_{n}.jpg",
            "{place}, {title}, bronze",
            '<a href="https://example.org/{n}">{title}</a> by {surname}, seen in the rain',
            "Detail of {title} in {place}",
            "{upper} | {place} | P{n}345",
            "Another shot of {surname}'s {title}. Lovely light that day!",
            "{title} {creator} {year}",
            "me and {lower}",
            "A cast of the famous {title} stands outside {place}",
        ],
        [
            "Sunny afternoon in {place}",
            "{creator} exhibition, {place} {year}",
            "Untitled",
            "DSCN{n}.JPG",
            "Beautiful statue by {surname}",
            "Holiday {year}, day {n}",
        ],
    ),
]


def works(*, seen):
    return [
        (creator, title) for creator, titles in WORKS.items() for title in titles[not seen :: 2]
    ]


def captions_of(creator, title, generator, *, seen):
    """For three to eight photos, mostly from one place. Two in five do not give the title."""
    home, found = generator.choice(PLACES), []
    for _ in range(generator.randint(3, 8)):
        values = {
            "title": title,
            "lower": title.lower(),
            "upper": title.upper(),
            "joined": title.replace(" ", "_"),
            "creator": creator,
            "surname": creator.split()[-1],
            "place": home if generator.random() < 0.7 else generator.choice(PLACES),
            "year": generator.randint(1880, 2015),
            "n": generator.randint(1000, 9999),
        }
        found.append(generator.choice(FORMS[not seen][generator.random() < 0.4]).format(**values))
    return found
