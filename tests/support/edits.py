"""The ways in which the web copies a picture. Each takes a Pillow image and a random generator."""

import io

from PIL import Image, ImageDraw, ImageFont, ImageOps


def rescaled(image, chance):
    scale = max(chance.uniform(0.35, 0.8), 66 / min(image.size))
    return image.resize([round(side * scale) for side in image.size], Image.Resampling.BICUBIC)


def recompressed(image, chance):
    image.save(file := io.BytesIO(), "JPEG", quality=chance.randint(15, 50))
    return Image.open(file)


def mirrored(image, chance):
    return ImageOps.mirror(image)


def cropped(image, chance):
    """Each edge loses up to 15%."""
    return ImageOps.crop(
        image, tuple(round(side * chance.uniform(0, 0.15)) for side in image.size * 2)
    )


def framed(image, chance):
    colour = chance.choice(["white", "black", tuple(chance.choices(range(256), k=3))])
    return ImageOps.expand(image, round(min(image.size) * chance.uniform(0.03, 0.15)), colour)


def watermarked(image, chance):
    layer = Image.new("RGBA", image.size)
    font = ImageFont.load_default(min(image.size) * chance.uniform(0.07, 0.13))
    place = image.width * chance.uniform(0.35, 0.65), image.height * chance.choice([0.1, 0.5, 0.9])
    ink = (*[chance.choice([0, 128, 255])] * 3, chance.randint(100, 255))
    ImageDraw.Draw(layer).text(place, "stock.example", ink, font, anchor="mm")
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


EDITS = [rescaled, recompressed, mirrored, cropped, framed, watermarked]
