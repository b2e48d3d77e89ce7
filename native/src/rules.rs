//! Rules, and running them on a row. It follows `rulestream.rules.interpreter`, without errors and unavailable values.

use serde::Deserialize;

use crate::expr::{Evaluator, Expr};
use crate::host::Object;
use crate::results::{Entry, Indexes, Outcome, Status};
use crate::types::Types;
use crate::value::{Constant, Path, Value, value_at};
use crate::writes::{FieldWriter, MASK, Written};
use crate::{Decline, Result, json};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    stages: Vec<Stage>,
    writers: Vec<FieldWriter>,
    pub calls_changed: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stage {
    stop_on: Option<Status>,
    rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// Its position in running order.
    number: u16,
    element: Path,
    each: Option<Each>,
    when: Option<Expr>,
    severity: Status,
    is_counted: bool,
    is_outermost_shadow: bool,
    message: Option<Vec<Part>>,
    body: Body,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Each {
    /// How many steps of the element the groups around it have taken.
    depth: usize,
    is_from_root: bool,
    /// Each with the depth of the element that it judges.
    filters: Vec<(usize, Expr)>,
    steps: usize,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Body {
    Simple { test: Option<Expr>, null_fails: bool, set: Option<Write>, fix: Option<Write>, is_alternative: bool },
    Table { rows: Vec<Row>, index: Option<(Object, Vec<Expr>)> },
    All(Vec<Rule>),
    UntilFail(Vec<Rule>),
    UntilPass(Vec<Rule>, Option<Write>),
}

/// The value, and the number of its writer, which a shadow rule lacks.
#[derive(Debug, Deserialize)]
struct Write(Expr, Option<usize>);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    /// Empty if the table has an index, which is Python's function from the keys' values to a row's position.
    conditions: Vec<Expr>,
    /// Each with its writer's number and its name in `was`, as JSON.
    then: Vec<(usize, String, Constant)>,
    status: Status,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Text(String),
    Value(Expr),
    /// Masked if it is a list or an object.
    Scalar(Expr),
}

/// How an alternative ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Attempt {
    Skipped,
    Null,
    Met,
    Unmet,
}

/// What the group around a rule learns of its entries: the highest of each.
#[derive(Clone, Copy)]
struct Ending(Status, Attempt);

const SKIPPED: Ending = Ending(Status::Skip, Attempt::Skipped);

impl Ending {
    fn and(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

impl Attempt {
    fn of(status: Status) -> Self {
        if status == Status::Pass { Self::Met } else { Self::Unmet }
    }
}

impl Program {
    /// Changes the evaluator's row, and adds to the outcome.
    pub fn run<'a>(&'a self, types: &'a Types, evaluator: Evaluator<'a, '_>, outcome: &mut Outcome) -> Result<()> {
        let mut run = Run { evaluator, writers: &self.writers, types, outcome };
        let (mut status, mut is_stopped) = (Status::Pass, false);
        for stage in &self.stages {
            for rule in &stage.rules {
                let ending = if is_stopped { run.skip(rule, Indexes::NONE) } else { run.rule(rule, Indexes::NONE)? };
                status = status.max(ending.0);
            }
            is_stopped |= stage.stop_on.is_some_and(|threshold| status >= threshold);
        }
        Ok(())
    }
}

struct Run<'a, 'h, 'o> {
    evaluator: Evaluator<'a, 'h>,
    writers: &'a [FieldWriter],
    types: &'a Types,
    outcome: &'o mut Outcome,
}

impl<'a> Run<'a, '_, '_> {
    fn rule(&mut self, rule: &'a Rule, outer: Indexes) -> Result<Ending> {
        let ending = match &rule.each {
            None => self.on_element(rule, outer)?,
            Some(each) => {
                let indexes = if each.is_from_root { Indexes::NONE } else { outer };
                self.each(rule, each, indexes, each.depth)?.unwrap_or_else(|| self.skip(rule, outer))
            }
        };
        Ok(if rule.is_outermost_shadow { SKIPPED } else { ending })
    }

