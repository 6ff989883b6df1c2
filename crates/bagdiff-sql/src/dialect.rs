//! The quoting rules of each kind of database.

use std::fmt::Write;

/// A kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL and MariaDB.
    Mysql,
    /// SQLite.
    Sqlite,
}

/// The name of a table, and of its schema unless that is the default one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Parses `[SCHEMA.]NAME`. A part that has a dot must be in double quotes or backticks.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut parts, mut characters) = (Vec::new(), text.chars().peekable());
        loop {
            let mut part = String::new();
            if let Some(quote) = characters.next_if(|character| matches!(character, '"' | '`')) {
                loop {
                    let character = characters.next()?;
                    if character == quote && characters.next_if_eq(&quote).is_none() {
                        break;
                    }
                    part.push(character);
                }
            } else {
                part.extend(std::iter::from_fn(|| characters.next_if(|&character| character != '.')));
            }
            parts.push(part);
            match characters.next() {
                None => return Some(Self { name: parts.pop()?, schema: parts.pop() }),
                Some('.') if parts.len() == 1 => {}
                Some(_) => return None,
            }
        }
    }
}

/// The inverse of [`TableName::parse`].
impl std::fmt::Display for TableName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let format_part = |part: &String| match part.contains(['.', '"', '`']) {
            true => Dialect::Postgres.quote_identifier(part),
            false => part.clone(),
        };
        let parts: Vec<_> = self.schema.iter().chain([&self.name]).map(format_part).collect();
        formatter.write_str(&parts.join("."))
    }
}

/// Returns whether a client could alter `character`, or a terminal interpret it.
fn needs_escape(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
}

pub(crate) fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::with_capacity(2 * bytes.len()), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

impl Dialect {
    pub(crate) fn quote_identifier(self, name: &str) -> String {
        let quote = if self == Self::Mysql { "`" } else { "\"" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    pub(crate) fn quote_table(self, table: &TableName) -> String {
        let parts: Vec<_> =
            table.schema.iter().chain([&table.name]).map(|part| self.quote_identifier(part)).collect();
        parts.join(".")
    }

    /// Returns an expression for `text`, whose meaning does not depend on how the server treats backslashes.
    pub(crate) fn quote_text(self, text: &str) -> String {
        let has_backslash = self != Self::Sqlite && text.contains('\\');
        if !has_backslash && !text.contains(needs_escape) {
            return format!("'{}'", text.replace('\'', "''"));
        }
        match self {
            Self::Postgres => {
                let escape = |character: char| match character {
                    '\'' | '\\' => String::from_iter([character; 2]),
                    _ if needs_escape(character) => format!("\\u{:04x}", u32::from(character)),
                    _ => character.into(),
                };
                format!("E'{}'", text.chars().map(escape).collect::<String>())
            }
            Self::Mysql => format!("_utf8mb4 X'{}'", format_hex(text.as_bytes())),
            Self::Sqlite => {
                let mut terms = Vec::new();
                for run in text.split_inclusive(needs_escape) {
                    let control = run.chars().next_back().filter(|&last| needs_escape(last));
                    let plain = &run[..run.len() - control.map_or(0, char::len_utf8)];
                    terms.extend((!plain.is_empty()).then(|| self.quote_text(plain)));
                    terms.extend(control.map(|control| format!("char({})", u32::from(control))));
                }
                join_balanced(&terms, " || ")
            }
        }
    }
}

/// Joins `terms` with an associative `operator`, in groups that stay below SQLite's limit on expression depth.
pub(crate) fn join_balanced(terms: &[String], operator: &str) -> String {
    const GROUP_SIZE: usize = 100;
    if terms.len() <= GROUP_SIZE {
        return terms.join(operator);
    }
    let groups: Vec<_> =
        terms.chunks(GROUP_SIZE).map(|group| format!("({})", group.join(operator))).collect();
    join_balanced(&groups, operator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formatted_table_name_parses_to_itself() {
        let parts = ["orders", "Order Items", "a.b", "say \"hi\"", "`", "\""];
        for schema in parts.map(Some).into_iter().chain([None]) {
            for name in parts {
                let table = TableName { schema: schema.map(String::from), name: name.into() };
                assert_eq!(TableName::parse(&table.to_string()), Some(table));
            }
        }
        for malformed in ["a.b.c", "\"a", "\"a\"b"] {
            assert_eq!(TableName::parse(malformed), None);
        }
    }
}
