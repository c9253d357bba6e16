"""Hugging Face's folders: a config.json beside weights, which have a format of their own and may be sharded."""
