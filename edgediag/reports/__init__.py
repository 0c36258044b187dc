"""Self-contained HTML pages. Every module here needs the `analysis` extra."""
