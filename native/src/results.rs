//! A record's result. Python encodes each distinct entry once, and this puts the pieces together.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::host::Host;
use crate::{Decline, Result, avro, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Skip,
    #[default]
    Pass,
    Warn,
    Fail,
}

/// The positions of an element in the lists around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexes {
    positions: [u16; 4],
    count: u8,
}

impl Indexes {
    pub const NONE: Self = Self { positions: [0; 4], count: 0 };

    pub fn with(mut self, index: usize) -> Result<Self> {
        *self.positions.get_mut(usize::from(self.count)).ok_or(Decline::Limit)? =
            index.try_into().or(Err(Decline::Limit))?;
        self.count += 1;
        Ok(self)
    }
}

impl std::ops::Deref for Indexes {
    type Target = [u16];

    fn deref(&self) -> &[u16] {
        &self.positions[..usize::from(self.count)]
    }
}

/// One line of `results`, without its texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub rule: u16,
    pub indexes: Indexes,
    pub status: Status,
    /// Whether it was skipped for a null.
    pub is_null: bool,
    /// Of a table, from 1.
    pub row: u32,
    pub has_message: bool,
    pub has_was: bool,
    /// A bit for each write of the rule, or of the table's row, that changed something.
    pub changes: u32,
}

impl Entry {
    pub fn new(rule: u16, indexes: Indexes) -> Self {
        Self {
            rule,
            indexes,
            status: Status::Skip,
            is_null: false,
            row: 0,
            has_message: false,
            has_was: false,
            changes: 0,
        }
    }
}

/// In one word, since every entry of every record is looked up.
impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let place = self.indexes.positions.iter().fold(0, |all: u64, &each| all.rotate_left(12) ^ u64::from(each));
        hasher.write_u64(place ^ u64::from(self.rule) ^ u64::from(self.row) << 48 ^ (self.status as u64) << 62);
    }
}

/// What the rules made of one record. Its buffers serve one record after another.
#[derive(Default)]
pub struct Outcome {
    pub status: Status,
    pub entries: Vec<Entry>,
    /// The entries' messages and `was` texts, one after another.
    pub text: Vec<u8>,
    ends: Vec<usize>,
}

impl Outcome {
    pub fn clear(&mut self) {
        self.status = Status::Pass;
        self.entries.clear();
        self.text.clear();
        self.ends.clear();
    }

    /// What `text` has gained since the last call is one detail.
    pub fn end_detail(&mut self) {
        self.ends.push(self.text.len());
    }
}

/// An encoded entry: the bytes before, between and after its details. None if the result leaves it out.
pub type Piece = Option<Vec<Vec<u8>>>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    NestedJson,
    /// The entries are JSON within a JSON string.
    FlatJson,
    NestedAvro,
    /// The entries are JSON within an Avro string.
    FlatAvro,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResultEncoder {
    layout: Layout,
    /// What comes before the entries, for each status.
    heads: [Vec<u8>; 4],
    most_entries: usize,
    /// Entries are numbered in the order in which the host has encoded them.
    #[serde(skip)]
    numbers: FxHashMap<Entry, u32>,
    #[serde(skip)]
    pieces: Vec<Piece>,
}

impl ResultEncoder {
    /// How many distinct entries it holds.
    pub fn size(&self) -> usize {
        self.pieces.len()
    }

    pub fn clear(&mut self) {
        self.numbers.clear();
        self.pieces.clear();
    }

    /// In JSON it writes the end of an object, from a comma on. It adds the entries' numbers to `numbers`.
    pub fn encode(
        &mut self,
        outcome: &Outcome,
        host: &mut dyn Host,
        numbers: &mut Vec<u32>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if outcome.entries.len() > self.most_entries {
            return Err(Decline::Limit);
        }
        let first = numbers.len();
        for entry in &outcome.entries {
            numbers.push(self.number_of(entry, host)?);
        }
        let pieces = numbers[first..].iter().map(|&number| &self.pieces[number as usize]);
        out.extend(&self.heads[outcome.status as usize]);
        match self.layout {
            Layout::NestedJson | Layout::FlatJson => {
                self.write_json_list(outcome, pieces, out);
                out.extend(if self.layout == Layout::FlatJson { b"\"}" } else { b"}}" });
            }
            Layout::FlatAvro => {
                let mut list = Vec::new();
                self.write_json_list(outcome, pieces, &mut list);
                avro::write_bytes(&list, out);
            }
            Layout::NestedAvro => {
                if let count @ 1.. = pieces.clone().flatten().count() {
                    avro::write_long(count as i64, out);
                }
                self.write_entries(outcome, pieces, out);
                out.push(0);
            }
        }
        Ok(())
    }

    fn number_of(&mut self, entry: &Entry, host: &mut dyn Host) -> Result<u32> {
        if let Some(&number) = self.numbers.get(entry) {
            return Ok(number);
        }
        let number = self.pieces.len() as u32;
        self.pieces.push(host.encode_entry(entry)?);
        self.numbers.insert(*entry, number);
        Ok(number)
    }

    /// Each piece starts with a comma, and the first one's becomes the bracket.
    fn write_json_list<'p>(&self, outcome: &Outcome, pieces: impl Iterator<Item = &'p Piece>, out: &mut Vec<u8>) {
        let start = out.len();
        self.write_entries(outcome, pieces, out);
        match out.get_mut(start) {
            Some(comma) => *comma = b'[',
            None => out.push(b'['),
        }
        out.push(b']');
    }

    fn write_entries<'p>(&self, outcome: &Outcome, pieces: impl Iterator<Item = &'p Piece>, out: &mut Vec<u8>) {
        let mut details =
            outcome.ends.iter().scan(0, |start, &end| Some(&outcome.text[std::mem::replace(start, end)..end]));
        for (entry, piece) in outcome.entries.iter().zip(pieces) {
            let own = details.by_ref().take(usize::from(entry.has_message) + usize::from(entry.has_was));
            let Some(parts) = piece else {
                own.for_each(drop);
                continue;
            };
            out.extend(&parts[0]);
            for (detail, following) in own.zip(&parts[1..]) {
                self.write_detail(detail, out);
                out.extend(following);
            }
        }
    }

    fn write_detail(&self, text: &[u8], out: &mut Vec<u8>) {
        match self.layout {
            Layout::NestedAvro => avro::write_bytes(text, out),
            Layout::NestedJson | Layout::FlatAvro => json::write_string(text, out),
            Layout::FlatJson => {
                let (mut once, mut twice) = (Vec::new(), Vec::new());
                json::write_string(text, &mut once);
                json::write_string(&once, &mut twice);
                out.extend(&twice[1..twice.len() - 1]);
            }
        }
    }
}
