CREATE TABLE customers (country text, phone text);
INSERT INTO customers VALUES ('DE', '555'), ('DE', '556'), ('FR', '557'), ('FR', NULL);
CREATE TABLE sales (day date, amount real);
WITH RECURSIVE days(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM days WHERE n < 49)
INSERT INTO sales SELECT date('2024-01-01', n || ' days'), 100 + n * n % 11 FROM days;
