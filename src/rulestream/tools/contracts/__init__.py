"""`rulestream import`: a reader for each form of contract fills one model, from which one writer makes the files."""
