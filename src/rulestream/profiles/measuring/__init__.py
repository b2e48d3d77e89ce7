"""From records to a profile, in bounded memory."""
