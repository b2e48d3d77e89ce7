//! Whatever the JSON reader takes, serde_json takes too, with the same values.
#![no_main]

use bumpalo::Bump;
use rulestream_native::json;
use rulestream_native::number::Number;
use rulestream_native::value::Value;
use serde_json::Value as Theirs;

fn agree(ours: Value, theirs: &Theirs, text: &str) -> bool {
    let members_agree = |ours: &rulestream_native::value::Member, theirs: &Theirs| {
        serde_json::from_str::<Theirs>(&text[ours.span()]).is_ok_and(|at_span| at_span == *theirs)
            && agree(ours.value.get(), theirs, text)
    };
    match (ours, theirs) {
        (Value::Null, Theirs::Null) | (Value::Opaque, Theirs::Number(_)) => true,
        (Value::Boolean(ours), Theirs::Bool(theirs)) => ours == *theirs,
        (Value::Text(ours), Theirs::String(theirs)) => ours == theirs,
        (Value::Number(ours), Theirs::Number(theirs)) => {
            Some(ours.to_double()) == theirs.as_f64()
                && Number::parse(theirs.as_str()).is_some_and(|again| again.to_text() == ours.to_text())
        }
        (Value::List(ours), Theirs::Array(theirs)) => {
            ours.members().len() == theirs.len() && ours.members().iter().zip(theirs).all(|(a, b)| members_agree(a, b))
        }
        (Value::Object(ours), Theirs::Object(theirs)) => {
            ours.members().len() == theirs.len()
                && ours.members().iter().zip(theirs).all(|(a, (key, b))| a.key == key && members_agree(a, b))
        }
        _ => false,
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let arena = Bump::new();
    // serde_json has keys of its own for exact numbers.
    if let Ok(document) = json::parse(data, 100, &arena)
        && !document.text.contains("$serde_json")
    {
        let theirs = serde_json::from_slice(data).expect("it is JSON");
        assert!(agree(Value::Object(document.root), &theirs, document.text));
    }
});
