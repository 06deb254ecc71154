"""What can be learnt from a fit, one topic to a file."""
