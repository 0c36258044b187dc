"""The binary wire protocol, which docs/protocol.md specifies."""
