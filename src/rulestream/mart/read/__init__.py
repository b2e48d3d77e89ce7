"""Questions to the mart, for the console. Each function takes a connection from `Mart.reading()`."""
