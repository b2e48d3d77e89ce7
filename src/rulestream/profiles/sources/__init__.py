"""Where records come from: files, topics and database tables."""
