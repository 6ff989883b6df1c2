//! The PostgreSQL driver.

mod client;
mod config;
mod decoder;
mod types;

use client::Client;
use config::Config;
use decoder::{Codec, PostgresDecoder};
use types::TypeCatalog;

use crate::DatabaseLocation;
use crate::Dialect::Postgres;
use crate::dialect::TableName;
use crate::driver::{
    CancelToken, Connection, DriverError, DriverResult, Relation, RowSink, RowSource, SideEffect,
    SourceColumn, TableKind, make_columns_changed_error,
};

/// With `row_security` off, a query that a policy would filter fails. The other settings fix the text forms and
/// the order of a scan. They are local to the transaction, so a connection pooler passes none to another client.
/// A failed request is rolled back to the savepoint, which keeps the snapshot.
const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL row_security = off; SET LOCAL client_encoding = 'UTF8'; SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = hex; SET LOCAL synchronize_seqscans = off;
    SET LOCAL idle_in_transaction_session_timeout = 0; SELECT 1; SAVEPOINT bagdiff";
const ROLL_BACK: &str = "ROLLBACK TO SAVEPOINT bagdiff";

/// `TRUNCATE` and `ALTER TABLE` are not isolated: an older snapshot sees the table as empty. This finds the tables
/// that the transaction has read and whose current file is not the one in the snapshot's catalog.
const FIND_REWRITTEN_TABLES: &str = "SELECT l.relation::regclass FROM pg_catalog.pg_lock_status() l
    LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
    AND CASE WHEN c.oid IS NULL THEN pg_get_indexdef(l.relation) IS NULL
        ELSE c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid)) END";

struct PostgresConnection {
    client: Client,
    types: TypeCatalog,
    needs_rollback: bool,
}

pub(crate) fn connect(location: &DatabaseLocation, token: &CancelToken) -> DriverResult<Box<dyn Connection>> {
    let mut client = Client::connect(&Config::resolve(location)?, token)?;
    client.query::<0>(BEGIN_SNAPSHOT)?;
    Ok(Box::new(PostgresConnection { client, types: TypeCatalog::default(), needs_rollback: false }))
}

fn format_regclass(table: &TableName) -> String {
    format!("to_regclass({})", Postgres.quote_text(&Postgres.quote_table(table)))
}

impl PostgresConnection {
    /// Runs `request`, after recovering from a failure of the previous one.
    fn run_isolated<T>(&mut self, request: impl FnOnce(&mut Self) -> DriverResult<T>) -> DriverResult<T> {
        if std::mem::replace(&mut self.needs_rollback, true) {
            self.client.query::<0>(ROLL_BACK)?;
        }
        request(self).inspect(|_| self.needs_rollback = false)
    }

    fn read_table_definition(&mut self, table: &TableName) -> DriverResult<Option<Relation>> {
        // An exact name takes precedence over the name as SQL folds it.
        let fold = |name: &String| name.to_ascii_lowercase();
        let folded = TableName { schema: table.schema.as_ref().map(fold), name: fold(&table.name) };
        let rows = self.client.query(&format!(
            "SELECT c.oid, (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace), relname, relkind,
                relhassubclass, reltuples::bigint FROM pg_catalog.pg_class c
            WHERE c.oid = coalesce({}, {}) AND relkind IN ('r', 'p', 'v', 'm', 'f')",
            format_regclass(table),
            format_regclass(&folded)
        ))?;
        let Some([table_id, schema, name, kind, has_children, row_count]) = rows.into_iter().next() else {
            return Ok(None);
        };
        let kind = match (kind.as_str(), has_children.as_str()) {
            ("r", "f") => TableKind::Ordinary,
            ("p", _) => TableKind::Partitioned,
            _ => TableKind::Derived,
        };
        let rows = self.client.query(&format!(
            "SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attgenerated <> '',
                array_position((SELECT (indkey::int2[])[:indnkeyatts - 1] FROM pg_catalog.pg_index
                    WHERE indrelid = {table_id} AND indisprimary), attnum)
            FROM pg_catalog.pg_attribute WHERE attrelid = {table_id} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        ))?;
        let (mut columns, mut key_positions) = (Vec::new(), Vec::new());
        for [name, type_id, type_modifier, type_name, is_generated, key_position] in rows {
            let (type_id, type_modifier) =
                (type_id.parse().unwrap_or_default(), type_modifier.parse().unwrap_or(-1));
            let (column, _) = self.types.resolve(&mut self.client, &name, type_id, type_modifier)?;
            key_positions.extend(key_position.parse::<u16>().map(|position| (position, columns.len())));
            columns.push(SourceColumn { type_name, is_generated: is_generated == "t", ..column });
        }
        key_positions.sort_unstable();
        Ok(Some(Relation {
            source: RowSource::Table(TableName { schema: Some(schema), name }, kind),
            columns,
            primary_key: key_positions.into_iter().map(|(_, index)| index).collect(),
            estimated_row_count: row_count.parse().ok(),
        }))
    }

