"""`rulestream check schedule`: runs groups when their schedules are due and when their events come."""
