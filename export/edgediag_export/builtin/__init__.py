"""The built-in model and its recipe. docs/builtin-model.md describes both."""
