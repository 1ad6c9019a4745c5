"""The peers' steps of `benchmarks.chain`. Each runs in its own environment, without imglean."""

import sys
import tarfile
from pathlib import Path


def judge(folder, weights):
    """Delete the pictures that another name fits better than their own."""
    import torch
    import transformers
    from PIL import Image

    model = transformers.AutoModel.from_pretrained(weights)
    processor = transformers.SiglipImageProcessor()
    tokenizer = transformers.AutoTokenizer.from_pretrained(weights)
    files = sorted(Path(folder).glob("*/*.jpg"))
    given = {file: file.with_suffix(".txt").read_text() for file in files}
    names = sorted(set(given.values()))
    prompts = [f"a photo of a {name}." for name in names]
    tokens = tokenizer(prompts, padding="max_length", max_length=64, return_tensors="pt")
    with torch.inference_mode():
        texts = torch.nn.functional.normalize(model.text_model(tokens.input_ids).pooler_output)
        for start in range(0, len(files), 16):
            batch = files[start : start + 16]
            pixels = processor([Image.open(file) for file in batch], return_tensors="pt")
            fits = model.vision_model(**pixels).pooler_output @ texts.T
            for file, best in zip(batch, fits.argmax(1), strict=True):
                if names[best] != given[file]:
                    file.unlink()


def deduplicate(folder, shard):
    from imagededup.methods import PHash

    copies = PHash(verbose=False).find_duplicates_to_remove(folder, recursive=True)
    with tarfile.open(shard, "w") as archive:
        for file in sorted({*Path(folder).glob("*/*.jpg")} - {Path(folder, c) for c in copies}):
            for member in (file, file.with_suffix(".json")):
                archive.add(member, member.name)


if __name__ == "__main__":
    {"judge": judge, "deduplicate": deduplicate}[sys.argv[1]](*sys.argv[2:])
