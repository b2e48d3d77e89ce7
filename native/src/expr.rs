//! Expressions, and their evaluation. It follows `rulestream.expr.evaluator`.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use serde::Deserialize;

use crate::functions::Builtin;
use crate::host::{Host, Object};
use crate::operators::{self, Comparison};
use crate::value::{Constant, Path, Value, value_at};
use crate::{Decline, Result};

const CALL_STEPS: usize = 25;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Expr {
    Constant(Constant),
    /// `_root`, `_item` or `_parent`, and then these fields.
    Place(Path, Vec<String>),
    /// Of an `each`, counted from the outermost.
    Index(usize),
    /// Of a loop, counted from the outermost.
    Variable(usize),
    Op,
    Before,
    Now,
    OfMessage(Object),
    Field(Box<Expr>, String),
    List(Vec<Expr>),
    Not(Box<Expr>),
    /// `or` if the flag is set, and otherwise `and`.
    Decide(bool, Vec<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Object, Expr)>),
    If(Box<[Expr; 3]>),
    Comprehension(Box<Expr>, Vec<Loop>),
    /// `any` if the flag is set, and otherwise `all`.
    Quantifier(bool, Box<Expr>, Vec<Loop>),
    Coalesce(Vec<Expr>),
    /// Python's function is called unless the native form takes the arguments.
    Call(Option<Builtin>, Object, Vec<Expr>),
    Changed(Path),
    /// Counts the value's size, since a loop reads it again and again.
    Repeated(Box<Expr>),
    Unsupported,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    source: Expr,
    tests: Vec<Expr>,
    steps: usize,
}

/// A change record's op, and its rows as they arrived.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub op: Option<&'static str>,
    pub before: Value<'a>,
    /// Only kept if rules call `changed`.
    pub after: Value<'a>,
}

/// Evaluates expressions on one record.
pub struct Evaluator<'a, 'h> {
    pub arena: &'a Bump,
    pub host: &'h mut dyn Host,
    pub row: Value<'a>,
    pub change: Change<'a>,
    pub now: i64,
    /// What is left of the work limit.
    pub steps: usize,
    pub variables: ArenaVec<'a, Value<'a>>,
}

/// What a loop does with a member, or with None where it has null for a list. Returns whether to go on.
type Sink<'s, 'a> = &'s mut dyn FnMut(Option<Value<'a>>) -> Result<bool>;

