"""`predict`, for any model and any kind of frame."""
