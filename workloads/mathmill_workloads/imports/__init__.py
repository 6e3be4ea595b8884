"""Turns a pinned source into a `dataset` or a `model` artifact."""
