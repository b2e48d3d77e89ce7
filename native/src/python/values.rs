//! Converts the arguments and the results of Python's functions.

use bumpalo::Bump;
use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDate, PyDateTime, PyDelta, PyDict, PyInt, PyList, PyString, PyTime, PyType};

use crate::host::Object;
use crate::number::Number;
use crate::value::{Container, MOST_KEYS, Value};
use crate::{Decline, Result, time};

/// Foreign values from here on are a record's, and those before are its plan's.
const FIRST_OF_RECORD: Object = 1 << 31;
const DEEPEST: usize = 50;

/// Holds the foreign values of one record.
pub struct Objects<'py> {
    py: Python<'py>,
    foreign: Vec<Bound<'py, PyAny>>,
}

impl<'py> Objects<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, foreign: Vec::new() }
    }

    fn decimal(&self) -> PyResult<&Bound<'py, PyType>> {
        static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        DECIMAL.import(self.py, "decimal", "Decimal")
    }

    pub fn object_from(&self, value: Value, of_plan: &[Py<PyAny>]) -> Result<Bound<'py, PyAny>> {
        let py = self.py;
        let object = match value {
            Value::Null => Ok(py.None().into_bound(py)),
            Value::Boolean(holds) => holds.into_bound_py_any(py),
            Value::Number(number) if number.exponent() == 0 => number.units().into_bound_py_any(py),
            Value::Number(number) => {
                self.decimal().and_then(|class| class.call1((format!("{}e{}", number.units(), number.exponent()),)))
            }
            Value::Text(text) => text.into_bound_py_any(py),
            Value::Bytes(bytes) => bytes.into_bound_py_any(py),
            Value::Date(days) => time::calendar_date(days).into_bound_py_any(py),
            Value::Timestamp(moment) => DateTime::from_timestamp_micros(moment).into_bound_py_any(py),
            Value::Duration(span) => TimeDelta::microseconds(span).into_bound_py_any(py),
            Value::List(list) => list
                .values()
                .map(|each| self.object_from(each, of_plan))
                .collect::<Result<Vec<_>>>()?
                .into_bound_py_any(py),
            Value::Object(object) => {
                let dict = PyDict::new(py);
                for member in object.members() {
                    dict.set_item(member.key, self.object_from(member.value.get(), of_plan)?)
                        .or(Err(Decline::RareValue))?;
                }
                Ok(dict.into_any())
            }
            Value::Foreign(number) => Ok(match number.checked_sub(FIRST_OF_RECORD) {
                Some(position) => self.foreign[position as usize].clone(),
                None => of_plan[number as usize].bind(py).clone(),
            }),
            Value::Clear | Value::Opaque => return Err(Decline::RareValue),
        };
        object.or(Err(Decline::RareValue))
    }

    pub fn row_from<'a>(&mut self, row: &Bound<'py, PyDict>, arena: &'a Bump) -> Result<&'a Container<'a>> {
        if let Value::Object(row) = self.value_from(row, arena)? { Ok(row) } else { Err(Decline::RareValue) }
    }

    pub fn value_from<'a>(&mut self, object: &Bound<'py, PyAny>, arena: &'a Bump) -> Result<Value<'a>> {
        self.converted(object, DEEPEST, arena).ok_or(Decline::RareValue)
    }

    fn converted<'a>(&mut self, object: &Bound<'py, PyAny>, depth: usize, arena: &'a Bump) -> Option<Value<'a>> {
        let text = |object: &Bound<PyAny>| Some(&*arena.alloc_str(object.cast::<PyString>().ok()?.to_str().ok()?));
        let number = |object: &Bound<PyAny>| Number::parse(object.str().ok()?.to_str().ok()?).map(Value::Number);
        let scalar = if object.is_exact_instance_of::<PyString>() {
            return text(object).map(Value::Text);
        } else if object.is_none() {
            Some(Value::Null)
        } else if let Ok(boolean) = object.cast_exact::<PyBool>() {
            Some(Value::Boolean(boolean.is_true()))
        } else if object.is_exact_instance_of::<PyInt>() {
            object.extract().ok().map(Value::integer).or_else(|| number(object))
        } else if object.get_type().is(self.decimal().ok()?) {
            number(object)
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            let values = list.iter().map(|each| self.converted(&each, depth.checked_sub(1)?, arena));
            return Some(Value::list(values.collect::<Option<Vec<_>>>()?.into_iter(), arena));
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            if dict.len() > MOST_KEYS {
                return None;
            }
            let fields = dict
                .iter()
                .map(|(key, each)| Some((text(&key)?, self.converted(&each, depth.checked_sub(1)?, arena)?)));
            return Some(Value::object(fields.collect::<Option<Vec<_>>>()?.into_iter(), arena));
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            Some(Value::Bytes(arena.alloc_slice_copy(bytes.as_bytes())))
        } else if object.is_instance_of::<PyDateTime>() {
            Some(Value::Timestamp(object.extract::<DateTime<Utc>>().ok()?.timestamp_micros()))
        } else if object.is_instance_of::<PyDate>() {
            Some(Value::Date(object.extract::<NaiveDate>().ok()?.to_epoch_days().into()))
        } else if object.is_instance_of::<PyDelta>() {
            object.extract::<TimeDelta>().ok()?.num_microseconds().map(Value::Duration)
        } else if object.is_instance_of::<PyTime>() {
            None
        } else {
            return None; // such as a value that rules cannot read
        };
        Some(scalar.unwrap_or_else(|| {
            self.foreign.push(object.clone());
            Value::Foreign(FIRST_OF_RECORD + self.foreign.len() as Object - 1)
        }))
    }
}
