-- A made-up database for the example's checks. One customer in fifty has no email address.
CREATE DATABASE shop;
\connect shop

CREATE TABLE customers AS
SELECT id, CASE WHEN id % 50 > 0 THEN 'c' || id || '@example.com' END AS email
FROM generate_series(1, 1000) AS id;
