"""Tokenises documents and solutions once, and reads them back for training."""