impl<'a> Evaluator<'a, '_> {
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps = self.steps.checked_sub(steps).ok_or(Decline::Limit)?;
        Ok(())
    }

    /// None is null.
    pub fn truth(&mut self, expr: &'a Expr, indexes: &[u16]) -> Result<Option<bool>> {
        truth(self.evaluate(expr, indexes)?)
    }

    /// The commonest kinds are told apart here, where that costs no call.
    #[inline(always)]
    pub fn evaluate(&mut self, expr: &'a Expr, indexes: &[u16]) -> Result<Value<'a>> {
        match expr {
            Expr::Constant(constant) => Ok(constant.value(self.arena)),
            Expr::Place(path, fields) => self.place(path, fields, indexes),
            Expr::Call(builtin, function, arguments) => self.call(builtin.as_ref(), *function, arguments, indexes),
            Expr::Compare(first, links) => self.compare(first, links, indexes),
            _ => self.evaluate_other(expr, indexes),
        }
    }

    fn place(&self, path: &Path, fields: &[String], indexes: &[u16]) -> Result<Value<'a>> {
        readable(fields.iter().try_fold(value_at(self.row, &path.0, indexes), |value, name| field(value, name))?)
    }

    #[inline(never)]
    fn evaluate_other(&mut self, expr: &'a Expr, indexes: &[u16]) -> Result<Value<'a>> {
        match expr {
            Expr::Constant(_) | Expr::Place(..) | Expr::Call(..) | Expr::Compare(..) => {
                unreachable!("not another kind")
            }
            Expr::Index(level) => Ok(Value::integer(indexes[*level].into())),
            Expr::Variable(level) => readable(self.variables[*level]),
            Expr::Op => Ok(self.change.op.map_or(Value::Null, Value::Text)),
            Expr::Before => self.before(),
            Expr::Now => Ok(Value::Timestamp(self.now)),
            Expr::OfMessage(function) => {
                let value = self.host.call_with_message(*function, self.arena)?;
                self.built(value)
            }
            Expr::Field(container, name) => readable(field(self.evaluate(container, indexes)?, name)?),
            Expr::List(members) => {
                let values = self.each(members, indexes)?;
                self.built(Value::list(values.iter().copied(), self.arena))
            }
            Expr::Not(operand) => Ok(from_truth(self.truth(operand, indexes)?.map(|holds| !holds))),
            Expr::Decide(decisive, operands) => {
                let mut decision = Decision::new(*decisive);
                for operand in operands {
                    if !decision.add(self.truth(operand, indexes)?) {
                        break;
                    }
                }
                Ok(from_truth(decision.result))
            }
            Expr::If(parts) => {
                let [test, then, otherwise] = &**parts;
                let chosen = if self.truth(test, indexes)? == Some(true) { then } else { otherwise };
                self.evaluate(chosen, indexes)
            }
            Expr::Comprehension(member, loops) => {
                let (mut values, mut is_null) = (ArenaVec::new_in(self.arena), false);
                self.members(member, loops, indexes, &mut |value| {
                    is_null |= value.is_none();
                    values.extend(value);
                    Ok(true)
                })?;
                Ok(if is_null { Value::Null } else { Value::list(values.into_iter(), self.arena) })
            }
            Expr::Quantifier(decisive, member, loops) => {
                let mut decision = Decision::new(*decisive);
                self.members(member, loops, indexes, &mut |value| {
                    Ok(decision.add(truth(value.unwrap_or(Value::Null))?))
                })?;
                Ok(from_truth(decision.result))
            }
            Expr::Coalesce(choices) => {
                let mut values = choices.iter().map(|choice| self.evaluate(choice, indexes));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
            }
            Expr::Changed(path) => self.changed(path, indexes),
            Expr::Repeated(read) => {
                let value = self.evaluate(read, indexes)?;
                self.built(value)
            }
            Expr::Unsupported => Err(Decline::Unsupported),
        }
    }

    pub fn each(&mut self, exprs: &'a [Expr], indexes: &[u16]) -> Result<&'a [Value<'a>]> {
        let values = self.arena.alloc_slice_fill_copy(exprs.len(), Value::Null);
        for (value, expr) in values.iter_mut().zip(exprs) {
            *value = self.evaluate(expr, indexes)?;
        }
        Ok(values)
    }

    fn built(&mut self, value: Value<'a>) -> Result<Value<'a>> {
        self.spend(value.size())?;
        Ok(value)
    }

    #[inline(never)]
    fn call(
        &mut self,
        builtin: Option<&'a Builtin>,
        function: Object,
        exprs: &'a [Expr],
        indexes: &[u16],
    ) -> Result<Value<'a>> {
        let arguments = match exprs {
            [only] => &[self.evaluate(only, indexes)?],
            [first, second] => &[self.evaluate(first, indexes)?, self.evaluate(second, indexes)?][..],
            _ => self.each(exprs, indexes)?,
        };
        self.spend(CALL_STEPS + builtin.map_or(0, |builtin| builtin.steps(arguments)))?;
        let value = match builtin.and_then(|builtin| builtin.apply(arguments, self.arena)) {
            Some(value) => readable(value)?,
            None => self.host.call(function, arguments, self.arena)?,
        };
        self.built(value)
    }

    #[inline(never)]
    fn compare(
        &mut self,
        first: &'a Expr,
        links: &'a [(Comparison, Object, Expr)],
        indexes: &[u16],
    ) -> Result<Value<'a>> {
        let (mut left, mut decision) = (self.evaluate(first, indexes)?, Decision::new(false));
        for (comparison, function, operand) in links {
            let right = self.evaluate(operand, indexes)?;
            self.spend(comparison.steps(left, right))?;
            let holds = match comparison.apply(left, right) {
                Some(holds) => holds,
                None => self.host.call(*function, &[left, right], self.arena)?,
            };
            if !decision.add(truth(holds)?) {
                break;
            }
            left = right;
        }
        Ok(from_truth(decision.result))
    }

    /// Returns whether the sink wants more.
    fn members(&mut self, member: &'a Expr, loops: &'a [Loop], indexes: &[u16], sink: Sink<'_, 'a>) -> Result<bool> {
        let Some((outer, inner)) = loops.split_first() else {
            let value = self.evaluate(member, indexes)?;
            return sink(Some(self.built(value)?));
        };
        let values = match self.evaluate(&outer.source, indexes)? {
            Value::List(list) => list.values(),
            Value::Null => return sink(None),
            _ => return Err(Decline::RuleError),
        };
        self.spend(values.len() * outer.steps)?;
        for value in values {
            self.variables.push(value);
            let wants_more = !self.all_hold(&outer.tests, indexes)? || self.members(member, inner, indexes, sink)?;
            self.variables.pop();
            if !wants_more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn all_hold(&mut self, tests: &'a [Expr], indexes: &[u16]) -> Result<bool> {
        for test in tests {
            if self.truth(test, indexes)? != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn before(&self) -> Result<Value<'a>> {
        readable(self.change.before).or(Err(Decline::Unavailable))
    }

    fn changed(&mut self, path: &'a Path, indexes: &[u16]) -> Result<Value<'a>> {
        let mut rows = [self.before()?, self.change.after];
        if self.change.op != Some("update") {
            return Ok(from_truth(self.change.op.map(|_| false)));
        }
        let mut indexes = indexes.iter();
        for step in &path.0 {
            let key = match step {
                Some(name) => Value::Text(name),
                None => Value::integer((*indexes.next().ok_or(Decline::RuleError)?).into()),
            };
            for row in &mut rows {
                *row = readable(operators::member(*row, key).ok_or(Decline::RuleError)?)?;
            }
        }
        self.spend(rows[1].size())?;
        Ok(Value::Boolean(!operators::same(rows[0], rows[1]).ok_or(Decline::RareValue)?))
    }
}

/// `or` if `decisive` is true, and otherwise `and`, in three-valued logic.
struct Decision {
    decisive: bool,
    result: Option<bool>,
}

impl Decision {
    fn new(decisive: bool) -> Self {
        Self { decisive, result: Some(!decisive) }
    }

    /// Returns whether it is still open.
    fn add(&mut self, operand: Option<bool>) -> bool {
        if operand != Some(!self.decisive) {
            self.result = operand;
        }
        operand != Some(self.decisive)
    }
}

fn truth(value: Value) -> Result<Option<bool>> {
    match value {
        Value::Boolean(holds) => Ok(Some(holds)),
        Value::Null => Ok(None),
        _ => Err(Decline::RuleError),
    }
}

fn from_truth<'a>(truth: Option<bool>) -> Value<'a> {
    truth.map_or(Value::Null, Value::Boolean)
}

fn readable(value: Value) -> Result<Value> {
    if let Value::Opaque = value { Err(Decline::RareValue) } else { Ok(value) }
}

fn field<'a>(container: Value<'a>, name: &str) -> Result<Value<'a>> {
    match container {
        Value::Object(object) => Ok(object.get(name)),
        Value::Null | Value::Opaque => Ok(container),
        _ => Err(Decline::RuleError),
    }
}
