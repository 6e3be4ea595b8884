"""Training a policy on its own outputs. Each method is a data source, a reward and a small loss."""
