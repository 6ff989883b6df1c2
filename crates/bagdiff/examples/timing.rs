//! Times `diff` on two files of lines that are already in memory, or else a `HashMap` doing the same job.
//!
//! `timing bagdiff|hashmap LEFT RIGHT` prints the unmatched lines of the left, and to standard error the best time
//! in seconds. `bench/run rust` runs it.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use bagdiff::compare::CompareOptions;

fn diff_with_bagdiff<'a>(left: &[&'a str], right: &[&'a str]) -> bagdiff::Result<Vec<&'a str>> {
    let unmatched = bagdiff::diff_slices(left, right, CompareOptions::default(), &Default::default())?;
    Ok(unmatched.only_left.into_iter().map(|index| left[index]).collect())
}

fn diff_with_hash_map<'a>(left: &[&'a str], right: &[&'a str]) -> bagdiff::Result<Vec<&'a str>> {
    let mut counts = HashMap::with_capacity_and_hasher(left.len(), foldhash::fast::RandomState::default());
    left.iter().for_each(|&name| *counts.entry(name).or_insert(0isize) += 1);
    right.iter().for_each(|&name| *counts.entry(name).or_insert(0) -= 1);
    Ok(counts
        .into_iter()
        .flat_map(|(name, count)| std::iter::repeat_n(name, count.max(0) as usize))
        .collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, method, left, right] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: timing bagdiff|hashmap LEFT RIGHT".into());
    };
    let run_diff = if method == "bagdiff" { diff_with_bagdiff } else { diff_with_hash_map };
    let (left, right) = (std::fs::read_to_string(left)?, std::fs::read_to_string(right)?);
    let [left, right] = [&left, &right].map(|text| text.lines().collect::<Vec<_>>());
    let (first_start, mut min_duration, mut unmatched) = (Instant::now(), Duration::MAX, Vec::new());
    while first_start.elapsed() < Duration::from_secs(1) {
        let start = Instant::now();
        unmatched = run_diff(&left, &right)?;
        min_duration = min_duration.min(start.elapsed());
    }
    unmatched.sort_unstable();
    println!("{}", unmatched.join("\n"));
    eprintln!("{}", min_duration.as_secs_f64());
    Ok(())
}
