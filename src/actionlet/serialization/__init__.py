"""The model file format: a safetensors file whose header describes the model in JSON."""
