"""Reference profiles: what data usually looks like, and whether it still does."""
