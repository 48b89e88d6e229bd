"""Runs a study's jobs: their order, their progress, and the threads, processes or cluster."""
