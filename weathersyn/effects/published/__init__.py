"""The weather that the four papers describe, as their authors made it."""
