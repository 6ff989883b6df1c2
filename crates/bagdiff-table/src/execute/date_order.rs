//! Proves, without a comparison, that the date order of a column cannot change which rows match.
//!
//! If changing the order maps the days of both sides one to one, equal cells stay equal and different cells stay
//! different. That holds whatever the orders of the other columns are.

use bagdiff::{PerSide, Resources, Result, Side};
use bagdiff_read::time::SECONDS_PER_DAY;
use bagdiff_read::{Table, Value};
use foldhash::HashMap;

use crate::encoding::cell::Scratch;
use crate::encoding::cell::decode::{Quantity, RecordLayout, TextKinds};
use crate::plan::{AmbiguousDates, Plan};

/// The type tag of a cell, and its days since 1970.
type Day = (u8, i64);

/// Maps each day that is read day first to that read month first, and the reverse.
#[derive(Default)]
struct DayMapping([HashMap<Day, Day>; 2]);

impl DayMapping {
    /// Adds the `cells` that one value has in both orders. Returns whether the mapping is still one to one.
    fn try_insert(&mut self, cells: [&[u8]; 2]) -> bool {
        let days = cells.map(|cell| {
            match RecordLayout::Tagged.decode_quantity(cell, TextKinds { numbers: false, times: false }) {
                Some(Quantity::Time { tag, time }) => Some((tag, time.seconds.div_euclid(SECONDS_PER_DAY))),
                _ => None,
            }
        });
        let [Some(first), Some(second)] = days else {
            return cells[0] == cells[1] && RecordLayout::Tagged.open_nested(cells[0]).is_none();
        };
        let [forward, backward] = &mut self.0;
        *forward.entry(first).or_insert(second) == second && *backward.entry(second).or_insert(first) == first
    }
}

/// Returns those of `ambiguities` whose order may change which rows match. `plan` reads all of them day first.
pub(super) fn find_significant_orders(
    plan: &Plan,
    ambiguities: &[AmbiguousDates],
    tables: PerSide<&dyn Table>,
    resources: &Resources,
) -> Result<Vec<AmbiguousDates>> {
    let mut month_first_plan = plan.replicate()?;
    month_first_plan.set_month_first(ambiguities, true);
    // A predicate or a duration depends on the dates themselves.
    let depends_on_value =
        |position| plan.has_predicate(position) || plan.tolerances().has_duration(position);
    let mut mappings: Vec<_> = ambiguities
        .iter()
        .map(|ambiguity| (!depends_on_value(ambiguity.position)).then(DayMapping::default))
        .collect();
    let mut scratches = <[Scratch; 2]>::default();
    for side in Side::BOTH {
        let mut add_row = |values: &[Value<'_>]| {
            for (ambiguity, mapping) in ambiguities.iter().zip(&mut mappings) {
                mapping.take_if(|mapping| {
                    let [first, second] = &mut scratches;
                    !mapping.try_insert([(plan, first), (&month_first_plan, second)].map(
                        |(plan, scratch)| {
                            let column = &plan.encoding(side).columns[ambiguity.position];
                            column.encoder.encode_to_scratch(&values[column.index], false, scratch)
                        },
                    ))
                });
            }
        };
        let (mut reader, mut split_index) = (tables[side].open_reader(), 0);
        while reader.read(split_index, None, &mut |batch| {
            batch.iter().for_each(|row| add_row(row.values));
            resources.progress.check_cancelled()
        })? {
            split_index += 1;
        }
    }
    Ok(ambiguities
        .iter()
        .zip(mappings)
        .filter(|(_, mapping)| mapping.is_none())
        .map(|(&ambiguity, _)| ambiguity)
        .collect())
}
