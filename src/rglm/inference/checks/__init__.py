"""Whether a fit's assumptions hold, and which rows bear on it."""
