"""Runs a step that has a model on several devices."""
