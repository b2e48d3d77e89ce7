"""`rulestream profile watch`: compares windows of a topic with references that are stored in the mart."""
