//! The module that Python imports. `rulestream.engine.native` is its only caller.

mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use bumpalo::Bump;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use rustc_hash::FxHashMap;

use self::values::Objects;
use crate::functions::Builtin;
use crate::host::{Detached, Host, Object};
use crate::results::{Entry, Piece, Status};
use crate::route::{Conditions, Input, Outputs, Route, Scratch};
use crate::router::Router;
use crate::value::{Path, Value};
use crate::{Decline, Result};

/// A call returns after this long, so that the caller can keep its own deadline.
const LONGEST_CALL: Duration = Duration::from_millis(50);
/// For fewer records, waiting to get the GIL back would cost more than releasing it gains.
const FEWEST_DETACHED: usize = 32;
const MOST_OUTPUT_BYTES: usize = 4 << 20;
const MOST_ARENA_BYTES: usize = 4 << 20;
const MOST_ENTRIES: usize = 50_000;
const MOST_ENTRIES_OF_OUTCOMES: usize = 300_000;

/// A route's Python objects.
struct Linked {
    /// A `Link` of `rulestream.engine.native.plan`.
    link: Py<PyAny>,
    objects: Vec<Py<PyAny>>,
    /// By op and then by status.
    labels: Vec<Vec<Py<PyAny>>>,
    /// By their numbers.
    entries: Vec<Py<PyAny>>,
    outcomes: FxHashMap<Box<[u32]>, Py<PyAny>>,
    entries_of_outcomes: usize,
}

/// A record that is done, with where its output and its entries end.
struct Done {
    route: usize,
    op: usize,
    status: Status,
    bytes: usize,
    entries: usize,
}

/// The part that needs no Python.
struct Core {
    router: Router,
    routes: Vec<Route>,
    conditions: Conditions,
    scratch: Scratch,
    outputs: Outputs,
    done: Vec<Done>,
    deadline: Instant,
}

impl Core {
    fn has_room(&self) -> bool {
        self.done.is_empty() || (self.outputs.bytes.len() < MOST_OUTPUT_BYTES && Instant::now() < self.deadline)
    }

    fn process<'a>(&'a mut self, route: usize, input: Input<'a>, arena: &'a Bump, host: &mut dyn Host) -> Result<()> {
        let Self { routes, conditions, scratch, outputs, done, .. } = self;
        outputs.bytes.truncate(done.last().map_or(0, |last| last.bytes));
        outputs.entries.truncate(done.last().map_or(0, |last| last.entries));
        let op = routes[route].process(input, conditions, arena, host, scratch, outputs)?;
        let (bytes, entries) = (outputs.bytes.len(), outputs.entries.len());
        done.push(Done { route, op, status: scratch.outcome.status, bytes, entries });
        Ok(())
    }

    /// Goes on while it has room, until a record is declined.
    fn run(&mut self, count: usize, mut process: impl FnMut(&mut Self, &Bump) -> Result<()>) -> Result<()> {
        let mut arena = Bump::with_capacity(1 << 14);
        while self.done.len() < count && self.has_room() {
            catch_unwind(AssertUnwindSafe(|| process(self, &arena))).unwrap_or(Err(Decline::Panic))?;
            if arena.allocated_bytes() > MOST_ARENA_BYTES {
                arena = Bump::new();
            }
            arena.reset();
        }
        Ok(())
    }
}

/// Serves the records of one topic on their way to another.
#[pyclass]
struct Engine {
    core: Core,
    linked: Vec<Linked>,
}

/// The labels, the outputs and the outcomes of the records that are done, and why the next one was declined.
type Run<'py> = (Bound<'py, PyList>, Bound<'py, PyList>, Bound<'py, PyList>, Option<&'static str>);

#[pymethods]
impl Engine {
    #[new]
    fn new(router: &[u8], nesting: usize) -> PyResult<Self> {
        let core = Core {
            router: from_json(router)?,
            routes: Vec::new(),
            conditions: Conditions { now: 0, nesting, awaited: Vec::new() },
            scratch: Scratch::default(),
            outputs: Outputs::default(),
            done: Vec::new(),
            deadline: Instant::now(),
        };
        Ok(Self { core, linked: Vec::new() })
    }

