"""`jaxssl sweep`: expand variants and seeds, run them as jobs, and gather a table."""
