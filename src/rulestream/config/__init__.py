"""YAML files held against models, with diagnostics that point at the place."""
