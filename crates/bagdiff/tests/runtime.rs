//! The scheduler and the spill files.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bagdiff::spill::{Entry, Sorter, SpillManager};
use bagdiff::{EmitCallback, Error, Resources, RowId};

fn create_resources(threads: usize) -> Resources {
    Resources { threads, ..Resources::default() }
}

#[test]
fn every_task_runs_once_and_each_thread_runs_its_tasks_in_order() {
    for (threads, task_count) in [(1, 10), (4, 0), (4, 1), (4, 1_000)] {
        let resources = create_resources(threads);
        let record_task = |indices: &mut Vec<usize>, index| {
            indices.push(index);
            Ok(())
        };
        let states = resources.run_tasks(task_count, Vec::new, record_task).unwrap();
        assert!(states.iter().all(|indices| indices.is_sorted()));
        let mut indices = states.concat();
        indices.sort_unstable();
        assert!(indices.into_iter().eq(0..task_count));
    }
}

#[test]
fn the_error_of_the_first_failed_task_is_returned() {
    let run_task =
        |(): &mut (), index: usize| if index < 50 { Ok(()) } else { Err(Error::usage(index.to_string())) };
    assert_eq!(create_resources(4).run_tasks(100, || (), run_task).unwrap_err().to_string(), "50");
}

#[test]
fn outputs_reach_the_sink_in_task_order_through_a_bounded_buffer() {
    let (emitted_count, mut outputs) = (AtomicUsize::new(0), Vec::new());
    let run_task = |(): &mut (), index: usize, emit: EmitCallback<'_, _>| {
        (0..index % 4).try_for_each(|offset| {
            emitted_count.fetch_add(1, Relaxed);
            emit((index, offset))
        })
    };
    let sink = |output| {
        outputs.push(output);
        std::thread::yield_now();
        // For each of the 3 threads, 2 outputs may be buffered and 1 blocked.
        assert!(emitted_count.load(Relaxed) - outputs.len() <= 9);
        Ok(())
    };
    create_resources(3).map_ordered(200, || (), run_task, sink).unwrap();
    assert!(
        outputs.into_iter().eq((0..200).flat_map(|index| (0..index % 4).map(move |offset| (index, offset))))
    );
}

#[test]
fn a_failure_panic_or_cancellation_releases_the_blocked_tasks() {
    let run_with_fault = |inject_fault: fn(&Resources) -> bagdiff::Result<()>| {
        let resources = create_resources(4);
        let run_task = |(): &mut (), index: usize, emit: EmitCallback<'_, _>| {
            if index == 5 {
                inject_fault(&resources)?;
            }
            (0..100).try_for_each(emit)
        };
        resources.map_ordered(100, || (), run_task, |_| Ok(())).unwrap_err()
    };
    assert_eq!(run_with_fault(|_| Err(Error::usage("injected"))).to_string(), "injected");
    assert!(std::panic::catch_unwind(|| run_with_fault(|_| panic!("injected"))).is_err());
    let error = run_with_fault(|resources| {
        resources.progress.cancel();
        Ok(())
    });
    assert!(matches!(error, Error::Cancelled));
}

#[test]
fn pages_spill_past_the_budget_and_release_it_when_dropped() {
    let directory = tempfile::tempdir().unwrap();
    let manager =
        SpillManager::new(&Resources { temp_dir: Some(directory.path().into()), ..create_resources(1) }, 100);
    let pages = [1, 2, 3].map(|byte| manager.store_page(&mut vec![byte; 80]).unwrap());
    for (page, byte) in pages.iter().zip(1..) {
        assert_eq!(page.read(&mut Vec::new()).unwrap(), [byte; 80]);
    }
    assert!(!manager.try_reserve(21));
    drop(pages);
    assert!(manager.try_reserve(100));
}

#[test]
fn a_missing_temporary_directory_fails_only_when_a_page_spills() {
    let missing_directory = tempfile::tempdir().unwrap().path().join("missing");
    let manager = SpillManager::new(
        &Resources { temp_dir: Some(missing_directory.clone()), ..create_resources(1) },
        100,
    );
    let _page = manager.store_page(&mut vec![0; 80]).unwrap();
    let result = manager.store_page(&mut vec![0; 80]);
    assert!(matches!(result, Err(Error::Spill { directory, .. }) if directory == missing_directory));
}

#[test]
fn the_sorter_orders_dense_and_sparse_row_ids_under_any_budget() {
    const ROW_COUNT: u32 = 5_003;
    for (budget, row_stride) in [(0, 1), (4 << 10, 1_000), (1 << 30, 1), (1 << 30, 1_000)] {
        let resources = create_resources(2);
        let sorter = Sorter::new(&SpillManager::new(&resources, budget), 6, budget);
        let get_row_id = |rank: u32| RowId::new(rank as usize / 1_000, rank % 1_000 * row_stride);
        let get_bytes = |rank: u32| vec![rank as u8; if rank == 77 { 100_000 } else { rank as usize % 40 }];
        let mut writers = [sorter.open_writer(), sorter.open_writer()];
        for rank in (0..ROW_COUNT).map(|index| index * 1_237 % ROW_COUNT) {
            writers[rank as usize % 2].push(Entry::new(get_row_id(rank), rank, &get_bytes(rank))).unwrap();
        }
        writers.into_iter().for_each(|writer| writer.close().unwrap());
        let (sorted, mut rank) = (sorter.finish(&resources).unwrap(), 0);
        for split_index in 0..6 {
            let mut cursor = sorted.open_cursor(split_index);
            while let Some(entry) = cursor.next_entry().unwrap() {
                assert_eq!(
                    (entry.row_id, entry.tag, entry.bytes()),
                    (get_row_id(rank), rank, &get_bytes(rank)[..])
                );
                rank += 1;
            }
        }
        assert_eq!(rank, ROW_COUNT);
    }
}
