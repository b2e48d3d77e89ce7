"""`rulestream doctor`: checks a deployment before it starts, and changes nothing."""
