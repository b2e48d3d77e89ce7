"""`rulestream run`: the loop from input topic to commit, routing, reloading and redrive."""
