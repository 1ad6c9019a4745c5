"""The networks' names and files on Hugging Face, for code that must not import torch."""

DINO = "facebook/dinov2-small"
SIGLIP = "google/siglip-base-patch16-224"
NETWORKS = {
    DINO: ("config.json", "model.safetensors"),
    SIGLIP: (
        *("config.json", "model.safetensors", "spiece.model"),
        *("special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"),
    ),
}
