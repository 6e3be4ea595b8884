"""What users write, and what runners and workloads say to each other."""
