"""Scoring a finished run: its classifier on labelled data, and its samples before a judge."""
