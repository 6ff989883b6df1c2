//! The MySQL and MariaDB driver.

mod client;
mod config;
mod decoder;

use client::Client;
use config::Config;

use crate::DatabaseLocation;
use crate::Dialect::Mysql;
use crate::dialect::TableName;
use crate::driver::{
    CancelToken, Connection, DriverError, DriverResult, Relation, RowSink, RowSource, SideEffect,
    SourceColumn, TableKind, make_columns_changed_error, make_not_a_query_error,
};

/// A server's own `sql_select_limit` or `group_concat_max_len` would truncate results without an error.
const BEGIN_SNAPSHOT: [&str; 3] = [
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615,
        group_concat_max_len = 1073741824, sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '')",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT",
];
const NO_SUCH_TABLE: &str = "(error 1146)";

struct MysqlConnection {
    client: Client,
    has_database: bool,
}

pub(crate) fn connect(location: &DatabaseLocation, token: &CancelToken) -> DriverResult<Box<dyn Connection>> {
    let config = Config::resolve(location)?;
    let mut client = Client::connect(&config, token)?;
    BEGIN_SNAPSHOT.into_iter().try_for_each(|sql| client.query::<0>(sql).map(drop))?;
    Ok(Box::new(MysqlConnection { client, has_database: config.database.is_some() }))
}

/// Returns the expressions for the schema and the name of `table`.
fn quote_name_parts(table: &TableName) -> (String, String) {
    let schema = table.schema.as_ref().map_or("DATABASE()".into(), |schema| Mysql.quote_text(schema));
    (schema, Mysql.quote_text(&table.name))
}

/// Returns whether `sql` starts as a query does. Other statements that return rows can end the transaction or
/// lift its read-only mode.
fn starts_with_query_keyword(sql: &str) -> bool {
    let sql = sql.trim_start_matches(|character: char| character.is_whitespace() || character == '(');
    let skip_until = |end| sql.split_once(end).is_some_and(|(_, rest)| starts_with_query_keyword(rest));
    match sql.as_bytes() {
        // The server executes the content of these comments.
        [b'/', b'*', b'!' | b'M' | b'/', ..] => false,
        [b'/', b'*', ..] => skip_until("*/"),
        [b'#', ..] | [b'-', b'-', ..] => skip_until("\n"),
        _ => {
            let keyword =
                sql.split(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or_default();
            ["SELECT", "WITH", "VALUES", "TABLE"].iter().any(|known| keyword.eq_ignore_ascii_case(known))
        }
    }
}

impl Connection for MysqlConnection {
    fn set_cancel_token(&mut self, token: &CancelToken) -> DriverResult<()> {
        self.client.socket.set_cancel_token(token);
        Ok(())
    }

    fn list_tables(&mut self) -> DriverResult<Vec<TableName>> {
        if !self.has_database {
            return Err(DriverError::Rejected(
                "the URL has no database; write /DATABASE after the host".into(),
            ));
        }
        let rows = self.client.query("SHOW FULL TABLES")?.into_iter();
        let tables = rows.filter(|[_, kind]| !matches!(kind.as_str(), "VIEW" | "SYSTEM VIEW" | "SEQUENCE"));
        Ok(tables.map(|[name, _]| TableName { schema: None, name }).collect())
    }

    fn describe_table(&mut self, table: &TableName) -> DriverResult<Option<Relation>> {
        // `*` omits invisible columns, and this omits the columns that the user has no privilege for.
        let quoted_table = Mysql.quote_table(table);
        let definitions = match self.client.query::<6>(&format!("SHOW COLUMNS FROM {quoted_table}")) {
            Err(DriverError::Rejected(message)) if message.ends_with(NO_SUCH_TABLE) => return Ok(None),
            result => result?,
        };
        let names: Vec<_> = definitions.iter().map(|[name, ..]| Mysql.quote_identifier(name)).collect();
        let fields =
            self.client.describe(&format!("SELECT {}, t.* FROM {quoted_table} AS t", names.join(", ")))?;
        let (mut columns, mut primary_key) = (Vec::new(), Vec::new());
        for (field, [_, type_name, _, key, _, extra]) in fields.into_iter().zip(definitions) {
            let extra = extra.to_ascii_uppercase();
            primary_key.extend((key == "PRI").then_some(columns.len()));
            columns.push(SourceColumn {
                type_name,
                is_generated: extra.contains(" GENERATED"),
                is_auto_updated: extra.contains("ON UPDATE"),
                ..field.column
            });
        }
        let (schema, name) = quote_name_parts(table);
        let rows = self.client.query(&format!(
            "SELECT table_type, table_rows FROM information_schema.tables
            WHERE table_schema = {schema} AND table_name = {name}"
        ))?;
        let [kind, row_count] = rows.into_iter().next().unwrap_or_default();
        let kind = if kind.ends_with("VIEW") { TableKind::Derived } else { TableKind::Ordinary };
        let (source, estimated_row_count) = (RowSource::Table(table.clone(), kind), row_count.parse().ok());
        Ok(Some(Relation { source, columns, primary_key, estimated_row_count }))
    }

    fn describe_query(&mut self, sql: &str) -> DriverResult<Relation> {
        if !starts_with_query_keyword(sql) {
            return Err(make_not_a_query_error());
        }
        Relation::from_query(sql, self.client.describe(sql)?.into_iter().map(|field| field.column).collect())
    }

    fn stream_rows(&mut self, relation: &Relation, sink: &mut dyn RowSink) -> DriverResult<()> {
        let fields = self.client.execute(&relation.format_select(Mysql), sink)?;
        let expected_types = relation.columns.iter().map(|source| source.column.data_type);
        let has_expected_types = fields.iter().map(|field| field.column.column.data_type).eq(expected_types);
        if has_expected_types { Ok(()) } else { Err(make_columns_changed_error()) }
    }

    fn list_side_effects(&mut self, table: &TableName) -> DriverResult<Vec<SideEffect>> {
        let (schema, name) = quote_name_parts(table);
        let queries = [
            format!(
                "SELECT 'trigger', trigger_name FROM information_schema.triggers
                WHERE event_object_schema = {schema} AND event_object_table = {name} AND action_timing = 'BEFORE'"
            ),
            format!(
                "SELECT IF(delete_rule IN ('RESTRICT', 'NO ACTION'), 'restrict', 'cascade'), table_name
                FROM information_schema.referential_constraints
                WHERE unique_constraint_schema = {schema} AND referenced_table_name = {name}"
            ),
            format!(
                "SELECT 'engine', engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
                WHERE table_schema = {schema} AND table_name = {name} AND transactions <> 'YES'"
            ),
        ];
        let mut side_effects = Vec::new();
        for sql in queries {
            side_effects.extend(self.client.query(&sql)?.into_iter().map(SideEffect::from_row));
        }
        Ok(side_effects)
    }
}
