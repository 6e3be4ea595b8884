"""The control plane: manifests, planning, artifacts, lineage and the command line."""
