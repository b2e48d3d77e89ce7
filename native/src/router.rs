//! Finds each record's route. Python decides what a record is, and this only remembers its answers.

use bumpalo::Bump;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::route::Input;
use crate::value::{Container, Value};
use crate::{Decline, Result, json};

const LONGEST_NAME: usize = 256;

/// A route's number; None for records that this engine cannot take.
type Answer = Option<usize>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Router {
    /// The fields by whose presence and kind Python tells the form of a record without a schema, numbered.
    markers: FxHashMap<String, usize>,
    /// The places whose text counts too.
    telling: Vec<Vec<String>>,
    largest: usize,
    /// A schema's id, or a Connect schema, with which records start. The latest to be met is first.
    #[serde(skip)]
    openings: Vec<(Vec<u8>, Answer)>,
    #[serde(skip)]
    signatures: FxHashMap<Vec<u8>, Answer>,
    /// All that Python would look at in the latest record without a known opening.
    #[serde(skip)]
    signature: Vec<u8>,
}

impl Router {
    pub fn size(&self) -> usize {
        self.openings.len() + self.signatures.len()
    }

    /// Without an opening, the answer is for records like the latest that was unknown.
    pub fn learn(&mut self, opening: Option<Vec<u8>>, answer: Answer) {
        match opening {
            Some(opening) => self.openings.insert(0, (opening, answer)),
            None if self.signature.is_empty() => {}
            None => drop(self.signatures.insert(self.signature.clone(), answer)),
        }
    }

    pub fn route_bytes<'a>(&mut self, data: &'a [u8], nesting: usize, arena: &'a Bump) -> Result<(usize, Input<'a>)> {
        self.signature.clear();
        if data.len() > self.largest {
            return Err(Decline::Limit);
        }
        if let Some(position) = self.openings.iter().position(|(opening, _)| data.starts_with(opening)) {
            self.openings[..=position].rotate_right(1);
            let (opening, answer) = &self.openings[0];
            return Ok((answer.ok_or(Decline::Unsupported)?, Input::Bytes(&data[opening.len()..])));
        }
        if data.first().is_some_and(|&magic| magic < 2) {
            return Err(Decline::Unknown);
        }
        let document = json::parse(data, nesting, arena)?;
        Ok((self.by_signature(b'j', document.root)?, Input::Json(document)))
    }

    pub fn route_row<'a>(&mut self, row: &'a Container<'a>) -> Result<(usize, Input<'a>)> {
        self.signature.clear();
        Ok((self.by_signature(b'r', row)?, Input::Row(row)))
    }

    fn by_signature<'a>(&mut self, origin: u8, root: &'a Container<'a>) -> Result<usize> {
        self.signature.resize(self.markers.len() + 2, 0);
        self.signature[self.markers.len() + 1] = origin;
        for member in root.members() {
            match self.markers.get(member.key) {
                Some(&position) => self.signature[position] = kind(member.value.get()),
                None => self.signature[self.markers.len()] = 1,
            }
        }
        for path in &self.telling {
            let value = path.iter().fold(Value::Object(root), |value, name| match value {
                Value::Object(object) => object.get(name),
                _ => Value::Null,
            });
            match value {
                Value::Null => self.signature.push(b'n'),
                // UTF-8 never has the byte that ends it.
                Value::Text(text) if text.len() <= LONGEST_NAME => {
                    self.signature.extend(b"t".iter().chain(text.as_bytes()).chain(&[255]))
                }
                _ => return Err(Decline::RareValue),
            }
        }
        self.signatures.get(&self.signature).ok_or(Decline::Unknown)?.ok_or(Decline::Unsupported)
    }
}

fn kind(value: Value) -> u8 {
    match value {
        Value::Null => b'n',
        Value::Text(text) if text.starts_with('{') => b'd',
        Value::Text(_) => b't',
        Value::Object(_) => b'o',
        _ => b'x',
    }
}
