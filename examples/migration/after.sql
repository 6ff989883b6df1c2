-- The shop of before.sql after a faulty migration. To rebuild: rm after.db && sqlite3 after.db < after.sql
PRAGMA page_size = 512;

-- Two faults: a name was decoded as Latin-1, and a null became the empty string.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, phone TEXT);
INSERT INTO customers VALUES
    (1, 'Ana Roy', '555-0101'),
    (2, 'JosÃ© NÃºÃ±ez', '555-0102'),
    (3, 'Li Wei', ''),
    (4, '김민수', '555-0104');

-- Another order of rows and columns, and another numeric type, are not faults.
CREATE TABLE products (sku TEXT PRIMARY KEY, price NUMERIC, title TEXT);
INSERT INTO products VALUES ('TEA', 6.25, 'Green tea'), ('POT', 24, 'Teapot'), ('CUP', 8.50, 'Cup');

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, ordered_on TEXT);
INSERT INTO orders VALUES (101, 1, '2026-03-02'), (102, 3, '2026-03-02'), (103, 2, '2026-03-05');

-- One fault: SELECT DISTINCT dropped the second cup of order 101.
CREATE TABLE order_items (order_id INTEGER, sku TEXT);
INSERT INTO order_items VALUES (101, 'CUP'), (101, 'POT'), (102, 'TEA'), (103, 'TEA');
