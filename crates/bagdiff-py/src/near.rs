//! Near words. The package exports these functions directly, since a wrapper would cost more than `distance` does.

use bagdiff::near::{self, Anagrams, Metric, Pair, Pairs, Unit, Words};
use bagdiff::{Resources, Side};
use bagdiff_table::near::{List, ListFile, Options, check_rules, parse_choice};
use bagdiff_table::{DataSource, Normalization};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::errors::{Error, to_py_error};
use crate::gc::with_gc_disabled;
use crate::input::PyInput;
use crate::interrupt::{check_signals_periodically, run_task};
use crate::keywords::{Keywords, convert_option_error, parse_keywords};
use crate::objects::{ItemLayout, build_text_list};

/// A search in fewer bytes of words runs on the calling thread: it is short even if it tries every pair.
const MAX_INLINE_BYTES: usize = 16 << 10;
/// A linear scan of this many bytes costs about as much as a pair search of one.
const SCAN_SPEEDUP: usize = 1024;

/// The options and resources of one call.
struct Job {
    options: Options,
    resources: Resources,
}

/// A list of words that has not been read yet.
struct WordInput<'py> {
    source: DataSource,
    byte_size: usize,
    objects: Option<Bound<'py, PyTuple>>,
}

/// A list that has been read, and the caller's objects if it was made from some.
struct WordList {
    list: List,
    objects: Option<Vec<Py<PyAny>>>,
}

impl<'py> WordInput<'py> {
    /// Objects must be strings, unless a key selects one of their columns.
    fn new(name: &str, words: &Bound<'py, PyAny>, has_key: bool) -> PyResult<Self> {
        let (py, input) = (words.py(), PyInput::new_word_list(name, words)?);
        let layout = input.infer_layout(py).filter(|&layout| has_key && layout != ItemLayout::Cells);
        let objects = if let PyInput::Objects(items) = &input { Some(items.bind(py).clone()) } else { None };
        let (source, byte_size) = match &objects {
            Some(items) if layout.is_none() => build_text_list(name, items)?,
            _ => input.open(py, name, layout)?,
        };
        Ok(Self { source, byte_size, objects })
    }
}

impl WordList {
    fn get_entry<'py>(&self, py: Python<'py>, index: usize) -> Bound<'py, PyAny> {
        match &self.objects {
            Some(objects) => objects[index].bind(py).clone(),
            None => PyString::new(py, &self.list.original()[index]).into_any(),
        }
    }

    fn select_entries<'py>(
        &self,
        py: Python<'py>,
        indices: impl ExactSizeIterator<Item = usize>,
    ) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, indices.map(|index| self.get_entry(py, index)))
    }

    fn byte_size(&self) -> usize {
        self.list.original().as_buffers().0.len() + self.list.original().len()
    }
}

impl Job {
    fn new(keywords: Keywords<'_, '_>) -> PyResult<Self> {
        let (options, resources) = parse_keywords(keywords, Options::from_values)?;
        Ok(Self { options, resources })
    }

    /// Returns a job with its own progress, which reads one list with the options of `side`.
    fn for_side(&self, side: Side) -> Self {
        let sides = [side; 2].map(|side| self.options.sides[side].clone());
        let resources = Resources { progress: Default::default(), ..self.resources.clone() };
        Self { options: Options { sides, ..self.options.clone() }, resources }
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        byte_size: usize,
        task: impl FnOnce() -> bagdiff::Result<T> + Send,
    ) -> PyResult<T> {
        run_task(py, &self.resources, byte_size < MAX_INLINE_BYTES, task)
    }

