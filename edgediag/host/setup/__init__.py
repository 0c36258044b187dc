"""From a wired sensor to a service's config: finding it, trying it, and writing the files."""