    /// How many openings and signatures it has learned.
    fn __len__(&self) -> usize {
        self.core.router.size()
    }

    /// Returns the route's number. Raises ValueError for a plan that it cannot take.
    fn add_route(&mut self, plan: &[u8], link: Bound<PyAny>) -> PyResult<usize> {
        let (route, objects, labels) =
            (from_json(plan)?, link.getattr("objects")?.extract()?, link.getattr("labels")?.extract()?);
        let (link, outcomes) = (link.unbind(), FxHashMap::default());
        self.linked.push(Linked { link, objects, labels, entries: Vec::new(), outcomes, entries_of_outcomes: 0 });
        self.core.routes.push(route);
        Ok(self.linked.len() - 1)
    }

    fn learn(&mut self, opening: Option<Vec<u8>>, route: Option<usize>) {
        self.core.router.learn(opening, route);
    }

    /// Takes the values of the messages in order, until one is declined or it is time to return.
    fn process<'py>(
        &mut self,
        values: Vec<Bound<'py, PyAny>>,
        messages: Bound<'py, PyList>,
        now: i64,
        awaited: Vec<Vec<Option<String>>>,
    ) -> PyResult<Run<'py>> {
        let py = messages.py();
        self.start(now, awaited);
        let (core, linked) = (&mut self.core, &mut self.linked);
        let nesting = core.conditions.nesting;

        let plain: Vec<&[u8]> =
            values.iter().map_while(|value| Some(value.cast_exact::<PyBytes>().ok()?.as_bytes())).collect();
        let mut ending = Ok(());
        if plain.len() >= FEWEST_DETACHED {
            ending = py.detach(|| {
                core.run(plain.len(), |core, arena| {
                    let (route, input) = core.router.route_bytes(plain[core.done.len()], nesting, arena)?;
                    core.process(route, input, arena, &mut Detached)
                })
            });
        }
        // From the first record that needs Python on, the GIL stays held.
        let mut interruption = None;
        if matches!(ending, Ok(()) | Err(Decline::NeedsPython)) {
            ending = core.run(values.len(), |core, arena| {
                let (position, mut objects) = (core.done.len(), Objects::new(py));
                let (route, input) = if let Ok(bytes) = values[position].cast_exact::<PyBytes>() {
                    core.router.route_bytes(bytes.as_bytes(), nesting, arena)?
                } else if let Ok(row) = values[position].cast_exact::<PyDict>() {
                    core.router.route_row(objects.row_from(row, arena)?)?
                } else {
                    return Err(Decline::Unsupported);
                };
                let (linked, interruption) = (&mut linked[route], &mut interruption);
                core.process(
                    route,
                    input,
                    arena,
                    &mut Attached { linked, objects, messages: &messages, position, interruption },
                )
            });
        }
        match interruption {
            Some(error) => Err(error),
            None => self.finish(py, ending.err()),
        }
    }
}

impl Engine {
    fn start(&mut self, now: i64, awaited: Vec<Vec<Option<String>>>) {
        self.core.conditions.now = now;
        self.core.conditions.awaited = awaited.into_iter().map(Path).collect();
        self.core.done.clear();
        self.core.deadline = Instant::now() + LONGEST_CALL;
    }

    fn finish<'py>(&mut self, py: Python<'py>, decline: Option<Decline>) -> PyResult<Run<'py>> {
        let (labels, values, outcomes) = (PyList::empty(py), PyList::empty(py), PyList::empty(py));
        let (outputs, mut bytes, mut entries) = (&self.core.outputs, 0, 0);
        for done in &self.core.done {
            let linked = &mut self.linked[done.route];
            labels.append(&linked.labels[done.op][done.status as usize])?;
            values.append(PyBytes::new(py, &outputs.bytes[bytes..done.bytes]))?;
            outcomes.append(linked.outcome(py, &outputs.entries[entries..done.entries])?)?;
            (bytes, entries) = (done.bytes, done.entries);
        }
        for (route, linked) in self.core.routes.iter_mut().zip(&mut self.linked) {
            if route.results.size() > MOST_ENTRIES {
                route.results.clear();
                linked.entries.clear();
                linked.outcomes.clear();
            }
        }
        Ok((labels, values, outcomes, decline.map(Decline::reason)))
    }
}

