"""The codec: its permanent format, the encoder, and the training of its models."""
