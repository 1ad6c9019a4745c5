"""Pretrained transformers, run by ONNX Runtime from their publishers' weights."""