    fn prepare(&mut self, sql: &str) -> DriverResult<Vec<SourceColumn>> {
        let fields = self.client.prepare(sql)?;
        let resolve = |field: &client::Field| {
            Ok(self.types.resolve(&mut self.client, &field.name, field.type_id, field.type_modifier)?.0)
        };
        fields.iter().map(resolve).collect()
    }

    fn read_rows(&mut self, relation: &Relation, sink: &mut dyn RowSink) -> DriverResult<()> {
        let columns = &relation.columns;
        let find_codec =
            |column: &SourceColumn| Ok(self.types.resolve(&mut self.client, "", column.type_id, -1)?.1);
        let codecs = columns.iter().map(find_codec).collect::<DriverResult<Vec<_>>>()?;
        sink.set_decoder(Box::new(PostgresDecoder(codecs.clone())));
        let select = relation.format_select(Postgres);
        match &relation.source {
            // `COPY` has one format for all columns, and would let a query's text end its parentheses.
            RowSource::Table(table, kind) if !codecs.contains(&Codec::TextForm) => {
                let source =
                    if *kind == TableKind::Ordinary && !columns.iter().any(|column| column.is_generated) {
                        format!("{} ({})", Postgres.quote_table(table), relation.format_column_list(Postgres))
                    } else {
                        format!("({select})")
                    };
                self.client.copy_out(&format!("COPY {source} TO STDOUT (FORMAT binary)"), sink)?;
            }
            _ => {
                // The types are cached, so no query replaces the unnamed statement unless one has changed.
                let prepared = self.prepare(&select)?;
                if !prepared
                    .iter()
                    .map(|column| column.type_id)
                    .eq(columns.iter().map(|column| column.type_id))
                {
                    return Err(make_columns_changed_error());
                }
                self.client.execute(codecs.iter().map(|codec| *codec != Codec::TextForm), sink)?;
            }
        }
        // Rolling back releases the locks, of which a transaction can hold only so many.
        match self.client.query(&format!("{FIND_REWRITTEN_TABLES}; {ROLL_BACK}"))?.first() {
            Some([table]) => Err(DriverError::Rejected(format!(
                "the table {table} was truncated, rewritten or created after the snapshot began; run again"
            ))),
            None => Ok(()),
        }
    }
}

impl Connection for PostgresConnection {
    fn set_cancel_token(&mut self, token: &CancelToken) -> DriverResult<()> {
        self.client.socket.set_cancel_token(token);
        Ok(())
    }

    fn list_tables(&mut self) -> DriverResult<Vec<TableName>> {
        let sql =
            "SELECT CASE WHEN nspname IS DISTINCT FROM current_schema() OR NOT pg_table_is_visible(c.oid)
                THEN nspname END, relname
            FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'";
        let rows = self.run_isolated(|this| this.client.query(sql))?;
        let make_name =
            |[schema, name]: [String; 2]| TableName { schema: (!schema.is_empty()).then_some(schema), name };
        Ok(rows.into_iter().map(make_name).collect())
    }

    fn describe_table(&mut self, table: &TableName) -> DriverResult<Option<Relation>> {
        self.run_isolated(|this| this.read_table_definition(table))
    }

    fn describe_query(&mut self, sql: &str) -> DriverResult<Relation> {
        self.run_isolated(|this| Relation::from_query(sql, this.prepare(sql)?))
    }

    fn stream_rows(&mut self, relation: &Relation, sink: &mut dyn RowSink) -> DriverResult<()> {
        self.run_isolated(|this| this.read_rows(relation, sink))
    }

    fn list_side_effects(&mut self, table: &TableName) -> DriverResult<Vec<SideEffect>> {
        // The lowest two bits of `tgtype` mean FOR EACH ROW and BEFORE.
        let sql = format!(
            "WITH tables AS (SELECT {0} AS id UNION SELECT relid FROM pg_partition_tree({0}))
            SELECT 'trigger', tgname::text FROM pg_catalog.pg_trigger
                WHERE tgrelid IN (TABLE tables) AND tgtype & 3 = 3 AND tgenabled IN ('O', 'A')
            UNION ALL SELECT 'trigger', rulename::text FROM pg_catalog.pg_rewrite WHERE ev_class IN (TABLE tables)
            UNION ALL SELECT CASE WHEN confdeltype IN ('a', 'r') THEN 'restrict' ELSE 'cascade' END, relname::text
                FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_class c ON c.oid = conrelid
                WHERE confrelid IN (TABLE tables)",
            format_regclass(table)
        );
        let rows = self.run_isolated(|this| this.client.query(&sql))?;
        Ok(rows.into_iter().map(SideEffect::from_row).collect())
    }
}
