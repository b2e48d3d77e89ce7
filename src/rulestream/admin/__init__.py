"""Commands for whoever operates a deployment: `offsets` and `doctor`."""
