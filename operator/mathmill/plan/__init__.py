"""What happens next, from current specs, lineage and what was observed. Nothing here does I/O."""
