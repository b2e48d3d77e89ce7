//! The path of one record: decode, take the row out of its envelope, run the rules, protect, and encode.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use serde::Deserialize;

use crate::expr::{Change, Evaluator};
use crate::host::Host;
use crate::protect::{Placeholder, Protection, Protector};
use crate::results::{Outcome, ResultEncoder};
use crate::rules::Program;
use crate::types::{TypeId, Types};
use crate::value::{Container, Path, Value};
use crate::{Decline, Result, avro, json};

/// The ops that have a row, and None for a record that is no change.
pub const OPS: [Option<&str>; 4] = [None, Some("insert"), Some("update"), Some("snapshot")];

/// All that the records of one schema need, or the schemaless records of one form and table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub plan: Plan,
    pub results: ResultEncoder,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    syntax: Syntax,
    form: Form,
    /// What the output has in place of the input's opening.
    head: Vec<u8>,
    types: Types,
    root: TypeId,
    row: TypeId,
    program: Program,
    protections: Vec<Protection>,
    placeholder: Option<Placeholder>,
    /// The columns that may not hold the placeholder; None for all.
    columns: Option<Vec<String>>,
    result_names: Vec<String>,
    steps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Syntax {
    Json,
    Connect,
    Avro,
    /// Logical values from a table's file, which leave as JSON.
    Row,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Form {
    Row,
    Flattened,
    Envelope,
}

/// A record without its opening, or as far as it had to be read to find its route.
pub enum Input<'a> {
    Bytes(&'a [u8]),
    Json(json::Document<'a>),
    Row(&'a Container<'a>),
}

/// What stays the same over a batch.
pub struct Conditions {
    pub now: i64,
    pub nesting: usize,
    /// A record that has one of these places is declined.
    pub awaited: Vec<Path>,
}

/// Buffers that serve one record after another.
#[derive(Default)]
pub struct Scratch {
    pub outcome: Outcome,
    result: Vec<u8>,
}

/// The outputs of a batch, one after another, and likewise the numbers of their entries.
#[derive(Default)]
pub struct Outputs {
    pub bytes: Vec<u8>,
    pub entries: Vec<u32>,
}

impl Route {
    /// Appends to the outputs, even if it then declines. Returns the op's position in `OPS`.
    pub fn process<'a>(
        &'a mut self,
        input: Input<'a>,
        conditions: &Conditions,
        arena: &'a Bump,
        host: &mut dyn Host,
        scratch: &mut Scratch,
        outputs: &mut Outputs,
    ) -> Result<usize> {
        let plan = &self.plan;
        let (input, root) = plan.decode(input, conditions.nesting, arena)?;
        let (op, row, before) = plan.split(root)?;
        plan.check_is_usual(row, before, &conditions.awaited)?;

        let is_compared = plan.program.calls_changed && OPS[op] == Some("update");
        let after = if is_compared { Value::Object(row).copied(arena, &Some) } else { None };
        let change = Change { op: OPS[op], before, after: after.unwrap_or(Value::Null) };
        let (now, steps, variables) = (conditions.now, plan.steps, ArenaVec::new_in(arena));
        let evaluator = Evaluator { arena, host, row: Value::Object(row), change, now, steps, variables };
        scratch.outcome.clear();
        plan.program.run(&plan.types, evaluator, &mut scratch.outcome)?;
        plan.protect(root, row, arena)?;

        scratch.result.clear();
        self.results.encode(&scratch.outcome, host, &mut outputs.entries, &mut scratch.result)?;
        plan.encode(&input, root, row, &scratch.result, arena, &mut outputs.bytes)?;
        Ok(op)
    }
}

impl Plan {
    fn decode<'a>(
        &'a self,
        input: Input<'a>,
        nesting: usize,
        arena: &'a Bump,
    ) -> Result<(Input<'a>, &'a Container<'a>)> {
        let document = match input {
            Input::Row(row) => return Ok((input, row)),
            Input::Bytes(data) if self.syntax == Syntax::Avro => {
                let Value::Object(root) = avro::read(data, &self.types, self.root, nesting, arena)? else {
                    return Err(Decline::NoRow);
                };
                return Ok((input, root));
            }
            Input::Bytes(data) => {
                let payload = json::trimmed(data).strip_suffix(b"}").ok_or(Decline::Malformed)?;
                json::parse(json::trimmed(payload), nesting - 1, arena)?
            }
            Input::Json(document) => document,
        };
        let root = document.root;
        json::convert(&self.types, self.root, Value::Object(root), arena);
        Ok((Input::Json(document), root))
    }

    /// The op's position in `OPS`, the row, and the row before, which is opaque if the source did not send it.
    fn split<'a>(&self, root: &'a Container<'a>) -> Result<(usize, &'a Container<'a>, Value<'a>)> {
        let (letter, after, before) = match self.form {
            Form::Row => return Ok((0, root, Value::Null)),
            Form::Envelope => (root.get("op"), root.get("after"), root.get("before")),
            Form::Flattened => match (root.get("__deleted"), root.get("__op")) {
                (Value::Boolean(true) | Value::Text("true") | Value::Opaque, _) => return Err(Decline::NoRow),
                (_, Value::Null) => return Ok((0, root, Value::Opaque)),
                (_, letter) => (letter, Value::Object(root), Value::Null),
            },
        };
        match (letter, after, before) {
            (Value::Text("c"), Value::Object(row), _) => Ok((1, row, Value::Null)),
            (Value::Text("u"), Value::Object(row), Value::Object(_)) => Ok((2, row, before)),
            (Value::Text("u"), Value::Object(row), _) => Ok((2, row, Value::Opaque)),
            (Value::Text("r"), Value::Object(row), _) => Ok((3, row, Value::Null)),
            _ => Err(Decline::NoRow),
        }
    }

    fn check_is_usual(&self, row: &Container, before: Value, awaited: &[Path]) -> Result<()> {
        if self.result_names.iter().any(|name| row.member(name).is_some()) {
            return Err(Decline::EarlierResult);
        }
        if self.lacks_a_value(row) || matches!(before, Value::Object(before) if self.lacks_a_value(before)) {
            return Err(Decline::Unavailable);
        }
        if awaited.iter().any(|path| has(row, false, &path.0)) { Err(Decline::Awaited) } else { Ok(()) }
    }

    fn lacks_a_value(&self, row: &Container) -> bool {
        let Some(placeholder) = &self.placeholder else { return false };
        let is_read = |key| self.columns.as_ref().is_none_or(|columns| columns.iter().any(|column| column == key));
        row.members().iter().any(|member| placeholder.may_be(member.value.get()) && is_read(member.key))
    }

    fn protect<'a>(&'a self, root: &'a Container<'a>, row: &'a Container<'a>, arena: &'a Bump) -> Result<()> {
        for protection in &self.protections {
            let protector = Protector { protection, placeholder: self.placeholder.as_ref(), types: &self.types, arena };
            protector.protect(row, self.row)?;
            if let (Form::Envelope, Value::Object(before)) = (self.form, root.get("before")) {
                if self.lacks_a_value(before) {
                    return Err(Decline::Unavailable);
                }
                protector.protect(before, self.row)?;
            }
        }
        Ok(())
    }

    fn encode<'a>(
        &'a self,
        input: &Input<'a>,
        root: &'a Container<'a>,
        row: &'a Container<'a>,
        result: &[u8],
        arena: &'a Bump,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        out.extend(&self.head);
        match input {
            Input::Bytes(data) => avro::Splicer { data, types: &self.types, arena, row, result, out, done: 0 }
                .splice(self.root, Value::Object(root))?,
            Input::Json(document) => {
                json::Writer::new(document, &self.types, arena).write(self.root, row, result, out)?
            }
            Input::Row(_) if self.form == Form::Envelope => return Err(Decline::Unsupported),
            Input::Row(_) => {
                json::write_value(Value::Object(row), out)?;
                json::append_result(row, result, out);
            }
        }
        out.extend((self.syntax == Syntax::Connect).then_some(b'}'));
        Ok(())
    }
}

/// Whether there is a place at the end of these steps.
fn has(container: &Container, is_list: bool, steps: &[Option<String>]) -> bool {
    let Some((step, rest)) = steps.split_first() else { return true };
    let mut members = container.members().iter();
    members.any(|member| {
        step.as_ref().is_none_or(|name| !is_list && name == member.key)
            && match member.value.get() {
                Value::List(inner) => has(inner, true, rest),
                Value::Object(inner) => has(inner, false, rest),
                _ => rest.is_empty(),
            }
    })
}
