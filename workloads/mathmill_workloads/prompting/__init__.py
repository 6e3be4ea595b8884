"""Poses problems to a model."""
