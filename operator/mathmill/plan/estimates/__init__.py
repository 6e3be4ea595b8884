"""What a step that runs a model will need: GPU memory, scratch and store space. See docs/sizing.md."""
