//! The native engine: decodes a record, runs a rule set on it and encodes the output, byte for byte as the Python
//! engine does.
//!
//! Python defines the language. This crate does only what is common, and has two ways out of the rest: it calls back
//! Python for one operator or function (see [`host`]), or it [declines](Decline) the whole record. So it never has to
//! word an error. Start reading at [`route::Route::process`].

pub mod avro;
pub mod expr;
pub mod functions;
pub mod host;
pub mod json;
pub mod number;
pub mod operators;
pub mod protect;
#[cfg(feature = "python")]
mod python;
pub mod results;
pub mod route;
pub mod router;
pub mod rules;
pub mod time;
pub mod types;
pub mod value;
pub mod writes;

/// The version of the JSON that `rulestream.engine.native.plan` writes, and of what it means.
pub const PLAN_FORMAT: u32 = 1;

/// Why a record is left to the Python engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decline {
    /// Its schema or form is not among the router's.
    Unknown,
    /// Its format or its rule set has no native form.
    Unsupported,
    Malformed,
    /// It is a delete, or another change without a row.
    NoRow,
    EarlierResult,
    Unavailable,
    RareValue,
    RareWrite,
    RuleError,
    /// It is too large or too much work for this engine, whose limits lie below Python's.
    Limit,
    /// The caller wants to see its row.
    Awaited,
    /// The host cannot call Python just now.
    NeedsPython,
    Panic,
}

pub type Result<T> = std::result::Result<T, Decline>;

impl Decline {
    /// The metric's label.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Unsupported | Self::NeedsPython => "unsupported",
            Self::Malformed => "malformed",
            Self::NoRow => "no_row",
            Self::EarlierResult => "earlier_result",
            Self::Unavailable => "unavailable",
            Self::RareValue => "rare_value",
            Self::RareWrite => "rare_write",
            Self::RuleError => "rule_error",
            Self::Limit => "limit",
            Self::Awaited => "awaited",
            Self::Panic => "panic",
        }
    }
}