    fn convert_input<'py>(
        &self,
        side: Side,
        name: &str,
        words: &Bound<'py, PyAny>,
    ) -> PyResult<WordInput<'py>> {
        WordInput::new(name, words, !self.options.sides[side].key.is_empty())
    }

    fn read_lists<const N: usize>(
        &self,
        py: Python<'_>,
        inputs: [WordInput<'_>; N],
    ) -> PyResult<Vec<WordList>> {
        let objects = inputs
            .each_ref()
            .map(|input| input.objects.as_ref().map(|items| items.iter().map(Bound::unbind).collect()));
        let byte_size = inputs.iter().map(|input| input.byte_size).max().unwrap_or(0);
        let (sources, read_list) =
            (inputs.map(|input| input.source), |file: &ListFile| file.read(false, &self.resources));
        let lists: Vec<List> = self.run(py, byte_size, || {
            self.options.open(sources, &self.resources)?.iter().map(read_list).collect()
        })?;
        Ok(lists.into_iter().zip(objects).map(|(list, objects)| WordList { list, objects }).collect())
    }

    fn read_list(&self, name: &str, words: &Bound<'_, PyAny>) -> PyResult<WordList> {
        Ok(self.read_lists(words.py(), [self.convert_input(Side::Left, name, words)?])?.remove(0))
    }

    /// Reads one list or two, and returns what `consume` makes of their pairs, with the lists.
    fn search_pairs<T: Send>(
        &self,
        words: &Bound<'_, PyAny>,
        other: Option<&Bound<'_, PyAny>>,
        consume: impl FnOnce(Pairs<'_>) -> bagdiff::Result<T> + Send,
    ) -> PyResult<(T, Vec<WordList>)> {
        let (py, first) = (words.py(), self.convert_input(Side::Left, "words", words)?);
        let lists = match other {
            Some(other) => self.read_lists(py, [first, self.convert_input(Side::Right, "other", other)?])?,
            None => self.read_lists(py, [first])?,
        };
        let result = self.run(py, lists.iter().map(WordList::byte_size).sum(), || {
            consume(self.options.find_pairs(
                &lists[0].list,
                lists.get(1).map(|other| &other.list),
                &self.resources,
            )?)
        })?;
        Ok((result, lists))
    }
}

/// Converts each pair to a tuple of its two entries and their distance.
fn convert_pairs<'py>(
    py: Python<'py>,
    pairs: &[Pair],
    [left, right]: [&WordList; 2],
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    for (index, pair) in pairs.iter().enumerate() {
        check_signals_periodically(py, index)?;
        list.append((left.get_entry(py, pair.left), right.get_entry(py, pair.right), pair.distance))?;
    }
    Ok(list)
}

/// Returns the fewest letters to add, remove or replace so that `a` becomes a rearrangement of `b`.
#[pyfunction]
#[pyo3(signature = (a, b, *, metric=None, unit=None, loose=None))]
pub fn distance(
    a: &str,
    b: &str,
    metric: Option<&str>,
    unit: Option<&str>,
    loose: Option<&str>,
) -> PyResult<usize> {
    let metric = parse_choice("metric", metric, &Metric::NAMES).map_err(convert_option_error)?;
    let unit = parse_choice("unit", unit, &Unit::NAMES).map_err(convert_option_error)?;
    let options = near::Options { metric, unit, ..Default::default() };
    let Some(rules) = loose.map(str::parse::<Normalization>).transpose().map_err(Error::new_err)? else {
        return Ok(options.distance_between(a, b));
    };
    check_rules(rules).map_err(to_py_error)?;
    Ok(options.distance_between(&rules.normalize(a), &rules.normalize(b)))
}

/// Returns the entries of `words` within `distance` (by default 1) of `word`, in order and with duplicates.
#[pyfunction]
#[pyo3(signature = (word, words, **options))]
pub fn similar<'py>(
    word: &str,
    words: &Bound<'py, PyAny>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<Bound<'py, PyList>> {
    let (py, job) = (words.py(), Job::new(options)?.for_side(Side::Right));
    let WordInput { source, byte_size, objects } = job.convert_input(Side::Left, "words", words)?;
    let (mut texts, mut lines) = (Words::new(), Vec::new());
    job.run(py, byte_size / SCAN_SPEEDUP, || {
        let [file] = job.options.open([source], &job.resources)?;
        job.options.similar(word, &file, &job.resources, |matches| {
            texts.append(matches.entries.original());
            lines.extend(
                (0..matches.distances.len()).filter_map(|index| Some(matches.entries.get_location(index)?.1)),
            );
            Ok(())
        })
    })?;
    let Some(objects) = objects else { return PyList::new(py, texts.iter()) };
    PyList::new(
        py,
        lines.iter().map(|&line| objects.get_item(line as usize - 1)).collect::<PyResult<Vec<_>>>()?,
    )
}

/// Returns each near pair and its distance: within `words`, once and the earlier first, or across both lists.
#[pyfunction]
#[pyo3(signature = (words, other=None, **options))]
pub fn pairs<'py>(
    words: &Bound<'py, PyAny>,
    other: Option<&Bound<'py, PyAny>>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<Bound<'py, PyList>> {
    let (pairs, lists) = Job::new(options)?.search_pairs(words, other, |pairs| pairs.to_vec())?;
    convert_pairs(words.py(), &pairs, [&lists[0], &lists[lists.len() - 1]])
}

