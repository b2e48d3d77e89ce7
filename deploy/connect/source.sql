-- Updates then carry the old row, and the large values that they left alone.
ALTER TABLE orders REPLICA IDENTITY FULL;

CREATE PUBLICATION rulestream FOR TABLE orders;
