"""Where in an image a detector finds its evidence."""
