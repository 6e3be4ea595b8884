"""Runs manifests on this machine, with a subprocess for each step."""
