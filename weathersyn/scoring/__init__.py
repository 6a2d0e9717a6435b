"""From predictions and labels to numbers. Needs no torch."""
