//! Formats stored values as SQL expressions that denote exactly those values.

use bagdiff_read::Value;

use crate::Dialect;
use crate::dialect::format_hex;
use crate::driver::{SourceColumn, TypeClass};

fn format_text(value: &Value<'_>) -> String {
    value.to_str().unwrap_or_default().into_owned()
}

/// Returns the expression for `value`, which `column` stores or would store.
pub(super) fn format_literal(dialect: Dialect, column: &SourceColumn, value: &Value<'_>) -> String {
    use Dialect::*;
    match (dialect, *value) {
        (_, Value::Null) => "NULL".into(),
        (Mysql | Postgres, Value::Bool(flag)) if column.class == TypeClass::Bits => {
            format!("B'{}'", u8::from(flag))
        }
        (Mysql, Value::Text(bits)) if column.class == TypeClass::Bits => {
            format!("B{}", dialect.quote_text(&bits.to_str()))
        }
        (Postgres, Value::Bool(flag)) => flag.to_string().to_uppercase(),
        (_, Value::Bool(flag)) => u8::from(flag).to_string(),
        (_, Value::Number(_) | Value::Decimal(..)) => match format_text(value) {
            // The text form of `money` depends on the locale.
            number if column.type_name == "money" => format!("CAST({number} AS money)"),
            // MySQL takes an unquoted number with an exponent for a float.
            number if dialect == Mysql && number.contains(['e', 'E']) => dialect.quote_text(&number),
            number => number,
        },
        (Postgres, _) => dialect.quote_text(&format_postgres_input(value)),
        (_, Value::Bytes(bytes)) => format!("X'{}'", format_hex(bytes.bytes())),
        // MySQL compares a FLOAT column as a double.
        (Mysql, Value::Float32(float)) => format!("{:e}", f64::from(float)),
        (Mysql, Value::Float64(float)) => format!("{float:e}"),
        (Mysql, Value::Instant(time)) => dialect.quote_text(&format_text(&Value::DateTime(time))),
        (Sqlite, Value::Float64(float)) => format_sqlite_float(float),
        (Sqlite, Value::Text(text)) if str::from_utf8(text.bytes()).is_err() => {
            format!("CAST(X'{}' AS TEXT)", format_hex(text.bytes()))
        }
        _ => dialect.quote_text(&format_text(value)),
    }
}

/// Returns the text that PostgreSQL's input function for the type of `value` accepts.
fn format_postgres_input(value: &Value<'_>) -> String {
    match *value {
        Value::Bytes(bytes) => format!("\\x{}", format_hex(bytes.bytes())),
        Value::Date(_) | Value::DateTime(_) | Value::Instant(_) => {
            let text = format_text(value).replace('Z', "+00");
            // The year 0 of ISO 8601 is 1 BC.
            match text[1..].find('-').map(|index| text.split_at(index + 1)) {
                Some((year, rest)) if let Ok(year @ ..=0) = year.parse::<i64>() => {
                    format!("{:04}{rest} BC", 1 - year)
                }
                _ => text,
            }
        }
        Value::List(list) => {
            let format_element = |element: Value<'_>| match element {
                Value::Null => "NULL".into(),
                Value::List(_) => format_postgres_input(&element),
                _ => format!(
                    "\"{}\"",
                    format_postgres_input(&element).replace('\\', "\\\\").replace('"', "\\\"")
                ),
            };
            format!("{{{}}}", list.iter().map(format_element).collect::<Vec<_>>().join(","))
        }
        // An array with lower bounds, as `[0:1]={1,2}`.
        Value::Map(entries)
            if let [_, Value::List(lower_bounds), _, elements] = entries.iter().collect::<Vec<_>>()[..] =>
        {
            let (mut text, mut dimension) = (String::new(), elements);
            for lower_bound in lower_bounds.iter() {
                if let (Value::Decimal(lower_bound, _), Value::List(list)) = (lower_bound, dimension) {
                    text += &format!("[{lower_bound}:{}]", lower_bound + list.iter().count() as i64 - 1);
                    dimension = list.iter().next().unwrap_or_default();
                }
            }
            format!("{text}={}", format_postgres_input(&elements))
        }
        _ => format_text(value),
    }
}

/// SQLite's parser can be wrong in the last bit of a float. A short decimal is far enough from the midpoint of
/// two floats; any other is written as an integer and powers of two, which are exact.
fn format_sqlite_float(float: f64) -> String {
    const MAX_SHIFT: i32 = 62;
    let shortest = format!("{float:?}");
    if float.is_infinite() {
        return shortest.replace("inf", "9e999");
    } else if shortest.len() <= 16
        && !shortest.contains('e')
        && shortest.rsplit('.').next().is_some_and(|fraction| fraction.len() <= 3)
    {
        return shortest;
    }
    let (biased_exponent, fraction) =
        ((float.to_bits() >> 52 & 0x7ff) as i32, float.to_bits() & ((1 << 52) - 1));
    let mantissa = fraction | u64::from(biased_exponent > 0) << 52;
    let exponent = biased_exponent.max(1) - 1075 + mantissa.trailing_zeros() as i32;
    let sign = if float < 0.0 { "-" } else { "" };
    let mut expression = format!("CAST({sign}{} AS REAL)", mantissa >> mantissa.trailing_zeros());
    for done in (0..exponent.abs()).step_by(MAX_SHIFT as usize) {
        let operator = if exponent < 0 { '/' } else { '*' };
        expression += &format!(" {operator} (1 << {})", (exponent.abs() - done).min(MAX_SHIFT));
    }
    format!("({expression} /* {shortest} */)")
}