impl Linked {
    /// Records with the same entries share one object, so that counting them is quick.
    fn outcome(&mut self, py: Python, numbers: &[u32]) -> PyResult<Py<PyAny>> {
        if let Some(outcome) = self.outcomes.get(numbers) {
            return Ok(outcome.clone_ref(py));
        }
        if self.entries_of_outcomes > MOST_ENTRIES_OF_OUTCOMES {
            self.outcomes.clear();
            self.entries_of_outcomes = 0;
        }
        let entries = PyTuple::new(py, numbers.iter().map(|&number| &self.entries[number as usize]))?;
        let outcome = self.link.call_method1(py, pyo3::intern!(py, "outcome"), (entries,))?;
        self.outcomes.insert(numbers.into(), outcome.clone_ref(py));
        self.entries_of_outcomes += numbers.len();
        Ok(outcome)
    }
}

/// The host for one record while the GIL is held.
struct Attached<'r, 'py> {
    linked: &'r mut Linked,
    objects: Objects<'py>,
    messages: &'r Bound<'py, PyList>,
    position: usize,
    /// Such as Ctrl-C, which concerns more than the record.
    interruption: &'r mut Option<PyErr>,
}

impl<'py> Attached<'_, 'py> {
    fn declined(&mut self, error: PyErr) -> Decline {
        if !error.is_instance_of::<PyException>(self.messages.py()) {
            *self.interruption = Some(error);
        }
        Decline::RuleError
    }

    fn call_with<'a>(
        &mut self,
        function: Object,
        arguments: Vec<Bound<'py, PyAny>>,
        arena: &'a Bump,
    ) -> Result<Value<'a>> {
        let py = self.messages.py();
        let returned =
            PyTuple::new(py, arguments).and_then(|all| self.linked.objects[function as usize].bind(py).call1(all));
        let returned = returned.map_err(|error| self.declined(error))?;
        self.objects.value_from(&returned, arena)
    }
}

impl Host for Attached<'_, '_> {
    fn call<'a>(&mut self, function: Object, arguments: &[Value<'a>], arena: &'a Bump) -> Result<Value<'a>> {
        let converted = arguments.iter().map(|&argument| self.objects.object_from(argument, &self.linked.objects));
        self.call_with(function, converted.collect::<Result<_>>()?, arena)
    }

    fn call_with_message<'a>(&mut self, function: Object, arena: &'a Bump) -> Result<Value<'a>> {
        let message = self.messages.get_item(self.position).map_err(|error| self.declined(error))?;
        self.call_with(function, vec![message], arena)
    }

    fn encode_entry(&mut self, entry: &Entry) -> Result<Piece> {
        let &Entry { rule, indexes, status, is_null, row, has_message, has_was, changes } = entry;
        let arguments = (rule, indexes.to_vec(), status as u8, is_null, row, has_message, has_was, changes);
        let made = self.linked.link.bind(self.messages.py()).call_method1("entry", arguments);
        let (object, piece) = made.and_then(|pair| pair.extract()).map_err(|error| self.declined(error))?;
        self.linked.entries.push(object);
        Ok(piece)
    }
}

fn from_json<T: serde::de::DeserializeOwned>(text: &[u8]) -> PyResult<T> {
    serde_json::from_slice(text).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Whether a function, or a form of one for constant arguments, is native. Takes its JSON in a plan.
#[pyfunction]
fn has_builtin(builtin: &[u8]) -> bool {
    from_json::<Builtin>(builtin).is_ok()
}

#[pymodule]
fn rulestream_native(module: &Bound<PyModule>) -> PyResult<()> {
    // A panic's own message may quote a record, as one about a text's boundaries does.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or_else(String::new, ToString::to_string);
        eprintln!("the native engine failed at {place}, and left the record to Python; please report this");
    }));
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("PLAN_FORMAT", crate::PLAN_FORMAT)?;
    module.add_function(wrap_pyfunction!(has_builtin, module)?)?;
    module.add_class::<Engine>()
}
