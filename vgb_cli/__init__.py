"""The `vgb` command. Each command is one module, which imports what it needs only when it runs."""
