"""What every workload gets: its inputs, places for outputs, progress, checkpoints and stopping."""
