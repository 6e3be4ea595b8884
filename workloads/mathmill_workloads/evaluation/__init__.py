"""Benchmarks a model."""
