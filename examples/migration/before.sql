-- A made-up shop before its migration. To rebuild: rm before.db && sqlite3 before.db < before.sql
PRAGMA page_size = 512;

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, phone TEXT);
INSERT INTO customers VALUES
    (1, 'Ana Roy', '555-0101'),
    (2, 'José Núñez', '555-0102'),
    (3, 'Li Wei', NULL),
    (4, '김민수', '555-0104');

CREATE TABLE products (sku TEXT PRIMARY KEY, title TEXT, price REAL);
INSERT INTO products VALUES ('CUP', 'Cup', 8.5), ('POT', 'Teapot', 24.0), ('TEA', 'Green tea', 6.25);

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, ordered_on TEXT);
INSERT INTO orders VALUES (101, 1, '2026-03-02'), (102, 3, '2026-03-02'), (103, 2, '2026-03-05');

CREATE TABLE order_items (order_id INTEGER, sku TEXT);
INSERT INTO order_items VALUES (101, 'POT'), (101, 'CUP'), (101, 'CUP'), (102, 'TEA'), (103, 'TEA');
