//! Decides whether a directory is one table or several, and lists them.

use std::collections::BTreeMap;
use std::path::Path;

use bagdiff::{Error, Result};

use super::{Input, Origin};
use crate::options::ReadOptions;
use crate::storage::{
    FileSet, Listing, TableName, normalize_table_name, parse_partition_values, remove_extensions,
};

const SEPARATE_TABLES_HINT: &str =
    "compare one table at a time, or set `shards=true` to read all files of a directory as one table";

impl Input {
    /// Returns whether the input is a directory or a prefix, and so may be a collection. A Delta Lake table, a
    /// glob pattern and a table from [`list_tables`](Self::list_tables) are not.
    pub fn is_directory(&self) -> bool {
        matches!(self.origin, Origin::Directory(_))
    }

    /// Returns whether two `inputs` are directories whose tables must be compared one by one, because the path of
    /// a file carries information that its rows do not. [`ReadOptions::shards`] makes its side one table.
    pub fn are_collections(inputs: [&Self; 2], options: [&ReadOptions; 2]) -> bool {
        let has_delta_table = |input: &&Self| matches!(&input.origin, Origin::Directory(listing) if !listing.delta_paths.is_empty());
        inputs.iter().all(|input| input.is_directory())
            && !options.iter().any(|options| options.shards)
            && (inputs.iter().any(has_delta_table) || check_single_tables(inputs, options).is_err())
    }

    /// Lists the tables of a directory in name order, with names from [`normalize_table_name`]. Each is a file,
    /// a set of shards, or a subdirectory. Only the directory's own [`check_unchanged`](Self::check_unchanged)
    /// detects added files.
    ///
    /// # Errors
    /// Fails if the input is not a directory, or if two tables have one name.
    pub fn list_tables(&self) -> Result<Vec<(String, Self)>> {
        let Origin::Directory(Listing { directory, delta_paths, .. }) = &self.origin else {
            return Err(Error::input(
                &self.file_set.name,
                "expected a directory of tables, but it is one table",
            ));
        };
        let groups = group_files_by_table(&self.file_set);
        let mut table_counts = BTreeMap::<_, usize>::new();
        groups.keys().for_each(|table| *table_counts.entry(&table.directory).or_default() += 1);
        let mut tables = Vec::new();
        for (table, file_indices) in &groups {
            let file_set = select_files(&self.file_set, file_indices);
            let mut names = name_directories(&table.directory);
            if names.is_empty() || table_counts[&table.directory] > 1 {
                names.push(name_files(&file_set, table));
            }
            tables.push((names.join("/"), Self { file_set, origin: Origin::Files, is_stream: false }));
        }
        for path in delta_paths.iter() {
            tables.push((name_directories(path.as_ref()).join("/"), Self::from_delta(directory.join(path))));
        }
        tables.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([(name, first), (_, second)]) = tables.array_windows().find(|[a, b]| a.0 == b.0) {
            let [first, second] = [first, second]
                .map(|input| input.file_set.files.first().map_or(&input.file_set.name, |file| &file.name));
            let message =
                format!("{first} and {second} are separate tables, but both have the name {name:?}");
            return Err(Error::input(&self.file_set.name, message)
                .with_hint("rename one, or move it out of the directory"));
        }
        Ok(tables)
    }

    /// Checks that no difference is lost by reading each of two `inputs` as one table.
    ///
    /// # Errors
    /// Fails if both are directories and the path of a file carries information that its rows do not: one
    /// directory holds separate tables, or the two have different subdirectories. [`ReadOptions::shards`] turns
    /// this off for its side.
    pub fn check_comparable(inputs: [&Self; 2], options: [&ReadOptions; 2]) -> Result<()> {
        if inputs.iter().all(|input| input.is_directory()) {
            check_single_tables(inputs, options)?;
        }
        // Without a header, columns pair by position, so the names of partition columns would not be compared.
        let [left, right] = inputs.map(|input| &input.file_set);
        let [left_columns, right_columns] = [left, right].map(|file_set| {
            let values = file_set.iter_relative_paths().take(1).flat_map(parse_partition_values);
            values.map(|(column, _)| column.to_lowercase()).collect::<Vec<_>>()
        });
        let is_positional = options.iter().any(|options| options.no_header);
        if is_positional
            && !left_columns.is_empty()
            && !right_columns.is_empty()
            && left_columns != right_columns
        {
            let [left_file, right_file] = [left, right].map(|file_set| &file_set.files[0].name);
            let message = format!(
                "{left_file} and {right_file} have different partition columns, which cannot pair by position"
            );
            return Err(Error::input(&left.name, message));
        }
        Ok(())
    }
}

/// Fails if one of two directories holds separate tables, or if their tables are in different subdirectories.
fn check_single_tables(inputs: [&Input; 2], options: [&ReadOptions; 2]) -> Result<()> {
    let mut subdirectories = Vec::new();
    for (input, _) in inputs.into_iter().zip(options).filter(|(_, options)| !options.shards) {
        let (FileSet { name, files, .. }, tables) = (&input.file_set, group_files_by_table(&input.file_set));
        let mut examples = tables.values().map(|file_indices| &files[file_indices[0]].name);
        if let (Some(first), Some(second)) = (examples.next(), examples.next()) {
            let message =
                format!("the directory has {} separate tables, such as {first} and {second}", tables.len());
            return Err(Error::input(name, message).with_hint(SEPARATE_TABLES_HINT));
        }
        subdirectories
            .extend(tables.into_keys().map(|table| table.directory).filter(|path| path != Path::new("")));
    }
    if matches!(&subdirectories[..], [first, second] if first != second) {
        let [left_file, right_file] = inputs.map(|input| &input.file_set.files[0].name);
        let message = format!(
            "{left_file} and {right_file} are in different subdirectories, so they are separate tables"
        );
        return Err(Error::input(&inputs[0].file_set.name, message).with_hint(SEPARATE_TABLES_HINT));
    }
    Ok(())
}

/// Groups the indices of the files by the table that their paths name.
fn group_files_by_table(file_set: &FileSet) -> BTreeMap<TableName, Vec<usize>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for (file_index, path) in file_set.iter_relative_paths().enumerate() {
        tables.entry(TableName::from_relative_path(path)).or_default().push(file_index);
    }
    tables
}

/// Returns the files at `file_indices`, which keep the partition values of their paths.
fn select_files(file_set: &FileSet, file_indices: &[usize]) -> FileSet {
    let files: Vec<_> = file_indices.iter().map(|&index| file_set.files[index].clone()).collect();
    let (first, last) = (&files[0], &files[files.len() - 1]);
    if files.len() == 1 && parse_partition_values(first.name[file_set.prefix_len..].as_ref()).next().is_none()
    {
        return FileSet::from_file(first.clone());
    }
    let is_common = |path: &&Path| last.as_path().starts_with(path);
    let directory = first.as_path().ancestors().skip(1).find(is_common);
    let name = directory.map_or(file_set.name.clone(), |path| path.display().to_string());
    FileSet::from_shards(file_set.prefix_len, name, files)
}

fn name_directories(path: &Path) -> Vec<String> {
    path.iter().map(|name| normalize_table_name(&remove_extensions(name.as_ref()))).collect()
}

/// Names a table after its files. Digits stay in the name unless they number its shards.
fn name_files(file_set: &FileSet, table: &TableName) -> String {
    let mut names =
        file_set.files.iter().map(|file| normalize_table_name(&remove_extensions(file.as_path())));
    let first = names.next().unwrap_or_default();
    if table.stem.is_empty() || names.all(|name| name == first) {
        first
    } else {
        normalize_table_name(&table.stem)
    }
}
