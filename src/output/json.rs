//! Writing JSON.

use crate::base::{SCHEMA, text::is_active};
use serde::Serialize;
use serde_json::ser::Formatter;
use std::io::{self, Write};

/// The fields of `result`, after the number of the schema.
pub fn with_schema(result: &impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        result: T,
    }
    Versioned { schema: SCHEMA, result }
}

/// JSON lets C1 controls and direction overrides stand, and it too ends up on terminals.
struct EscapeControls;

impl Formatter for EscapeControls {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        if !fragment.contains(is_active) {
            return writer.write_all(fragment.as_bytes());
        }
        for c in fragment.chars() {
            if is_active(c) {
                write!(writer, "\\u{:04x}", u32::from(c))?;
            } else {
                write!(writer, "{c}")?;
            }
        }
        Ok(())
    }
}

pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    value
        .serialize(&mut serde_json::Serializer::with_formatter(out, EscapeControls))
        .expect("our maps have text for keys, and a Vec takes any write");
}
