"""The ways in which the web copies a picture. Each takes a Pillow image and a random generator."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

_GREY_WEIGHTS = (0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3)


def rescaled(image, random):
    scale = max(random.uniform(0.25, 0.9), 66 / min(image.size))
    method = random.choice(["BICUBIC", "BILINEAR", "LANCZOS"])
    return image.resize([round(side * scale) for side in image.size], Image.Resampling[method])


def recompressed(image, random):
    image.save(file := io.BytesIO(), "JPEG", quality=random.randint(15, 60))
    return Image.open(file)


def mirrored(image, random):
    return ImageOps.mirror(image)


def cropped(image, random):
    """Each edge loses up to 20%."""
    return ImageOps.crop(
        image, tuple(round(side * random.uniform(0, 0.2)) for side in image.size * 2)
    )


def framed(image, random):
    """A border all round, or bars on two sides, of 2% to 20% of the shorter side."""
    colour = random.choice(["white", "black", tuple(random.choices(range(256), k=3))])
    width = round(min(image.size) * random.uniform(0.02, 0.2))
    return ImageOps.expand(image, random.choice([width] * 4 + [(width, 0), (0, width)]), colour)


def watermarked(image, random):
    """A line of text, from faint to opaque, that is level or runs at a slant."""
    layer = Image.new("RGBA", image.size)
    font = ImageFont.load_default(min(image.size) * random.uniform(0.06, 0.16))
    place = image.width * random.uniform(0.35, 0.65), image.height * random.choice([0.1, 0.5, 0.9])
    ink = (
        *random.choice([(0, 0, 0), (128,) * 3, (255,) * 3, (220, 0, 0)]),
        random.randint(80, 255),
    )
    ImageDraw.Draw(layer).text(place, "stock.example", ink, font, anchor="mm")
    layer = layer.rotate(random.choice([0, 0, 30]), Image.Resampling.BILINEAR)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def captioned(image, random):
    """Text on a bar over the top or bottom 8% to 20%, or bold outlined text with no bar."""
    layer = Image.new("RGBA", image.size)
    draw, height = ImageDraw.Draw(layer), image.height * random.uniform(0.08, 0.2)
    top = random.choice([0, image.height - height])
    paper, ink = random.choice([(0, "white"), (255, "black")])
    if opacity := random.choice([0, 150, 255]):
        draw.rectangle((0, top, image.width, top + height), (paper, paper, paper, opacity))
    font = ImageFont.load_default(0.7 * height)
    outline = {} if opacity else {"stroke_width": round(height / 16), "stroke_fill": (paper,) * 3}
    draw.text((image.width / 2, top + height / 2), "SEEN TODAY", ink, font, "mm", **outline)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def turned(image, random):
    """By 90, 180 or 270 degrees, and half of the time mirrored too."""
    image = image.rotate(random.choice([90, 180, 270]), expand=True)
    return ImageOps.mirror(image) if random.random() < 0.5 else image


def grey(image, random):
    """By the weights of BT.601 or BT.709, or by the mean of the channels."""
    return image.convert("L", (*random.choice(_GREY_WEIGHTS), 0)).convert("RGB")


def retouched(image, random):
    """Brightness and contrast each change by up to 15%, and it may be sharpened."""
    for kind in (ImageEnhance.Brightness, ImageEnhance.Contrast):
        image = kind(image).enhance(random.uniform(0.85, 1.15))
    return ImageEnhance.Sharpness(image).enhance(random.uniform(1, 2))


def reposted(image, random):
    """Cropped, rescaled and recompressed, one after the other."""
    image = cropped(image, random)
    image = image.resize([round(side * 0.7) for side in image.size], Image.Resampling.BICUBIC)
    return recompressed(image, random)


EDITS = [rescaled, recompressed, mirrored, cropped, framed, watermarked, captioned, turned, grey]


def varied(image, number):
    """A recompression at a quality and a size that differ for each number."""
    image = image.resize([round(side * (1 + number // 50 / 100)) for side in image.size])
    image.save(file := io.BytesIO(), "JPEG", quality=45 + number % 50)
    return Image.open(file)


def with_subject(scene, subject, mask, share, random):
    """A fixed camera's frame: no copy, but the scene with a subject over `share` of its area."""
    box = mask.point(lambda opacity: opacity > 127).getbbox()
    subject, mask = subject.crop(box), mask.crop(box)
    scale = (share * scene.width * scene.height / (np.asarray(mask).sum() / 255)) ** 0.5
    size = [max(round(side * scale), 1) for side in mask.size]
    place = [
        round((room - side) * random.uniform(0.2, 0.8))
        for room, side in zip(scene.size, size, strict=True)
    ]
    frame = scene.copy()
    frame.paste(subject.resize(size), place, mask.resize(size))
    noise = np.random.default_rng(random.getrandbits(32)).normal(0, 2, (*scene.size[::-1], 1))
    return Image.fromarray((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8))
