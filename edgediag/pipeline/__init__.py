"""From a source to events: the one loop behind every command that diagnoses."""
