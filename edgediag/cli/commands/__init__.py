"""One module a command, named after it. Each defines `command` and imports its work lazily."""
