//! Writing a field of the row. It follows `FieldWriter` in `rulestream.rules.effects`.

use serde::Deserialize;

use crate::expr::Evaluator;
use crate::operators::same;
use crate::types::{TypeId, Types};
use crate::value::{Member, Path, Value};
use crate::{Decline, Result};

pub const MASK: &[u8] = b"***";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldWriter {
    path: Path,
    /// For each step of the path, the types that a value there has to fit.
    types: Vec<Vec<TypeId>>,
    is_sensitive: bool,
    may_hold_sensitive: bool,
}

pub enum Written<'a> {
    Same,
    Added,
    Replaced(Value<'a>),
    /// It replaced a sensitive value.
    Masked,
}

impl FieldWriter {
    /// Creates missing and null parents.
    pub fn write<'a>(
        &'a self,
        evaluator: &mut Evaluator<'a, '_>,
        types: &'a Types,
        indexes: &[u16],
        value: Value<'a>,
    ) -> Result<Written<'a>> {
        evaluator.spend(value.size())?;
        let value = value.copied(evaluator.arena, &|scalar| match scalar {
            Value::Clear => Some(Value::Null),
            Value::Number(number) => number.plain().map(Value::Number),
            Value::Opaque | Value::Foreign(_) => None,
            _ => Some(scalar),
        });
        self.put(evaluator, types, evaluator.row, 0, indexes, value.ok_or(Decline::RareValue)?)
    }

    fn put<'a>(
        &'a self,
        evaluator: &Evaluator<'a, '_>,
        types: &'a Types,
        holder: Value<'a>,
        depth: usize,
        indexes: &[u16],
        value: Value<'a>,
    ) -> Result<Written<'a>> {
        let (container, member, indexes) = match (holder, &self.path.0[depth], indexes) {
            (Value::Object(object), Some(name), _) => (object, object.member(name), indexes),
            (Value::List(list), None, [index, inner @ ..]) => {
                (list, Some(list.members().get(usize::from(*index)).ok_or(Decline::RuleError)?), inner)
            }
            _ => return Err(Decline::RuleError),
        };
        let (old, beneath) = (member.map_or(Value::Null, |member| member.value.get()), &self.path.0[depth + 1..]);
        if !beneath.is_empty() && !old.is_null() {
            let written = self.put(evaluator, types, old, depth + 1, indexes, value)?;
            container.is_changed.set(container.is_changed.get() || !matches!(written, Written::Same));
            return Ok(written);
        }
        if same(old, value).ok_or(Decline::RareValue)? {
            return Ok(Written::Same);
        }
        let fit = |value, of: &[TypeId]| of.iter().try_fold(value, |value, &of| types.fit(of, value, evaluator.arena));
        let mut new = fit(value, &self.types[self.types.len() - 1]).ok_or(Decline::RareWrite)?;
        if !beneath.is_empty() {
            for name in beneath.iter().rev() {
                new = Value::object([(name.as_deref().ok_or(Decline::RareWrite)?, new)].into_iter(), evaluator.arena);
            }
            new = fit(new, &self.types[depth]).ok_or(Decline::RareWrite)?;
        }
        match member {
            Some(member) => member.write(new),
            None => container.push(Member::new(self.path.0[depth].as_deref().unwrap_or(""), new), evaluator.arena),
        }
        container.is_changed.set(true);
        let is_masked =
            self.may_hold_sensitive && (self.is_sensitive || matches!(old, Value::List(_) | Value::Object(_)));
        Ok(match member {
            Some(_) if beneath.is_empty() && is_masked => Written::Masked,
            Some(_) if beneath.is_empty() => Written::Replaced(old),
            _ => Written::Added,
        })
    }
}
