"""The papers' experiments, and others like them. docs/reproduce.md describes them."""
