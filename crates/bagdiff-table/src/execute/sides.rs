//! Runs one step for both inputs.

use std::sync::Mutex;

use bagdiff::{PerSide, Resources, Result, Side, lock};

/// Applies `function` to each side's argument, on two threads if `is_concurrent`.
pub(super) fn map_sides<A: Send, T: Send>(
    arguments: PerSide<A>,
    is_concurrent: bool,
    resources: &Resources,
    function: impl Fn(Side, A) -> Result<T> + Sync,
) -> Result<PerSide<T>> {
    if !is_concurrent {
        let [left, right] = arguments;
        return Ok([function(Side::Left, left)?, function(Side::Right, right)?]);
    }
    let (arguments, results) =
        (arguments.map(|argument| Mutex::new(Some(argument))), [const { Mutex::new(None) }; 2]);
    resources.with_max_threads(2).run_tasks(
        2,
        || (),
        |(), index| {
            let argument = lock(&arguments[index]).take();
            *lock(&results[index]) =
                argument.map(|argument| function(Side::BOTH[index], argument)).transpose()?;
            Ok(())
        },
    )?;
    Ok(results.map(|result| lock(&result).take().expect("both tasks succeeded")))
}
