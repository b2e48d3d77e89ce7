//! Whatever the Avro reader takes is copied unchanged, and its scalars are written anew as they came.
#![no_main]

use std::sync::LazyLock;

use bumpalo::Bump;
use rulestream_native::avro::{self, Splicer};
use rulestream_native::types::Types;
use rulestream_native::value::{Container, Value};

/// A schema's types, as `tests.engine.native.fuzz` writes them. The root follows the type of anything.
static TYPES: LazyLock<Types> = LazyLock::new(|| serde_json::from_str(&std::env::var("TYPES").unwrap()).unwrap());
const ROOT: usize = 1;

fn mark_as_written(container: &Container) {
    for member in container.members() {
        match member.value.get() {
            Value::List(inner) | Value::Object(inner) => mark_as_written(inner),
            Value::Null | Value::Boolean(_) | Value::Text(_) | Value::Bytes(_) | Value::Date(_) => {
                member.is_written.set(true)
            }
            _ => {}
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let arena = Bump::new();
    let Ok(datum @ Value::Object(row)) = avro::read(data, &TYPES, ROOT, 100, &arena) else { return };
    let spliced = || {
        let mut out = Vec::new();
        let splicer = Splicer { data, types: &TYPES, arena: &arena, row, result: &[], out: &mut out, done: 0 };
        splicer.splice(ROOT, datum).map(|()| out)
    };
    assert_eq!(spliced().as_deref(), Ok(data));
    mark_as_written(row);
    assert!(spliced().ok().is_none_or(|again| again == data));
});
