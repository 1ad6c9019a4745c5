"""Put watermarks and text on photos, and make collages of them."""

import io

from PIL import Image, ImageDraw, ImageFont, ImageOps

WORDS = "summer sale best guide how to make your own easy tips new top ten ideas free today love home life why every day".split()  # noqa: SIM905, E501
BRANDS = (
    "photobank",
    "stockpix",
    "PICTURA",
    "imagehaus",
    "sample",
    "PREVIEW",
    "FotoDepot",
    "proof",
)


def opened(file):
    image = Image.open(file).convert("RGB")
    image.thumbnail((480, 480))
    return image


def encoded(image):
    image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def watermarked(image, random):
    """One large mark, a tiled one, or a signature in a corner."""
    width, height = image.size
    kind, side = random.choice(["middle", "tiled", "tiled", "corner"]), 2 * max(image.size)
    brand = random.choice(["{}", "{}", "© {}", "www.{}.example"]).format(random.choice(BRANDS))
    size = width * random.uniform(
        *{"middle": (0.08, 0.16), "tiled": (0.04, 0.09), "corner": (0.05, 0.08)}[kind]
    )
    font, layer = ImageFont.load_default(size), Image.new("L", (side, side))
    pen, ink, bold = ImageDraw.Draw(layer), random.randint(100, 220), random.choice([0, 1])
    step = int(pen.textlength(brand, font) * random.uniform(1.2, 1.8))
    places = {
        "middle": [(side / 2, side / 2)],
        "tiled": [
            (x + y % step, y) for x in range(0, side, step) for y in range(0, side, int(3.5 * size))
        ],
        "corner": [((side + width - step) / 2, (side + height) / 2 - size)],
    }
    for place in places[kind]:
        pen.text(place, brand, ink, font, "mm", stroke_width=bold)
    layer = layer.rotate(0 if kind == "corner" else random.choice([0, 0, 20, 30, 45]))
    left, top = (side - width) // 2, (side - height) // 2
    colour = random.choice(["white", "white", "white", "grey"])
    return Image.composite(
        Image.new("RGB", image.size, colour),
        image,
        layer.crop((left, top, left + width, top + height)),
    )


def with_text(image, random):
    """A headline or a caption, on the picture or on a band across it."""
    image, (width, height) = image.copy(), image.size
    pen, size = ImageDraw.Draw(image), width * random.uniform(0.05, 0.11)
    lines = [
        " ".join(random.sample(WORDS, random.randint(2, 4))) for _ in range(random.randint(1, 3))
    ]
    text = random.choice([str.upper, str.title, str.capitalize])("\n".join(lines))
    middle = width / 2, height * random.choice([0.15, 0.5, 0.85])
    ink, paper = random.sample(
        ["white", "black", random.choice(["gold", "red", "navy", "teal"])], 2
    )
    if has_band := random.random() < 0.5:
        reach = 0.75 * size * len(lines)
        pen.rectangle((0, middle[1] - reach, width, middle[1] + reach), paper)
    style = {"stroke_width": 0 if has_band else 2, "stroke_fill": paper, "align": "center"}
    pen.multiline_text(middle, text, ink, ImageFont.load_default(size), "mm", **style)
    return image


def collage(images, random):
    columns, rows = random.choice([(2, 1), (1, 2), (2, 2), (2, 2), (3, 1), (3, 2), (3, 3)])
    gap, (width, height) = random.choice([0, 0, 3, 8]), (480 // columns, 400 // rows)
    sheet = Image.new("RGB", (480, 400), random.choice(["white", "white", "black"]))
    for cell in range(columns * rows):
        tile = ImageOps.fit(images[cell % len(images)], (width - gap, height - gap))
        sheet.paste(tile, (cell % columns * width + gap // 2, cell // columns * height + gap // 2))
    return sheet


def preset_examples(groups, count, random):
    """For each preset, `count` encoded pictures that show it. A group holds one name's files."""

    def photos(number):
        files = random.choice(groups)
        return [opened(file) for file in random.sample(files, min(number, len(files)))]

    return {
        "watermarks": [encoded(watermarked(photos(1)[0], random)) for _ in range(count)],
        "text": [encoded(with_text(photos(1)[0], random)) for _ in range(count)],
        "collages": [encoded(collage(photos(9), random)) for _ in range(count)],
    }
