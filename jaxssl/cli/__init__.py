"""The commands. They import heavy packages late, so that `--help` and mistakes answer at once."""
