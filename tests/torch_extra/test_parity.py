"""The ONNX graphs against transformers, and a user's own model. `make test-torch` runs these."""

import json

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from cluster.progress import Progress
from imglean import Run
from imglean.models import load_models
from imglean.models.fetching import local_folder
from imglean.models.gpu import served_from_gpus
from processing.networks import dino, siglip
from processing.networks.releases import DINO, SIGLIP
from processing.networks.runtime import open_session
from processing.numeric import unit
from processing.ranking.concepts import prompt_for
from processing.ranking.lexicon import load_lexicon
from tests.support.neural import needs_networks
from tests.support.pictures import write_pools

torch = pytest.importorskip("torch", reason="needs the torch extra: make test-torch")
transformers = pytest.importorskip("transformers")
pytestmark = [needs_networks, pytest.mark.slow]
PHOTOS = load_sample_images().images


def cosines(first, second):
    return (unit(np.asarray(first)) * unit(np.asarray(second))).sum(axis=-1)


@pytest.fixture(scope="module")
def reference():
    return transformers.AutoModel.from_pretrained(local_folder(SIGLIP)).requires_grad_(False)


@pytest.mark.parametrize(
    "weight_type, least", [("float32", 0.99999), ("int8", 0.99), ("uint8", 0.99)]
)
def test_siglip_pictures_agree_with_transformers(reference, weight_type, least):
    squares = siglip.squeezed(PHOTOS, 224)
    values = torch.tensor(squares).permute(0, 3, 1, 2) / 127.5 - 1
    session = open_session.__wrapped__(siglip.picture_graph(local_folder(SIGLIP), 224, weight_type))
    expected = reference.get_image_features(pixel_values=values).pooler_output
    assert cosines(siglip.embed_squares(session, squares), expected).min() > least


def test_siglip_texts_agree_with_transformers_and_with_the_shipped_vocabulary(reference):
    text, texts = load_models("neural").text, ["A white Tiger", "ペンギン", "long " * 90]
    text.fetch(Progress())
    tokenizer = transformers.GemmaTokenizer.from_pretrained(
        local_folder(SIGLIP), add_bos_token=False, add_eos_token=True, padding_side="right"
    )
    tokens = tokenizer(
        [t.lower() for t in texts], padding="max_length", max_length=64, truncation=True
    )
    expected = reference.get_text_features(torch.tensor(tokens.input_ids)).pooler_output
    assert cosines(text.embed(texts), expected).min() > 0.99
    words = [prompt_for(word) for word in load_lexicon().vocabulary][::200]
    assert cosines(text.embed(words), text.vocabulary_embeddings()[::200]).min() > 0.995


def test_the_served_torch_model_agrees_with_the_graphs():
    (pictures := load_models("neural").pictures).fetch(Progress())
    with served_from_gpus(pictures, ["cpu"]) as served:
        assert cosines(served.embed(PHOTOS), pictures.embed(PHOTOS)).min() > 0.98


def test_dinov2_agrees_with_transformers():
    load_models("neural").patches.fetch(Progress())
    rgb = np.asarray(Image.fromarray(PHOTOS[0]).resize((14 * 9, 14 * 6)))
    values = (torch.tensor(rgb) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    # Only the weights are downloaded, so the published configuration is given here.
    config = transformers.Dinov2Config(
        hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14
    )
    network = transformers.Dinov2Model.from_pretrained(local_folder(DINO), config=config)
    network.requires_grad_(False)
    expected = network(values.permute(2, 0, 1)[None]).last_hidden_state[0]
    assert np.allclose(dino.dino_outputs(rgb, 6, 9)[0], expected, atol=0.01)
    assert cosines(dino.dino_outputs(rgb, 6, 9, int8=True)[0], expected).mean() > 0.99


def write_tiny_clip(folder, seed):
    torch.manual_seed(seed)
    tower = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    letters = [chr(code) for code in range(33, 127)]
    pieces = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    special = {
        "vocab_size": len(pieces),
        "bos_token_id": len(pieces) - 2,
        "eos_token_id": len(pieces) - 1,
    }
    config = transformers.CLIPConfig(
        text_config=tower | special,
        vision_config=tower | {"image_size": 32, "patch_size": 8},
        projection_dim=24,
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPTokenizer(
        vocab={piece: n for n, piece in enumerate(pieces)}, merges=[]
    ).save_pretrained(folder)
    inputs = {
        "crop_size": 32,
        "do_center_crop": True,
        "image_mean": [0.5] * 3,
        "image_std": [0.3] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(inputs))


def test_a_users_own_clip_model_embeds_the_run_and_new_weights_embed_it_again(tmp_path):
    photos, parts = write_pools(tmp_path / "photos", ["cup"], 3, 0), []
    run = Run(tmp_path / "run", {"models": "neural", "model": str(tmp_path / "clip")}, workers=1)
    run.add(photos)
    for seed in (0, 1):
        write_tiny_clip(tmp_path / "clip", seed)
        run.process(until="rank")
        parts.append({path.name for path in (tmp_path / "run/parts/embedding").iterdir()})
    assert parts[0].isdisjoint(parts[1]) and all(0 <= row["score"] <= 1 for row in run.rows())
    [match] = Run(tmp_path / "run").search(image=photos / "cup/a1.jpg", count=1, dropped=True)
    assert match.source.endswith("a1.jpg") and len(run.search("a cup", dropped=True)) == 3