    /// None if it finds no element.
    fn each(&mut self, rule: &'a Rule, each: &'a Each, indexes: Indexes, depth: usize) -> Result<Option<Ending>> {
        if let Some((_, filter)) = each.filters.iter().find(|(at, _)| *at == depth)
            && self.evaluator.truth(filter, &indexes)? != Some(true)
        {
            return Ok(None);
        }
        let Some(step) = rule.element.0.get(depth) else { return self.on_element(rule, indexes).map(Some) };
        match (value_at(self.evaluator.row, &rule.element.0[..depth], &indexes), step) {
            (Value::Null, _) => Ok(None),
            (Value::Object(_), Some(_)) => self.each(rule, each, indexes, depth + 1),
            (Value::List(list), None) => {
                self.evaluator.spend(list.members().len() * each.steps)?;
                (0..list.members().len()).try_fold(None, |all: Option<Ending>, index| {
                    let ending = self.each(rule, each, indexes.with(index)?, depth + 1)?;
                    Ok(ending.map(|ending| ending.and(all.unwrap_or(SKIPPED))).or(all))
                })
            }
            _ => Err(Decline::RuleError),
        }
    }

    fn on_element(&mut self, rule: &'a Rule, indexes: Indexes) -> Result<Ending> {
        if let Some(when) = &rule.when
            && self.evaluator.truth(when, &indexes)? != Some(true)
        {
            return Ok(self.skip_on_element(rule, indexes));
        }
        let entry = Entry::new(rule.number, indexes);
        match &rule.body {
            Body::Simple { test, null_fails, set, fix, is_alternative } => {
                match test.as_ref().map_or(Ok(Some(true)), |test| self.evaluator.truth(test, &indexes))? {
                    None if !null_fails => Ok(self.append_null(rule, entry)),
                    Some(true) => match self.write(set, entry)? {
                        None if test.is_none() => Ok(self.append_null(rule, entry)),
                        written => Ok(self.append(rule, written.unwrap_or(entry), Status::Pass, Attempt::Met)),
                    },
                    _ if *is_alternative => self.violation(rule, entry, Attempt::Unmet, fix),
                    _ => self.violation(rule, entry, Attempt::of(rule.severity), fix),
                }
            }
            Body::Table { rows, index } => match self.first_match(rows, index, &indexes)? {
                Some(position) => self.table_row(rule, &rows[position], Entry { row: position as u32 + 1, ..entry }),
                None => self.violation(rule, entry, Attempt::of(rule.severity), &None),
            },
            Body::All(members) => {
                members.iter().try_fold(SKIPPED, |all, member| Ok(all.and(self.rule(member, indexes)?)))
            }
            Body::UntilFail(members) => members.iter().try_fold(SKIPPED, |all, member| {
                Ok(all.and(if all.0 == Status::Fail {
                    self.skip(member, indexes)
                } else {
                    self.rule(member, indexes)?
                }))
            }),
            Body::UntilPass(members, fix) => match self.best_attempt(members, indexes)? {
                Attempt::Met => Ok(self.append(rule, entry, Status::Pass, Attempt::Met)),
                Attempt::Unmet => self.violation(rule, entry, Attempt::of(rule.severity), fix),
                Attempt::Null => Ok(self.append_null(rule, entry)),
                Attempt::Skipped => Ok(self.append(rule, entry, Status::Skip, Attempt::Skipped)),
            },
        }
    }

    fn best_attempt(&mut self, alternatives: &'a [Rule], indexes: Indexes) -> Result<Attempt> {
        let mut best = Attempt::Skipped;
        for alternative in alternatives {
            if best == Attempt::Met {
                self.skip(alternative, indexes);
            } else {
                let Ending(_, attempt) = self.rule(alternative, indexes)?;
                best = if attempt == Attempt::Met { attempt } else { best.max(attempt) };
            }
        }
        Ok(best)
    }

