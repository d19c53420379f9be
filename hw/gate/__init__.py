"""From events to the regions that are due."""
