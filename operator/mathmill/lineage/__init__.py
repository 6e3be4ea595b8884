"""The system of record: runs, revisions, steps, attempts, artifacts, versions and edges."""
