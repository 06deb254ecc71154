"""R's number formats and table layouts. Nothing here knows about models."""
