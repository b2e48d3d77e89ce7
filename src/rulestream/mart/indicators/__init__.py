"""Indicators: a weighted tree over rules, checks and profiles, with a traffic light at each node."""
