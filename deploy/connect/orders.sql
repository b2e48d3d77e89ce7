CREATE TABLE orders (
  id         bigint PRIMARY KEY,
  status     text NOT NULL,
  email      text,
  channel    text DEFAULT 'web',
  total      numeric(12, 2),
  fx_rate    numeric,
  ordered_on date,
  shipped_at timestamptz,
  created_at timestamp,
  paid       boolean,
  notes      text
);
