"""The statistics that make up a profile, computed in bounded memory."""
