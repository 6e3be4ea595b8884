"""A causal language model and its tokenizer, and the fast ways to run them."""
