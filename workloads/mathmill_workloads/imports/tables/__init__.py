"""Reads rows from data files as people save them, a row at a time."""
