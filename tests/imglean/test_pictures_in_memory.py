"""PIL images and arrays in place of files."""

import io

import numpy as np
import pytest
from PIL import Image

import imglean
from imglean import InputError, Run
from imglean.demo.drawing import draw
from imglean.inputs.pictures import picture_files
from processing.images.decoding import decode
from tests.support import silhouettes
from tests.support.pictures import encoded, write_pools

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
GREY, MASK = RGB[..., 0], RGB[..., 0] > 127


def sideways():
    (exif := Image.Exif())[0x0112] = 6
    return Image.open(io.BytesIO(encoded(np.rot90(RGB), "PNG", exif=exif)))


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (RGB, RGB),
        (RGB[:, ::-1], RGB[:, ::-1]),
        (RGB / 255, RGB),
        (RGB.astype(np.int64), RGB),
        (RGB.astype(np.uint16) * 257, RGB),
        (np.dstack([RGB, 255 + 0 * GREY]), RGB),
        (RGB[..., :1], GREY),
        (MASK, 255 * MASK),
        (MASK.astype(np.uint8), 255 * MASK),
        (Image.fromarray(RGB), RGB),
        (Image.fromarray(RGB).convert("CMYK"), RGB),
        (Image.fromarray(GREY.astype(np.uint16) * 257), GREY),
        (sideways(), RGB),
    ],
)
def test_each_kind_of_picture_gives_its_pixels(picture, expected):
    [file] = picture_files(picture)
    assert (decode(file.read()).rgb == np.atleast_3d(expected)).all()


def test_lists_and_batches_are_several_pictures(tmp_path):
    (path := tmp_path / "a.png").write_bytes(encoded(RGB, "PNG"))
    assert [file.text for file in picture_files([path, RGB])] == [str(path), "image-1"]
    assert len(picture_files(np.stack([RGB] * 3))) == 3
    assert len(picture_files(np.array([str(path)] * 2))) == 2
    with pytest.raises(InputError, match="not int"):
        picture_files(7)


@pytest.mark.slow
def test_every_function_answers_as_it_does_for_the_file(tmp_path):
    image = draw("chair", 1, is_plain=True, side=160)
    image = Image.fromarray(np.asarray(image))
    image.save(file := tmp_path / "chair.png")
    (run := Run(tmp_path / "run", workers=1)).add(
        write_pools(tmp_path / "in", ["chair"], right=8, wrong=0), curated=True
    )
    run.process()
    run.index()
    silhouettes.write_specimens(tmp_path / "specimens", 2, 3)
    imglean.train_shapes(tmp_path / "specimens", model := tmp_path / "model.npz", workers=1)

    def answers(picture):
        each = imglean.outline, run.identify, run.find_shapes
        results = [
            *(function(picture) for function in each),
            imglean.classify_shapes(model, picture),
        ]
        assert not any(result.error for [result] in results)
        unnamed = [vars(result) | {"image": None} for [result] in results]
        return run.search(image=picture), run.similar(picture), unnamed

    assert answers(file) == answers(image) == answers(np.asarray(image))
    with pytest.raises(InputError, match=r"image-0: .* channels last"):
        run.search(image=np.zeros((3, 20, 30)))


def test_the_package_lists_its_api():
    assert {"Run", "Audit", "DamageError", "Verification", "outline"} <= set(dir(imglean))
    assert all(getattr(imglean, name) for name in dir(imglean))
