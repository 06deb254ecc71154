"""Links and families as plain values."""
