"""Monitors: they follow series in the mart with the detectors of `anomalies`, and report findings."""
