//! Reads PostgreSQL, MySQL, MariaDB and SQLite as [`Table`](bagdiff_read::Table)s, and writes SQL patches.
//!
//! Each driver is a Cargo feature: `postgres`, `mysql` and `sqlite`. A [`Database`] is one read-only snapshot.
//! A thread streams the rows of a table once, undecoded, into a spool, from which the threads of a comparison
//! decode them as often as they need.
//!
//! ```no_run
//! use bagdiff_read::Table;
//! use bagdiff_sql::{Database, DatabaseLocation};
//!
//! let location = DatabaseLocation::parse("postgresql://app@localhost/shop".as_ref())?.unwrap();
//! let orders = Database::connect(&location, &Default::default())?.open_table("orders")?;
//! println!("{} has {} columns", orders.schema().name, orders.schema().columns.len());
//! # Ok::<(), bagdiff::Error>(())
//! ```

// The drivers share code that a build without one of them does not use.
#![cfg_attr(not(all(feature = "mysql", feature = "postgres", feature = "sqlite")), allow(dead_code))]

mod database;
mod dialect;
mod driver;
mod location;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "network")]
mod network;
mod patch;
#[cfg(feature = "postgres")]
mod postgres;
mod session;
mod spool;
#[cfg(feature = "sqlite")]
mod sqlite;
mod table;

pub use database::Database;
pub use dialect::Dialect;
pub use location::DatabaseLocation;
pub use patch::{PatchTarget, StoredValue};
pub use table::DatabaseTable;
