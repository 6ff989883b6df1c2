//! One read-only snapshot of a database.

use std::sync::Arc;

use bagdiff::spill::SpillManager;
use bagdiff::{Error, MemoryShare, Resources, Result};

use crate::dialect::TableName;
use crate::driver::{CancelToken, Connection, DriverResult};
use crate::session::Session;
use crate::{DatabaseLocation, DatabaseTable};

/// The rest of a spool is in a temporary file, which the page cache makes nearly as fast as memory.
const MAX_SPOOL_MEMORY: usize = 32 << 20;
/// The maximum number of tables that the error for an unknown table lists.
const MAX_LISTED_TABLES: usize = 20;

/// A connection that is inside one read-only snapshot, in which all of its tables are read, one at a time.
///
/// The connection closes when every clone has been dropped and every opened table has been read or dropped.
/// An error in one table does not affect the others, unless the connection itself failed.
#[derive(Clone)]
pub struct Database {
    location: DatabaseLocation,
    session: Arc<Session>,
    /// The spools of all tables share one budget.
    spill_manager: SpillManager,
    resources: Resources,
}

impl Database {
    /// Connects to `location` and begins the snapshot.
    ///
    /// # Errors
    /// Fails if the driver was compiled out, or if the database cannot be reached or rejects the user.
    pub fn connect(location: &DatabaseLocation, resources: &Resources) -> Result<Self> {
        let session = Session::connect(location, &CancelToken::new(&resources.progress))?.into();
        let budget = resources.get_budget(MemoryShare::InputSpool).min(MAX_SPOOL_MEMORY);
        let spill_manager = SpillManager::new(resources, budget);
        Ok(Self { location: location.clone(), session, spill_manager, resources: resources.clone() })
    }

    /// Returns the name for messages, which has no secret.
    pub fn name(&self) -> &str {
        self.location.name()
    }

    /// Returns the sorted names of the tables, as [`open_table`](Self::open_table) accepts them. Views and the
    /// partitions of a partitioned table are omitted, and so is the name of the default schema.
    pub fn list_tables(&self) -> Result<Vec<String>> {
        let tables = self.run(self.name(), |connection| connection.list_tables())?;
        let mut names: Vec<_> = tables.iter().map(TableName::to_string).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Opens the table or view `[SCHEMA.]NAME`. No row is read yet.
    ///
    /// # Errors
    /// Fails if there is no such table. A missing privilege may be reported only when the rows are read.
    pub fn open_table(&self, table: &str) -> Result<DatabaseTable> {
        let parsed = TableName::parse(table).ok_or_else(|| {
            Error::invalid_option("table", format!("must be NAME or SCHEMA.NAME, got {table:?}"))
        })?;
        let name = format!("{} ({table})", self.name());
        match self.run(&name, |connection| connection.describe_table(&parsed))? {
            Some(relation) => self.make_table(&name, relation),
            None => {
                let mut tables = self.list_tables()?;
                if tables.len() > MAX_LISTED_TABLES {
                    tables.splice(MAX_LISTED_TABLES.., ["…".into()]);
                }
                let tables = if tables.is_empty() { "none".into() } else { tables.join(", ") };
                Err(Error::input(
                    self.name(),
                    format!("there is no table {table:?}; the tables are: {tables}"),
                ))
            }
        }
    }

    /// Opens the result of `sql`, which does not run until its rows are read.
    ///
    /// # Errors
    /// Fails unless `sql` is one valid query. One that writes fails here or when its rows are read.
    pub fn open_query(&self, sql: &str) -> Result<DatabaseTable> {
        let name = format!("{} (query)", self.name());
        self.make_table(&name, self.run(&name, |connection| connection.describe_query(sql))?)
    }

    fn run<T>(&self, name: &str, request: impl FnOnce(&mut dyn Connection) -> DriverResult<T>) -> Result<T> {
        self.session.run(name, &CancelToken::new(&self.resources.progress), request)
    }

    fn make_table(&self, name: &str, relation: crate::driver::Relation) -> Result<DatabaseTable> {
        DatabaseTable::new(
            name,
            relation,
            &self.location,
            &self.session,
            &self.spill_manager,
            &self.resources,
        )
    }
}
