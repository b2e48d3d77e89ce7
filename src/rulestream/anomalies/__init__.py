"""Finds anomalies in a series over time, one point after another, from the earlier points alone.

A detector is plain data of bounded size, so msgspec can store it and restore it.
"""
