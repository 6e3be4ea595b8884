"""Reward models: their labels, their training and their scores; and the user's reward functions."""
