"""The vLLM back end. Each engine is a child process of one rank, and only that process imports vLLM."""
