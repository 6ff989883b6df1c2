//! Converts the types of Python's `datetime` module to values.

use bagdiff_read::Value;
use bagdiff_read::time::{SECONDS_PER_DAY, Timespec};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDate, PyDateTime, PyDelta, PyString, PyTime, PyTzInfo};

use crate::conversion_error::UnsupportedValueError;

/// The ordinal of 1970-01-01.
const EPOCH_ORDINAL: i64 = 719_163;

/// Returns the value of an exact `date` or `datetime`, or `None` for any other object or on an error.
pub fn try_convert_date(object: &Bound<'_, PyAny>) -> Option<Value<'static>> {
    if object.is_exact_instance_of::<PyDate>() {
        return convert_date(object).ok();
    }
    object.is_exact_instance_of::<PyDateTime>().then(|| convert_datetime(object).ok())?
}

/// Returns the value of an exact `date`, `datetime`, `time` or `timedelta`, or `None` for any other object.
pub fn convert_builtin(object: &Bound<'_, PyAny>) -> PyResult<Option<Value<'static>>> {
    Ok(Some(if object.is_exact_instance_of::<PyDate>() {
        convert_date(object)?
    } else if object.is_exact_instance_of::<PyDateTime>() {
        convert_datetime(object)?
    } else if object.is_exact_instance_of::<PyTime>() {
        convert_time(object)?
    } else if object.is_exact_instance_of::<PyDelta>() {
        Value::Duration(convert_timedelta(object)?)
    } else {
        return Ok(None);
    }))
}

/// Returns the value of a `bagdiff._values.TemporalValue`.
pub fn convert_temporal_value(object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    let (kind, seconds, nanos): (Bound<'_, PyString>, _, _) = object.extract()?;
    let timespec = Timespec { seconds, nanos };
    match kind.to_str()? {
        "date" => Ok(Value::Date(timespec)),
        "datetime" => Ok(Value::DateTime(timespec)),
        "instant" => Ok(Value::Instant(timespec)),
        "duration" => Ok(Value::Duration(timespec)),
        kind => Err(PyValueError::new_err(format!("unknown TemporalValue kind {kind:?}"))),
    }
}

fn convert_date(date: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    let ordinal: i64 = date.call_method0(intern!(date.py(), "toordinal"))?.extract()?;
    Ok(Value::Date(Timespec { seconds: (ordinal - EPOCH_ORDINAL) * SECONDS_PER_DAY, nanos: 0 }))
}

/// Subtracts the epoch, which applies `fold` to an aware `datetime` and is faster than reading its fields.
fn convert_datetime(datetime: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    static EPOCHS: PyOnceLock<[Py<PyDateTime>; 2]> = PyOnceLock::new();
    let py = datetime.py();
    let [naive_epoch, aware_epoch] = EPOCHS.get_or_try_init(py, || {
        let utc = PyTzInfo::utc(py)?;
        let make_epoch = |zone| PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone).map(Bound::unbind);
        PyResult::Ok([make_epoch(None)?, make_epoch(Some(&utc))?])
    })?;
    if !datetime.getattr(intern!(py, "tzinfo"))?.is_none() {
        match datetime.sub(aware_epoch) {
            Ok(timedelta) => return Ok(Value::Instant(convert_timedelta(&timedelta)?)),
            // A `tzinfo` that returns no offset leaves the `datetime` naive.
            Err(_) if datetime.call_method0(intern!(py, "utcoffset"))?.is_none() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Value::DateTime(convert_timedelta(&datetime.sub(naive_epoch)?)?))
}

fn convert_time(time: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    let (py, get_field) = (time.py(), |name| time.getattr(name)?.extract::<i64>());
    if !time.getattr(intern!(py, "tzinfo"))?.is_none() {
        return Err(UnsupportedValueError::new_err(
            "is a datetime.time with a tzinfo, which cannot be compared; pass a datetime or its isoformat()",
        ));
    }
    let minutes = 60 * get_field(intern!(py, "hour"))? + get_field(intern!(py, "minute"))?;
    let seconds = 60 * minutes + get_field(intern!(py, "second"))?;
    Ok(Value::Time(Timespec { seconds, nanos: 1000 * get_field(intern!(py, "microsecond"))? as u32 }))
}

fn convert_timedelta(timedelta: &Bound<'_, PyAny>) -> PyResult<Timespec> {
    let (py, get_field) = (timedelta.py(), |name| timedelta.getattr(name)?.extract::<i64>());
    let seconds = get_field(intern!(py, "days"))? * SECONDS_PER_DAY + get_field(intern!(py, "seconds"))?;
    Ok(Timespec { seconds, nanos: 1000 * get_field(intern!(py, "microseconds"))? as u32 })
}