    fn first_match(
        &mut self,
        rows: &'a [Row],
        index: &'a Option<(Object, Vec<Expr>)>,
        at: &[u16],
    ) -> Result<Option<usize>> {
        if let Some((function, keys)) = index {
            let values = self.evaluator.each(keys, at)?;
            return Ok(match self.evaluator.host.call(*function, values, self.evaluator.arena)? {
                Value::Number(position) => Some(position.units() as usize),
                _ => None,
            });
        }
        for (position, row) in rows.iter().enumerate() {
            if self.evaluator.all_hold(&row.conditions, at)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn table_row(&mut self, table: &'a Rule, row: &'a Row, mut entry: Entry) -> Result<Ending> {
        self.message(table, row.status, &mut entry)?;
        let (start, mut is_masked) = (self.outcome.text.len(), false);
        for (position, (writer, name, constant)) in row.then.iter().enumerate() {
            let value = constant.value(self.evaluator.arena);
            let written = self.writers[*writer].write(&mut self.evaluator, self.types, &entry.indexes, value)?;
            entry.changes |= u32::from(!matches!(written, Written::Same)) << position;
            is_masked |= matches!(written, Written::Masked);
            if let Written::Replaced(old) = written {
                let text = &mut self.outcome.text;
                text.push(if text.len() == start { b'{' } else { b',' });
                text.extend(name.as_bytes());
                text.push(b':');
                json::write_value(old, text)?;
            }
        }
        if is_masked {
            self.outcome.text.truncate(start);
        }
        entry.has_was = is_masked || self.outcome.text.len() > start;
        if entry.has_was {
            self.outcome.text.extend(if is_masked { MASK } else { b"}" });
            self.outcome.end_detail();
        }
        Ok(self.append(table, entry, row.status, Attempt::of(row.status)))
    }

    fn violation(
        &mut self,
        rule: &'a Rule,
        mut entry: Entry,
        attempt: Attempt,
        fix: &'a Option<Write>,
    ) -> Result<Ending> {
        self.message(rule, rule.severity, &mut entry)?;
        let entry = self.write(fix, entry)?.unwrap_or(entry);
        Ok(self.append(rule, entry, rule.severity, attempt))
    }

    fn message(&mut self, rule: &'a Rule, status: Status, entry: &mut Entry) -> Result<()> {
        let Some(parts) = rule.message.as_ref().filter(|_| status != Status::Pass) else { return Ok(()) };
        for part in parts {
            let start = self.outcome.text.len();
            match part {
                Part::Text(text) => self.outcome.text.extend(text.as_bytes()),
                Part::Value(expr) | Part::Scalar(expr) => {
                    match (part, self.evaluator.evaluate(expr, &entry.indexes)?) {
                        (Part::Scalar(_), Value::List(_) | Value::Object(_)) => self.outcome.text.extend(MASK),
                        (_, value) => json::write_as_text(value, &mut self.outcome.text)?,
                    }
                }
            }
            self.evaluator.spend(self.outcome.text.len() - start)?;
        }
        self.outcome.end_detail();
        entry.has_message = true;
        Ok(())
    }

    /// The entry with what the write adds to it; None if the value is null.
    fn write(&mut self, write: &'a Option<Write>, entry: Entry) -> Result<Option<Entry>> {
        let Some(Write(expr, writer)) = write else { return Ok(Some(entry)) };
        let value = self.evaluator.evaluate(expr, &entry.indexes)?;
        let Some(writer) = writer.filter(|_| !value.is_null()) else { return Ok((!value.is_null()).then_some(entry)) };
        match self.writers[writer].write(&mut self.evaluator, self.types, &entry.indexes, value)? {
            Written::Same => return Ok(Some(entry)),
            Written::Added => return Ok(Some(Entry { changes: 1, ..entry })),
            Written::Masked => self.outcome.text.extend(MASK),
            Written::Replaced(old) => json::write_value(old, &mut self.outcome.text)?,
        }
        self.outcome.end_detail();
        Ok(Some(Entry { changes: 1, has_was: true, ..entry }))
    }

    fn skip(&mut self, rule: &Rule, outer: Indexes) -> Ending {
        let is_from_root = rule.each.as_ref().is_some_and(|each| each.is_from_root);
        self.skip_on_element(rule, if is_from_root { Indexes::NONE } else { outer })
    }

    fn skip_on_element(&mut self, rule: &Rule, indexes: Indexes) -> Ending {
        if let Body::All(members) | Body::UntilFail(members) | Body::UntilPass(members, _) = &rule.body {
            for member in members {
                self.skip(member, indexes);
            }
        }
        if !matches!(rule.body, Body::All(_) | Body::UntilFail(_)) {
            self.append(rule, Entry::new(rule.number, indexes), Status::Skip, Attempt::Skipped);
        }
        SKIPPED
    }

    fn append_null(&mut self, rule: &Rule, entry: Entry) -> Ending {
        self.append(rule, Entry { is_null: true, ..entry }, Status::Skip, Attempt::Null)
    }

    fn append(&mut self, rule: &Rule, entry: Entry, status: Status, attempt: Attempt) -> Ending {
        self.outcome.entries.push(Entry { status, ..entry });
        if rule.is_counted {
            self.outcome.status = self.outcome.status.max(status);
        }
        Ending(status, attempt)
    }
}
