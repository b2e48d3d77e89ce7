"""Redrive: runs dead-lettered and quarantined records again, once the rules or the settings are fixed.

`Redrive` (client.py) finds the waiting records and writes a request to the `RedriveLog`. The owner of each input
partition, which is a worker or else the client itself, then has its `Redriver` work through a `RedriveJob`.
"""
