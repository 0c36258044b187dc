"""The CSV file that lists labelled recordings: `record` adds to it and `train` reads it."""
