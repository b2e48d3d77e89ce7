"""`rulestream mart load`: from the output and findings topics into the mart."""
