"""`rulestream mart load`, which loads the output and findings topics into the mart."""
