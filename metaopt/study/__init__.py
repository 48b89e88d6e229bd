"""Configuration, runner, store, metrics and statistics of studies."""