/// Returns how many `pairs` there are, without listing them.
#[pyfunction]
#[pyo3(signature = (words, other=None, **options))]
pub fn count_pairs(
    words: &Bound<'_, PyAny>,
    other: Option<&Bound<'_, PyAny>>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<u64> {
    Ok(Job::new(options)?.search_pairs(words, other, |pairs| pairs.count())?.0)
}

/// Returns the groups of two or more rearrangements, in order of first appearance.
#[pyfunction]
#[pyo3(signature = (words, **options))]
pub fn anagrams<'py>(
    words: &Bound<'py, PyAny>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<Vec<Bound<'py, PyList>>> {
    let (options, resources) = parse_keywords(options, Options::from_grouping_values)?;
    let (py, job) = (words.py(), Job { options, resources });
    let words = job.read_list("words", words)?;
    let find_groups = || Anagrams::find(words.list.normalized(), job.options.search.unit, &job.resources);
    let groups = job.run(py, words.byte_size() / SCAN_SPEEDUP, find_groups)?;
    let convert_group = |group: &[u32]| words.select_entries(py, group.iter().map(|&index| index as usize));
    with_gc_disabled(py, || groups.iter().map(convert_group).collect())
}

/// A list of words, indexed once to be searched many times, from any thread.
#[pyclass(frozen, module = "bagdiff")]
pub struct Index {
    job: Job,
    words: WordList,
    index: near::Index,
}

impl Index {
    fn find_pairs(&self, queries: &Bound<'_, PyAny>) -> PyResult<(Vec<Pair>, WordList)> {
        let (py, mut job) = (queries.py(), self.job.for_side(Side::Left));
        let input = job.convert_input(Side::Left, "queries", queries)?;
        // The key of an indexed table does not apply to queries that are plain strings.
        let layout = input.objects.as_ref().map(ItemLayout::infer);
        if matches!(layout, Some(ItemLayout::Cells | ItemLayout::Empty)) {
            job.options.sides[Side::Left].key.clear();
        }
        let queries = job.read_lists(py, [input])?.remove(0);
        let search = || self.index.search(queries.list.normalized(), &job.resources).to_vec();
        Ok((job.run(py, 16 * queries.byte_size(), search)?, queries))
    }
}

#[pymethods]
impl Index {
    #[new]
    #[pyo3(signature = (words, **options))]
    fn new(words: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let (py, job) = (words.py(), Job::new(options)?);
        let words = job.for_side(Side::Right).read_list("words", words)?;
        let build_index = || near::Index::new(words.list.normalized(), job.options.search, &job.resources);
        Ok(Self { index: job.run(py, words.byte_size(), build_index)?, job, words })
    }

    /// Returns, for each query, the entries near it in list order.
    fn search<'py>(&self, queries: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyList>>> {
        let (py, (pairs, queries)) = (queries.py(), self.find_pairs(queries)?);
        let mut remaining = &pairs[..];
        let take_matches = |query_index| {
            let matches;
            (matches, remaining) =
                remaining.split_at(remaining.iter().take_while(|pair| pair.left == query_index).count());
            check_signals_periodically(py, query_index)?;
            self.words.select_entries(py, matches.iter().map(|pair| pair.right))
        };
        with_gc_disabled(py, || (0..queries.list.original().len()).map(take_matches).collect())
    }

    /// Returns the entries near one word, in list order.
    fn similar<'py>(&self, py: Python<'py>, word: &str) -> PyResult<Bound<'py, PyList>> {
        let query = Words::from_iter([self.job.options.loose.normalize(word)]);
        let pairs = self.job.run(py, 0, || self.index.search(&query, &self.job.resources).to_vec())?;
        self.words.select_entries(py, pairs.iter().map(|pair| pair.right))
    }

    /// Returns each query with each entry near it and their distance, by query and then in list order.
    fn pairs<'py>(&self, queries: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let (pairs, query_list) = self.find_pairs(queries)?;
        convert_pairs(queries.py(), &pairs, [&query_list, &self.words])
    }

    fn __len__(&self) -> usize {
        self.index.len()
    }

    fn __repr__(&self) -> String {
        format!(
            "<bagdiff.Index of {} words, to distance {}>",
            self.index.len(),
            self.index.options().distance
        )
    }
}
