"""Any number of images that all differ in content, made from real photos."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np


def write_corpus(data, folder, numbers, name_of, size=(300, 224)):
    """Each is a turned and stretched real image on a blend of two photos, or a third on white."""
    photos = [cv2.imread(str(file)) for file in sorted((data / "photos").glob("*.jpg"))]
    files = sorted([*(data / "products").rglob("*.jpg"), *(data / "pools").rglob("*.jpg")])
    objects = [cv2.imread(str(file)) for file in files]

    def warped(image, random, zoom, border):
        centre = np.array(image.shape[1::-1]) * random.uniform(0.4, 0.6, 2)
        turn = cv2.getRotationMatrix2D(centre.tolist(), random.uniform(0, 360), zoom)
        turn[:, :2] *= random.uniform(0.7, 1.3, 2)
        turn[:, 2] = np.array(size) / 2 - turn[:, :2] @ centre
        return cv2.warpAffine(image, turn, size, borderMode=border, borderValue=(255,) * 3)

    def is_white(image):
        return cv2.merge([cv2.inRange(image, (241,) * 3, (255,) * 3)] * 3)

    def write(number):
        random = np.random.default_rng(number)
        subject = objects[random.integers(len(objects))]
        image = warped(subject, random, 0.65 * min(size) / max(subject.shape), cv2.BORDER_CONSTANT)
        first, second = (
            warped(photos[n], random, 1, cv2.BORDER_REFLECT)
            for n in random.integers(len(photos), size=2)
        )
        if number % 3:
            backdrop = cv2.addWeighted(first, 0.5, second, 0.5, 0)
        else:
            backdrop = np.full_like(image, 255)
            image = np.where(is_white(image), image, image // 2 + first // 3)
        image = np.where(is_white(image), backdrop, image)
        (folder / name_of(number)).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            str(folder / name_of(number) / f"{number}.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 85]
        )

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, numbers))
    return folder
