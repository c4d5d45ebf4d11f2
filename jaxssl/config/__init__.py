"""Experiments: their type, the files that build them, and their stored form."""
