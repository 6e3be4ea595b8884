"""The `mathmill` command."""
